//! Programs run by the real library, in real workers.
#![cfg(test)]

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod faults;
mod library;
mod memo;
mod programs;
mod sight;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use flatplane_kcl_eval::{Entries, Evaluator, Options, Program, Settings};
use sha2::{Digest, Sha256};

flatplane_kcl_eval::worker_in_tests!();

fn evaluator() -> Evaluator {
    Evaluator::new(settings())
}

fn settings() -> Settings {
    Settings { require_confinement: cfg!(target_os = "linux"), ..Settings::for_tests() }
}

fn inline(code: &str) -> Program {
    Program {
        identity: Sha256::digest(code).into(),
        work_dir: None,
        entries: Entries::Inline(code.to_owned()),
        packages: BTreeMap::new(),
        readable: Vec::new(),
        labels: Vec::new(),
        keeper: None,
    }
}

/// Writes `files` and a `kcl.mod` into `folder`. The program is its `main.k`.
fn module(folder: &Path, files: &[(&str, &str)]) -> Program {
    for (name, text) in [("kcl.mod", "")].iter().chain(files) {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Program {
        work_dir: Some(folder.to_owned()),
        entries: Entries::Files(vec![folder.join("main.k")]),
        readable: vec![folder.to_owned()],
        ..inline(&format!("{folder:?} {files:?}"))
    }
}

fn arguments(arguments: &[(&str, &str)]) -> Options {
    let arguments = arguments.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    Options { arguments, ..Options::default() }
}

/// The program's YAML, or the text of its error.
async fn text(evaluator: &Evaluator, program: &Program, options: &Options) -> String {
    evaluator.run(program, options).await.map_or_else(|error| error.to_string(), |output| output.yaml.to_string())
}

const ALONE: &str = "FLATPLANE_TEST_FOLDER";

/// The running test again, as a process of its own, in which [`alone`] gives `folder`.
fn rerun(executable: &Path, folder: &Path) -> Command {
    let mut command = Command::new(executable);
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(ALONE, folder);
    command
}

fn alone() -> Option<PathBuf> {
    env::var_os(ALONE).map(PathBuf::from)
}

fn this_executable() -> PathBuf {
    env::current_exe().unwrap()
}

/// What a [`rerun`] printed. It must pass.
fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    printed
}
