//! Starts whatever reconciles the workload, with its functions.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use flatplane_api::{function, xrd};
use flatplane_object::{Kind, Object, object};
use flatplane_process::Child;
use flatplane_test_support::tls::Certificate;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    Setting,
    api::{self, Api, eventually, sum},
    floor::Floor,
    usage::{self, Usage},
    workload::{self, child_kind, composite_kind},
};

/// Neither engine limits its rate of requests, but both would delay a composite that changes often.
const UNLIMITED: [&str; 2] = ["--circuit-breaker-burst=1000000", "--circuit-breaker-refill-rate=1000000"];

/// What reconciles the workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Contender {
    /// A bare client that sends only the unavoidable writes.
    Floor,
    /// Flatplane with its built-in functions.
    BuiltIn,
    /// Flatplane with the real functions.
    Grpc,
    /// Crossplane with the real functions.
    Crossplane,
}

/// The programs to measure.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Programs {
    /// Flatplane's binary.
    #[arg(long, env = "FLATPLANE_BINARY", value_name = "FILE")]
    pub flatplane: PathBuf,
    /// Crossplane's binary.
    #[arg(long, env = "CROSSPLANE_BINARY", value_name = "FILE")]
    pub crossplane: Option<PathBuf>,
    /// Crossplane's checkout, for its CRDs.
    #[arg(long, env = "CROSSPLANE_SOURCE", value_name = "DIR")]
    pub crossplane_source: Option<PathBuf>,
    /// The binary of Crossplane's command line, for `--render`.
    #[arg(long, env = "CROSSPLANE_CLI", value_name = "FILE")]
    pub crossplane_cli: Option<PathBuf>,
    /// A folder with the functions' binaries, each named as its package is, such as `function-kcl`.
    #[arg(long, env = "FUNCTION_BINARIES", value_name = "DIR")]
    pub functions: Option<PathBuf>,
}

/// A contender at work.
pub(crate) enum Running {
    Floor(Floor),
    Engine(Engine),
}

pub(crate) struct Engine {
    program: PathBuf,
    flags: Vec<String>,
    dir: PathBuf,
    metrics: u16,
    process: Option<Child>,
    functions: Vec<Child>,
}

impl Running {
    /// Returns once composites can be made. `dir` has the kubeconfig.
    pub(crate) async fn start(contender: Contender, setting: &Setting, api: &Api, dir: &Path) -> Result<Self> {
        let running = if contender == Contender::Floor {
            let mut crd = xrd::composite_crd(&workload::xrd()?)?;
            crd.remove(&["metadata", "ownerReferences"]);
            api.create(&crd).await?;
            eventually(async || api.list(&composite_kind()).await).await?;
            Self::Floor(Floor::start(api.for_another(), setting.floor_concurrency)?)
        } else {
            let engine = Engine::start(contender, setting, api, dir).await?;
            eventually(async || api.put(&workload::xrd()?).await).await?;
            eventually(async || api.list(&composite_kind()).await).await?;
            Self::Engine(engine)
        };
        Ok(running)
    }

    /// Of the engine, and of each function.
    pub(crate) fn usage(&self) -> Option<(Usage, Vec<Usage>)> {
        let Self::Engine(Engine { process, functions, .. }) = self else { return None };
        Some((usage::of(process.as_ref()?.id()), functions.iter().map(|it| usage::of(it.id())).collect()))
    }

    pub(crate) async fn stop(&mut self) {
        if let Self::Engine(Engine { process, .. }) = self
            && let Some(process) = process.take()
        {
            process.stop(Duration::from_secs(10)).await;
        }
    }

    /// Starts it again, and waits until it has checked that many composites. The floor only lists them and their children.
    pub(crate) async fn resume(&mut self, api: &Api, composites: usize) -> Result<()> {
        let Self::Engine(engine) = self else {
            return tokio::try_join!(async { api.list(&composite_kind()).await }, async {
                api.list(&child_kind()).await
            })
            .map(drop);
        };
        engine.spawn()?;
        eventually(async || {
            let metrics = engine.metrics().await?;
            let is_ours = |labels: &str| labels.contains("composite/apps.bench.test") && labels.contains("success");
            // Crossplane's reconciles ask to come again after their functions' TTL.
            let is_requeued = |labels: &str| labels.contains("composite/apps.") && labels.contains("requeue_after");
            let checked = sum(&metrics, "controller_runtime_reconcile_total", &|it| is_ours(it) || is_requeued(it));
            ensure!(checked >= composites as f64, "only {checked} composites were checked");
            Ok(())
        })
        .await
    }
}

