//! A real function, written with the official Python SDK: `tests/functions/server.py`.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use sha2::{Digest, Sha256};

pub(crate) const FUNCTIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../functions");

/// A running function that executes the Python source in its input's `script`. Dropping it stops it.
#[derive(Debug)]
pub struct PythonFunction {
    /// Holds the function's standard input open. It exits when that closes, even if this process is killed.
    child: Child,
    address: String,
}

impl PythonFunction {
    /// Starts the function with these flags, and waits until it listens. The first start installs the SDK.
    ///
    /// The flags are `--insecure` or `--tls-certs-dir DIR`, and optionally `--address HOST:PORT`, `--token TOKEN`,
    /// `--name NAME` and `--v1beta1-only`.
    pub async fn start(args: &[&str]) -> Self {
        Self::start_under(&["env"], args).await
    }

    /// The same under a `wrapper`, a command that runs the one after it.
    pub async fn start_under(wrapper: &[&str], args: &[&str]) -> Self {
        let [wrapper, args] = [wrapper, args].map(|words| words.iter().map(ToString::to_string).collect::<Vec<_>>());
        let started = tokio::task::spawn_blocking(move || Self::spawn(&wrapper, &args)).await;
        started.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// The `HOST:PORT` that it listens on.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its process, for signals.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn spawn(wrapper: &[String], args: &[String]) -> Self {
        let mut command = Command::new(&wrapper[0]);
        command.args(&wrapper[1..]).arg(interpreter());
        command.arg(Path::new(FUNCTIONS).join("server.py")).args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        // gRPC's C core would log every refused handshake, past the test harness's capture.
        command.env("GRPC_VERBOSITY", "ERROR");
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut function = Self { child, address: String::new() };
        let mut lines = BufReader::new(function.child.stdout.take().unwrap()).lines().map_while(Result::ok);
        function.address = lines.next().unwrap_or_else(|| panic!("{command:?} exited before it listened"));
        // What a script prints joins the test's own output.
        std::thread::spawn(move || lines.for_each(|line| println!("{line}")));
        function
    }
}

impl Drop for PythonFunction {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The Python of a virtual environment that has the requirements, made if need be.
pub(crate) fn interpreter() -> PathBuf {
    let requirements = Path::new(FUNCTIONS).join("requirements.txt");
    // An environment works only with the version of Python that made it.
    let version = run(Command::new("python3").arg("--version"));
    let hash = Sha256::new().chain_update(fs::read(&requirements).unwrap()).chain_update(version).finalize();
    let venv = cache_dir().join("test-python").join(hex::encode(&hash[..8]));
    let (python, complete) = (venv.join("bin/python"), venv.join("complete"));

    fs::create_dir_all(&venv).unwrap_or_else(|error| panic!("cannot create {}: {error}", venv.display()));
    let lock = File::create(venv.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !(complete.exists() && python.exists()) {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv));
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--requirement"]).arg(requirements));
        fs::write(complete, "").unwrap();
    }
    python
}

pub(crate) fn cache_dir() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("FLATPLANE_CACHE_DIR")
        .or_else(|| Some(user_cache()?.join("flatplane")))
        .expect("there is no home folder; set FLATPLANE_CACHE_DIR")
}

fn run(command: &mut Command) -> Vec<u8> {
    const NEEDS: &str =
        "These tests need Python 3.11 or later as `python3`, with venv and pip (on Debian, python3-venv).";
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}\n{NEEDS}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}\n{NEEDS}");
    output.stdout
}
