//! The release archive and the container image's files.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use flatplane_test_support::registry::{Guard, Registry};
use serde_json::{Value, json};

use crate::{harness::*, render::case::EXAMPLES};

const RENDER: [&str; 4] = ["render", "tenant.yaml", "composition.yaml", "functions.yaml"];

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn script(name: &str, folder: &Path) -> String {
    let path = Path::new(EXAMPLES).join("../scripts").join(name);
    succeed(Command::new(path).arg(folder).env("FLATPLANE_BINARY", env!("CARGO_BIN_EXE_flatplane")))
}

#[test]
fn the_archive_runs_kcl_with_no_download() {
    let dir = scratch("dist");
    let archive = script("dist", &dir);
    succeed(Command::new("tar").args(["--strip-components=1", "-xf", archive.trim_end()]).current_dir(&dir));
    let mut render = Command::new(dir.join("bin/flatplane"));
    render.env_clear().env("FLATPLANE_CACHE_DIR", "/dev/null/none").args(RENDER);
    assert_mentions(&succeed(render.current_dir(Path::new(EXAMPLES).join("kcl"))), &["name: blue-web"]);
    fs::remove_dir_all(dir).unwrap();
}

/// Field fault 17.
#[test]
fn the_image_has_ca_roots_kcls_library_and_git() {
    let root = scratch("image").join("root");
    script("image-files", &root);
    let roots = fs::read_to_string(root.join("etc/ssl/certs/ca-certificates.crt")).unwrap();
    assert!(roots.matches("BEGIN CERTIFICATE").count() > 50);
    let library = succeed(Command::new(root.join("usr/local/bin/flatplane")).args(["internal", "kcl-library"]));
    assert!(Path::new(library.trim_end()).starts_with(root.canonicalize().unwrap()), "{library}");
    assert_mentions(&succeed(Command::new(root.join("usr/bin/git")).arg("--version")), &["git version"]);
    fs::remove_dir_all(root).unwrap();
}

#[test]
fn the_image_is_pushed_without_docker() {
    let (dir, registry) = (scratch("image-push"), block_on(Registry::start(Guard::Plain)));
    let binary = env!("CARGO_BIN_EXE_flatplane");
    let mut push = Command::new(Path::new(EXAMPLES).join("../scripts/image"));
    push.args(["--insecure", &format!("{}/flatplane:v1", registry.host())]);
    let image = succeed(push.env("FLATPLANE_BINARY", binary).env("DOCKER_CONFIG", &dir));
    assert_mentions(&image, &["/flatplane@sha256:"]);

    let pinned = || succeed(Command::new(binary).args(["internal", "crane"])).trim_end().into();
    let crane = flatplane_process::find_on_path("crane").unwrap_or_else(pinned);
    let run = |args: &[&str]| succeed(Command::new(&crane).args(args).arg(image.trim_end()).env("DOCKER_CONFIG", &dir));
    run(&["validate", "--remote"]);
    let config = &serde_json::from_str::<Value>(&run(&["config"])).unwrap()["config"];
    let path = "PATH=/usr/local/bin:/usr/bin:/bin";
    assert_eq!(*config, json!({"Entrypoint": ["flatplane"], "User": "65532:65532", "Env": [path]}));
}
