//! `flatplane function`, `trigger` and `autoscale`.

mod functions;
mod run;
mod triggers;

use std::{fs, path::PathBuf, process::Command};

use flatplane_object::{Id, Object};
use serde_json::Value;

use super::site::*;
use crate::harness::*;

const DEPLOY: &str = "function deploy f -r python3.8 --handler m.h -f m.py";
const SOURCE: &str = "def h(event, context):\n    return 1\n";
const SOURCE_CHECKSUM: &str = "sha256:80dd00709c8ed26501f61b8da7bfb9cf1eda9a8233abe2f618d2f92689ebaf24";

/// A user's folder, with `m.py` in it, and perhaps a kubeconfig.
struct Shell {
    dir: PathBuf,
    /// What follows each command.
    flags: Vec<String>,
}

impl Shell {
    fn new(name: &str) -> Self {
        let shell = Self { dir: scratch(name), flags: Vec::new() };
        shell.write("m.py", SOURCE);
        shell
    }

    fn on(name: &str, kubeconfig: &str) -> Self {
        let shell = Self::new(name);
        shell.write("kubeconfig", kubeconfig);
        Self { flags: ["--kubeconfig", "kubeconfig", "-n", name].map(str::to_owned).into(), ..shell }
    }

    fn at(name: &str) -> (Site, Self) {
        let site = site(name);
        let shell = Self::on(name, &site.plane.kubeconfig());
        (site, shell)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.dir.join(name), content).unwrap();
    }

    /// Runs the words of `line`, in which `~` stands for a space. Returns whether it went well, stdout and stderr.
    fn run(&self, line: &str) -> (bool, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
        command.args(line.split_whitespace().map(|word| word.replace('~', " "))).args(&self.flags);
        command.env_clear().env("HOME", &self.dir).current_dir(&self.dir);
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        (output.status.success(), text(output.stdout), text(output.stderr))
    }

    /// Its stdout, once it has succeeded with no warning.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let (is_ok, stdout, stderr) = self.run(line);
        assert!(is_ok && stderr.is_empty(), "{line}: {stderr}");
        stdout
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} -o json"))).unwrap()
    }

    /// The rows of a table, with single spaces.
    #[track_caller]
    fn rows(&self, line: &str) -> Vec<String> {
        self.ok(line).lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[track_caller]
    fn warns(&self, line: &str, part: &str) {
        let (is_ok, _, stderr) = self.run(line);
        assert!(is_ok && stderr.contains(part), "{line}: {stderr}");
    }

    #[track_caller]
    fn fails(&self, line: &str, part: &str) -> String {
        let (is_ok, _, stderr) = self.run(line);
        assert!(!is_ok && stderr.contains(part), "{line}: {part:?} is not in: {stderr}");
        stderr
    }
}

fn id(site: &Site, kind: &str, name: &str) -> Id {
    site.here("kubeless.io/v1beta1", kind, name)
}

fn spec(object: Object) -> Value {
    object.as_value()["spec"].clone()
}
