//! The operator's limits, and how a worker is started.

use std::{env, ffi::OsString, path::PathBuf, thread, time::Duration};

/// How programs are run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many calls of one program run at once. Other programs and slow calls get processes on top of these.
    pub workers: usize,
    /// How long a call may run, not counting its wait for a worker.
    pub timeout: Duration,
    /// The bytes that a call may allocate.
    pub memory_limit: u64,
    /// Refuse to run a program that cannot be confined. Otherwise it is confined as far as the system allows.
    pub require_confinement: bool,
    /// How long a worker is kept with nothing to do.
    pub idle: Duration,
    /// A command that calls [`worker::main`](crate::worker::main).
    pub worker_command: WorkerCommand,
}

/// A program and its arguments.
#[derive(Clone, Debug)]
pub struct WorkerCommand {
    /// Its absolute path.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
}

impl WorkerCommand {
    fn this_executable(arguments: &[&str]) -> Self {
        // The link still leads to the running version after an upgrade has replaced the file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe().unwrap_or_default() };
        Self { program, arguments: arguments.iter().map(OsString::from).collect() }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workers: thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4)),
            timeout: Duration::from_secs(30),
            memory_limit: 1 << 30,
            require_confinement: true,
            idle: Duration::from_secs(60),
            worker_command: WorkerCommand::this_executable(&["internal", "kcl-worker"]),
        }
    }
}

impl Settings {
    /// For a test binary that has [`worker_in_tests!`](crate::worker_in_tests) in one of its modules.
    pub fn for_tests() -> Self {
        let arguments = ["serve_as_kcl_worker", "--ignored", "--nocapture", "--test-threads=1"];
        let worker_command = WorkerCommand::this_executable(&arguments);
        Self { worker_command, require_confinement: false, ..Self::default() }
    }
}

/// Lets a test binary be its own KCL worker, since cargo builds no other package's binary for it. Use it once, in any
/// module, and make evaluators from [`Settings::for_tests`].
#[macro_export]
macro_rules! worker_in_tests {
    () => {
        #[test]
        #[ignore = "not a test: the other tests start it as their KCL worker"]
        fn serve_as_kcl_worker() -> ::std::process::ExitCode {
            $crate::worker::main()
        }
    };
}
