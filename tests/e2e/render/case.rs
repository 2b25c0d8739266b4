//! A folder of files to render, and what comes out.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use flatplane_object::{Object, yaml::read_objects};
use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
pub(crate) const FILES: [&str; 5] = ["database.yaml", "composition.yaml", "functions.yaml", "-e", "environment.yaml"];

/// A copy of the database example, to change.
pub(crate) struct Case(pub(crate) PathBuf);

pub(crate) struct Rendered {
    pub(crate) text: String,
    pub(crate) objects: Vec<Object>,
    pub(crate) notes: String,
}

impl Case {
    pub(crate) fn new(name: &str) -> Self {
        let dir = scratch(&format!("render-{name}"));
        for entry in fs::read_dir(Path::new(EXAMPLES).join("database")).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), dir.join(entry.file_name())).unwrap();
            }
        }
        Self(dir)
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.join(file).parent().unwrap()).unwrap();
        fs::write(self.0.join(file), content).unwrap();
    }

    #[track_caller]
    pub(crate) fn edit(&self, file: &str, from: &str, to: &str) {
        assert_mentions(&self.read(file), &[from]);
        self.write(file, self.read(file).replacen(from, to, 1));
    }

    /// Replaces the pipeline.
    pub(crate) fn compose(&self, steps: impl IntoIterator<Item = Value>) {
        let mut composition = yaml(&self.read("composition.yaml"));
        composition.set(&["spec", "pipeline"], Vec::from_iter(steps));
        self.write("composition.yaml", composition.as_value().to_string());
    }

    pub(crate) fn template(&self, text: &str) {
        let input =
            json!({"apiVersion": "g/v1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}});
        self.compose([step("template", "function-go-templating", input)]);
    }

    pub(crate) fn command(&self, flags: &[&str]) -> Command {
        let mut command = flatplane();
        command.arg("render").args(FILES).args(flags).current_dir(&self.0).envs(own_cache(&self.0));
        command
    }

    pub(crate) fn run(&self, flags: &[&str]) -> Output {
        self.command(flags).output().unwrap()
    }

    #[track_caller]
    pub(crate) fn render(&self, flags: &[&str]) -> Rendered {
        let output = self.run(flags);
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        let objects = read_objects(&output.stdout).unwrap().into_iter().map(|document| document.object).collect();
        Rendered { text: String::from_utf8(output.stdout).unwrap(), objects, notes }
    }

    #[track_caller]
    pub(crate) fn refuses(&self, flags: &[&str], parts: &[&str]) {
        let output = self.run(flags);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), parts);
    }
}

impl Rendered {
    pub(crate) fn keys(&self) -> Vec<&str> {
        self.objects.iter().filter_map(|object| object.annotation("crossplane.io/composition-resource-name")).collect()
    }

    #[track_caller]
    pub(crate) fn of_kind(&self, kind: &str) -> &Value {
        self.objects.iter().find(|object| object.kind().name() == kind).unwrap().as_value()
    }
}

/// With nothing in its environment: no PATH, no Docker and no kubeconfig.
pub(crate) fn flatplane() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    command.env_clear();
    command
}
