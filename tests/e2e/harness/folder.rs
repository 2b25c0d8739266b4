//! A folder in which to run a command that needs no cluster.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{assert_mentions, own_cache, scratch};

pub(crate) const EXAMPLES_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

pub(crate) struct Folder(pub(crate) PathBuf);

impl Folder {
    /// With the files of an example, and without its tests.
    pub(crate) fn of_example(name: &str, example: &str) -> Self {
        let folder = Self(scratch(name));
        for entry in fs::read_dir(Path::new(EXAMPLES_DIR).join(example)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.0.join(entry.file_name())).unwrap();
            }
        }
        folder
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

    /// The exit status, stdout and stderr of `flatplane`, whose stdin is the file `.stdin` if there is one.
    pub(crate) fn run(&self, arguments: &str) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_clear().envs(own_cache(&self.0.join(".home")));
        let stdin = fs::File::open(self.0.join(".stdin")).map_or(Stdio::null(), Stdio::from);
        let output = command.stdin(stdin).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// Checks the exit status, and that each of `parts` is printed. Returns stdout.
    #[track_caller]
    pub(crate) fn expect(&self, arguments: &str, status: i32, parts: &[&str]) -> String {
        let (found, out, notes) = self.run(arguments);
        assert_eq!(found, status, "{out}{notes}");
        assert_mentions(&format!("{out}{notes}"), parts);
        out
    }
}
