//! `render` with functions that are not built in.

use std::{
    env,
    fs::{self, Permissions},
    io::{Read, Write},
    net::{Shutdown, TcpListener, UdpSocket},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Command, Stdio},
    thread,
};

use flatplane_object::yaml::read_objects;
use flatplane_test_support::{package::Package, python::PythonFunction, registry::Registry};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{FUNCTION, function, processes_with, push, registry};
use crate::harness::*;

const NOBODY: u32 = 65534;
const DOCKER: &str = "render.crossplane.io/runtime-docker";

/// A folder that any user may work in, with the binary and the files of a render of one script.
struct Scene {
    dir: TempDir,
    registry: Registry,
}

impl Scene {
    fn new() -> Self {
        let (dir, binary) = (TempDir::new().unwrap(), env!("CARGO_BIN_EXE_flatplane"));
        fs::set_permissions(&dir, Permissions::from_mode(0o777)).unwrap();
        let copy = dir.path().join("flatplane");
        // A copy by this process could still be open in a child that another test is forking.
        assert!(
            fs::hard_link(binary, &copy).is_ok()
                || Command::new("cp").arg(binary).arg(copy).status().unwrap().success()
        );
        fs::write(dir.path().join("xr.yaml"), "{apiVersion: test/v1, kind: X, metadata: {name: x}}").unwrap();
        Self { dir, registry: registry() }
    }

    fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The script runs twice, in two steps.
    fn write(&self, image: &str, annotations: Value, script: &str) {
        let spec = json!({"compositeTypeRef": {"apiVersion": "test/v1", "kind": "X"}, "mode": "Pipeline", "pipeline": [python("one", script), python("two", script)]});
        let composition = json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "x"}, "spec": spec});
        let function = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": {"name": "python", "annotations": annotations}, "spec": {"package": image}});
        fs::write(self.path().join("composition.yaml"), composition.to_string()).unwrap();
        fs::write(self.path().join("functions.yaml"), function.to_string()).unwrap();
    }

    /// As an ordinary user, through the shell text `launcher`, with only the scene's folder on PATH.
    fn command(&self, launcher: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        let render = ["./flatplane", "render", "xr.yaml", "composition.yaml", "functions.yaml"];
        command.args(["-c", &format!("PATH=/usr/bin:/bin; {launcher} env PATH=\"$PWD\" \"$@\""), "sh"]).args(render);
        command.current_dir(self.path()).env_clear().env("OURS", "private").env("TMPDIR", self.path());
        command.env("FLATPLANE_CACHE_DIR", "cache").env("FLATPLANE_INSECURE_REGISTRIES", self.registry.host());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// What the script showed, and the notes.
    #[track_caller]
    fn render(&self, launcher: &str) -> (Value, String) {
        let output = self.command(launcher).output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        (read_objects(&output.stdout).unwrap()[0].object.as_value()["status"]["out"].clone(), notes)
    }

    #[track_caller]
    fn refuses(&self, launcher: &str, parts: &[&str]) {
        let output = self.command(launcher).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), parts);
    }
}

/// With a file open, as a shell or a build tool may leave one.
const PLAINLY: &str = "exec 7<xr.yaml; exec";
const FORBIDDEN: &str =
    r#"exec unshare --user --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"' sh"#;

/// A TCP and a UDP server on the machine's loopback, each of which sends back what it gets.
fn echoes() -> (u16, u16) {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let ports = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    thread::spawn(move || {
        for mut stream in tcp.incoming().map(Result::unwrap) {
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes).unwrap();
            stream.write_all(&bytes).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
        }
    });
    thread::spawn(move || {
        let mut bytes = [0; 64];
        while let Ok((length, sender)) = udp.recv_from(&mut bytes) {
            udp.send_to(&bytes[..length], sender).unwrap();
        }
    });
    ports
}