impl Engine {
    async fn start(contender: Contender, setting: &Setting, api: &Api, dir: &Path) -> Result<Self> {
        let (programs, certificates, metrics) = (&setting.programs, certificates(dir)?, free_port()?);
        let mut flags = Vec::from(UNLIMITED.map(str::to_owned));
        flags.extend([
            format!("--metrics-port={metrics}"),
            format!("--tls-client-certs-dir={}", certificates.display()),
        ]);
        flags.extend(["--health-probe-port=0", "--enable-webhooks=false"].map(str::to_owned));
        api.create(&Object::new(&Kind::new("v1", "Namespace").named("crossplane-system"))).await?;
        let program = if contender == Contender::Crossplane {
            flags.extend(["--package-runtime=External".to_owned(), format!("--xpkg-cache-dir={}", dir.display())]);
            // It fails when it outruns the discovery of its own CRDs, and counts on its Pod being restarted.
            match initialize_crossplane(programs, dir).await {
                Err(_) => initialize_crossplane(programs, dir).await?,
                Ok(program) => program,
            }
        } else {
            flags.push("--bind-address=127.0.0.1".to_owned());
            programs.flatplane.clone()
        };
        let mut engine = Self { program, flags, dir: dir.to_owned(), metrics, process: None, functions: Vec::new() };
        engine.spawn()?;
        for (name, release) in setting.language.functions() {
            let package = format!("xpkg.crossplane.io/crossplane-contrib/{name}:{release}");
            let mut function = Object::new(&function::kind().named(name));
            function.set(&["spec", "package"], package.as_str());
            if contender != Contender::BuiltIn {
                let (process, address) = start_function(name, programs, dir, Some(&certificates)).await?;
                engine.functions.push(process);
                if contender == Contender::Crossplane {
                    introduce(api, name, &package, &address).await?;
                    continue;
                }
                function.set(&["metadata", "annotations", "flatplane.dev/endpoint"], address);
            }
            eventually(async || api.put(&function).await).await?;
        }
        Ok(engine)
    }

    fn spawn(&mut self) -> Result<()> {
        let mut command = command(&self.program, &self.dir);
        command.args(["core", "start"]).args(&self.flags);
        self.process = Some(Child::spawn("the engine", command, &self.dir.join("engine.log"))?);
        Ok(())
    }

    async fn metrics(&self) -> Result<String> {
        let (mut stream, mut text) = (TcpStream::connect(("127.0.0.1", self.metrics)).await?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        stream.read_to_string(&mut text).await?;
        Ok(text)
    }
}

/// A real function that listens, and its address. With no `certificates` it speaks plain text.
pub(crate) async fn start_function(
    name: &str,
    programs: &Programs,
    dir: &Path,
    certificates: Option<&Path>,
) -> Result<(Child, String)> {
    let program = programs.functions.as_ref().context("--functions is needed")?.join(name);
    ensure!(program.is_file(), "--functions has no {name}");
    let (mut command, address) = (Command::new(program), format!("localhost:{}", free_port()?));
    command.args(["--address", &address]);
    match certificates {
        Some(folder) => command.env("TLS_SERVER_CERTS_DIR", folder),
        None => command.arg("--insecure"),
    };
    let process = Child::spawn(name, command, &dir.join(format!("{name}.log")))?;
    eventually(async || Ok(TcpStream::connect(&address).await?)).await?;
    Ok((process, address))
}

fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", dir.join("kubeconfig")).stdin(Stdio::null());
    command
}

async fn initialize_crossplane(programs: &Programs, dir: &Path) -> Result<PathBuf> {
    let program = programs.crossplane.clone().context("--crossplane is needed")?;
    let source = programs.crossplane_source.as_ref().context("--crossplane-source is needed")?;
    let mut command = command(&program, dir);
    command.args(["core", "init", "--enable-webhooks=false", "--cr-ds-path"]).arg(source.join("cluster/crds"));
    command.env("TLS_CA_SECRET_NAME", "crossplane-root-ca").env("TLS_CLIENT_SECRET_NAME", "crossplane-tls-client");
    let exit = Child::spawn("crossplane core init", command, &dir.join("init.log"))?.exited().await;
    ensure!(exit.status.is_some_and(|status| status.success()), "{exit}");
    Ok(program)
}

/// Crossplane calls whatever address a function's active revision has. A paused one is not pulled.
async fn introduce(api: &Api, name: &str, package: &str, address: &str) -> Result<()> {
    let metadata = json!({"name": name, "labels": {"pkg.crossplane.io/package": name}, "annotations": {"crossplane.io/paused": "true"}});
    let revision = object! {
        "apiVersion": "pkg.crossplane.io/v1",
        "kind": "FunctionRevision",
        "metadata": metadata,
        "spec": {"desiredState": "Active", "image": package, "revision": 1},
    };
    api.create(&revision).await?;
    let status = json!({"status": {"endpoint": format!("passthrough:///{address}"), "capabilities": ["composition"]}});
    api.patch(&format!("{}/status", api::path(&revision)), &status).await.map(drop)
}

/// A folder with one certificate, which serves both the engine and the functions.
fn certificates(dir: &Path) -> Result<PathBuf> {
    let (folder, issued) = (dir.join("function-tls"), Certificate::issued());
    fs::create_dir_all(&folder)?;
    for (from, to) in [(issued.bundle().into(), "ca.crt"), (issued.file(), "tls.crt"), (issued.key_file(), "tls.key")] {
        fs::copy(from, folder.join(to))?;
    }
    Ok(folder)
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
