//! The release archive and the container image's files.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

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