#[test]
fn a_function_runs_from_its_image_and_has_nothing_of_ours() {
    let (mut scene, (tcp, udp)) = (Scene::new(), echoes());
    let image = function().config("User", json!("1234:5678")).config("WorkingDir", json!("/work"));
    let image = push(&scene.registry, "function", &image.config("Env", json!(["A=image", "B=image"])));
    let script = format!("TCP, UDP, OURS = {tcp}, {udp}, {:?}\n{}", scene.path(), include_str!("inspect.py"));
    scene.write(&image, json!({format!("{DOCKER}-env"): "B=a=b,odd", format!("{DOCKER}-name"): "n"}), &script);
    let none = "0000000000000000";
    let expected = json!({
        "calls": 2,
        "who": [1234, 5678, "/work"],
        "processes": ["1"],
        "environment": {"A": "image", "B": "a=b", "HOME": "/", "HOSTNAME": "function"},
        "capabilities": {"CapInh": none, "CapPrm": none, "CapEff": none, "CapBnd": none, "CapAmb": none, "NoNewPrivs": "1"},
        "devices": ["fd", "full", "null", "random", "shm", "stderr", "stdin", "stdout", "urandom", "zero"],
        "ours": [],
        "untouched": true,
        "echoed": [true, "ping"],
    });
    let (shown, notes) = scene.render(PLAINLY);
    assert_eq!(shown, expected);
    assert_mentions(&notes, &["asks for Docker, but there is no `docker`", "runtime-docker-name has no effect"]);

    // The script wrote to its image, and the next run finds it as it was, with no registry.
    scene.registry.stop();
    assert_eq!(scene.render(PLAINLY).0, expected);

    let mark = format!("MARK={}", fastrand::u64(..));
    scene.write(&image, json!({format!("{DOCKER}-env"): mark}), "await asyncio.sleep(3600)");
    let mut render = scene.command(PLAINLY).stderr(Stdio::null()).spawn().unwrap();
    until(|| processes_with(&mark), |found| !found.is_empty());
    render.kill().unwrap();
    render.wait().unwrap();
    until(|| processes_with(&mark), Vec::is_empty);

    scene.write(&image, json!({}), "import os\nprint('last words', flush=True)\nos._exit(3)");
    scene.refuses(PLAINLY, &["step \"one\"", "its program ended (exit status: 3)", "last words"]);
}

#[test]
fn an_image_that_cannot_run_is_explained() {
    let scene = Scene::new();
    let bare = push(&scene.registry, "bare", &Package::new(FUNCTION));
    // The name of a built-in, which the annotation turns down.
    let hollow = push(&scene.registry, "function-auto-ready", &Package::new(FUNCTION).entrypoint(&["/function"]));
    let policy = |policy| json!({format!("{DOCKER}-pull-policy"): policy});
    for (image, annotations, parts) in [
        (&bare, policy("Never"), ["functions.yaml:1:", "pull policy is Never"]),
        (&bare, policy("Often"), ["\"Often\"", "write Always, IfNotPresent or Never"]),
        (&bare, json!({}), [&bare, "has no entrypoint"]),
        (&bare.replace("v1", "v2"), json!({}), ["cannot pull", "test/bare:v2"]),
        (&hollow, json!({"flatplane.dev/builtin": "false"}), ["cannot run /function", "No such file"]),
    ] {
        scene.write(image, annotations, "");
        scene.refuses(PLAINLY, &parts);
    }
}

/// No engine runs here. The stand-in notes what it is asked, and names a function that the test runs as its port.
#[test]
fn docker_is_used_when_it_is_asked_for_or_user_namespaces_are_forbidden() {
    let (scene, function) = (Scene::new(), block_on(PythonFunction::start(&["--insecure"])));
    let image = format!("{}/test/function:v1", scene.registry.host());
    scene.write(&image, json!({}), "show(ran=True)");
    scene.refuses(FORBIDDEN, &["user.max_user_namespaces", "no `docker` on PATH", "AppArmor", "Development"]);

    let stand_in = include_str!("docker.sh").replace("ADDRESS", function.address());
    fs::write(scene.path().join("docker.sh"), stand_in).unwrap();
    let install = Command::new("install").args(["docker.sh", "docker"]).current_dir(scene.path()).status();
    assert!(install.unwrap().success());
    let asked = |launcher| {
        assert_eq!(scene.render(launcher).0, json!({"ran": true}));
        let asked = fs::read_to_string(scene.path().join("asked")).unwrap();
        fs::remove_file(scene.path().join("asked")).unwrap();
        let name = asked.split("--name=").nth(1).unwrap().split(' ').next().unwrap();
        assert!(asked.ends_with(&format!("rm --force --volumes {name}\n")), "{asked}");
        assert_eq!(asked.matches("run --rm").count(), 1);
        asked
    };
    assert_mentions(
        &asked(FORBIDDEN),
        &["--pull=missing", "--publish=127.0.0.1::9443", &format!("-- {image} --insecure")],
    );

    let other = image.replace("v1", "v2");
    let annotations = json!({format!("{DOCKER}-image"): other, format!("{DOCKER}-env"): "A=b", format!("{DOCKER}-pull-policy"): "Always"});
    scene.write(&image, annotations, "show(ran=True)");
    assert_mentions(&asked(PLAINLY), &["--pull=always", &format!("-- {other} --insecure\nA=b\n")]);
}
