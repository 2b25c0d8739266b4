//! Clusters, and processes of the built binary.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, LazyLock, Mutex},
};

use flatplane_local::Cluster;
use flatplane_process::Child;
use flatplane_test_support::python::PythonFunction;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Kube, Metrics, PATIENCE, block_on, eventually, until};

/// An empty folder. It stays after the test, with the logs, until the test runs again.
pub(crate) fn scratch(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e").join(name);
    if dir.exists() {
        fs::remove_dir_all(&dir).unwrap();
    }
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// For long runs, in which `FLATPLANE_BINARY` may name a release build.
pub(crate) fn binary() -> PathBuf {
    std::env::var_os("FLATPLANE_BINARY").map_or(env!("CARGO_BIN_EXE_flatplane").into(), PathBuf::from)
}

/// The variables that give a process an empty cache in `dir`, and KCL's library from the shared one.
pub(crate) fn own_cache(dir: &Path) -> [(&'static str, String); 2] {
    let cache = dir.join("cache").to_str().unwrap().to_owned();
    [("FLATPLANE_CACHE_DIR", cache), ("FLATPLANE_KCL_LIBRARY", KCL_LIBRARY.clone())]
}

pub(crate) static KCL_LIBRARY: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(env!("CARGO_BIN_EXE_flatplane")).args(["internal", "kcl-library"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
});

/// A running `flatplane`. It ends when this is dropped, or when the tests' process does.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn start(dir: &Path, args: &[&str]) -> Self {
        Self::start_with(dir, args, &[])
    }

    pub(crate) fn start_with(dir: &Path, args: &[&str], variables: &[(&str, String)]) -> Self {
        let mut command = Command::new(binary());
        command.args(args).envs(variables.iter().cloned());
        Self::spawn(dir, command)
    }

    /// Runs a `command` that ends up as `flatplane`.
    pub(crate) fn spawn(dir: &Path, mut command: Command) -> Self {
        let log = dir.join(format!("flatplane-{:08x}.log", fastrand::u32(..)));
        command.current_dir(dir).stdin(Stdio::null());
        Self { child: block_on(async { Child::spawn("flatplane", command, &log).unwrap() }), log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// A figure of Linux's about its memory, such as `VmHWM`, in MiB.
    pub(crate) fn memory(&self, name: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1));
        kibibytes.unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// All that it has printed.
    pub(crate) fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub(crate) fn says(&self, part: &str) -> String {
        until(|| self.output(), |output| output.contains(part))
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().try_into().unwrap()).unwrap(), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit(&mut self) -> ExitStatus {
        let exit = block_on(async { tokio::time::timeout(PATIENCE, self.child.exited()).await });
        exit.unwrap_or_else(|_| panic!("it is still running:\n{}", self.output())).status.unwrap()
    }
}

/// `flatplane core start`.
pub(crate) struct Engine {
    pub(crate) process: Process,
    health: String,
    metrics: String,
}

impl Engine {
    /// Waits until the process has said where it listens.
    #[track_caller]
    pub(crate) fn of(process: Process) -> Self {
        let first: Value = eventually(|| {
            let output = process.output();
            serde_json::from_str(output.lines().next().unwrap_or_default()).map_err(|_| output)
        });
        let address = |name: &str| first[name].as_str().unwrap_or_default().to_owned();
        Self { health: address("health"), metrics: address("metrics"), process }
    }

    /// The status and body of a path on the health port.
    pub(crate) fn probe(&self, path: &str) -> (u16, String) {
        http_get(&self.health, path)
    }

    pub(crate) fn metrics(&self) -> Metrics {
        Metrics(http_get(&self.metrics, "/metrics").1)
    }

    pub(crate) fn leads(&self) -> bool {
        self.metrics().sum("leader_election_master_status", "") == 1.0
    }

    #[track_caller]
    pub(crate) fn wait_until_leading(&self) {
        until(|| (self.leads(), self.probe("/readyz")), |(leads, (status, _))| *leads && *status == 200);
    }

    /// How many reconciles the controllers with `part` in their names have finished.
    pub(crate) fn reconciles(&self, part: &str) -> f64 {
        self.metrics().sum("controller_runtime_reconcile_total", part)
    }

    /// Waits until the controllers with `part` in their names have nothing due or running.
    #[track_caller]
    pub(crate) fn wait_until_idle(&self, part: &str) {
        let load = |metrics: Metrics| {
            metrics.sum("workqueue_depth", part) + metrics.sum("controller_runtime_active_workers", part)
        };
        until(|| load(self.metrics()), |load| *load == 0.0);
    }

    #[track_caller]
    pub(crate) fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert!(self.process.exit().success(), "{}", self.process.output());
    }
}

pub(crate) fn http_get(address: &str, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

/// A Kubernetes, and a Python function to go with it.
pub(crate) struct Plane {
    pub(crate) cluster: Mutex<Cluster>,
    pub(crate) kube: Kube,
    pub(crate) dir: PathBuf,
    pub(crate) python: PythonFunction,
}

impl Plane {
    pub(crate) fn start(name: &str) -> Arc<Self> {
        let dir = scratch(name);
        let (cluster, python) =
            block_on(async { tokio::join!(Cluster::start(&dir), PythonFunction::start(&["--insecure"])) });
        let cluster = cluster.unwrap();
        cluster.publish_kubeconfig().unwrap();
        Arc::new(Self { kube: Kube::new(cluster.kubeconfig()), cluster: Mutex::new(cluster), dir, python })
    }

    /// The cluster and engine that most tests share.
    pub(crate) fn shared() -> &'static (Arc<Self>, Engine) {
        static SHARED: LazyLock<(Arc<Plane>, Engine)> = LazyLock::new(|| {
            let plane = Plane::start("shared");
            // The default activation policy would otherwise activate every test's definitions.
            let engine = plane.engine(&["--pipeline-timeout=10s", "--activation=*.activated.test"]);
            (plane, engine)
        });
        &SHARED
    }

    /// Starts an engine, and waits until it leads.
    #[track_caller]
    pub(crate) fn engine(&self, flags: &[&str]) -> Engine {
        self.engine_with(flags, &[])
    }

    /// The same, with these variables in its environment.
    #[track_caller]
    pub(crate) fn engine_with(&self, flags: &[&str], variables: &[(&str, String)]) -> Engine {
        let engine = self.start_engine("kubeconfig", flags, variables);
        engine.wait_until_leading();
        engine
    }

    /// Starts an engine, and waits only until it listens.
    #[track_caller]
    pub(crate) fn candidate(&self, kubeconfig: &str, flags: &[&str]) -> Engine {
        self.start_engine(kubeconfig, flags, &[])
    }

    #[track_caller]
    fn start_engine(&self, kubeconfig: &str, flags: &[&str], variables: &[(&str, String)]) -> Engine {
        let ports = ["--bind-address=127.0.0.1", "--health-probe-port=0", "--metrics-port=0"];
        self.listening(
            &[&["core", "start", "--debug", "--kubeconfig", kubeconfig], &ports[..], flags].concat(),
            variables,
        )
    }

    /// Starts a command whose first line says where it listens.
    #[track_caller]
    pub(crate) fn listening(&self, args: &[&str], variables: &[(&str, String)]) -> Engine {
        Engine::of(Process::start_with(&self.dir, args, variables))
    }
}
