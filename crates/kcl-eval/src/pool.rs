//! Worker processes: starting them, calling them, and ending those that are idle.
//!
//! A worker ends, and kills its call, when its standard input closes. To drop one is therefore all that a deadline, a
//! cancelled caller or the death of this process has to do.

use std::{
    io,
    path::Path,
    process::Stdio,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use prost::Message;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::{Instant, sleep, timeout},
};

use crate::{
    Error, Settings, Unavailable,
    library::VARIABLE,
    protocol::{Answer, GREETING, Loaded, MAX_OUTPUT, Setup, frame},
    worker::LAST_WORDS,
};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STDERR_KEPT: usize = 4096;

pub(crate) struct Pool {
    settings: Settings,
    idle: Arc<Mutex<Idle>>,
}

#[derive(Default)]
struct Idle {
    /// Each with the time it was last used. The latest is last and is used first, so that spare ones grow old.
    workers: Vec<(Worker, Instant)>,
    /// Alive while a task is looking after them.
    sweeper: Weak<()>,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, idle: Arc::default() }
    }

    /// Sends a framed call to an idle worker, or to a new one.
    pub(crate) async fn call(&self, library: &Path, call: &[u8]) -> Result<Answer, Error> {
        let idle = self.idle.lock().workers.pop();
        if let Some((worker, _)) = idle {
            match self.ask(worker, call).await {
                // It may have died while idle, which is no fault of this call.
                Err(Error::Crashed(_)) => {}
                result => return result,
            }
        }
        self.ask(Worker::start(&self.settings, library).await?, call).await
    }

    async fn ask(&self, mut worker: Worker, call: &[u8]) -> Result<Answer, Error> {
        let Settings { timeout: deadline, memory_limit, .. } = self.settings;
        match timeout(deadline, worker.exchange(call, false)).await.map_err(|_| Error::Deadline(deadline))? {
            Ok(answer) => {
                self.keep(worker);
                Ok(answer)
            }
            // Both are what Rust's runtime prints before it aborts.
            Err(stderr) if stderr.contains("has overflowed its stack") => Err(Error::Recursion),
            Err(stderr) if stderr.contains("memory allocation of") => Err(Error::Memory(memory_limit)),
            Err(stderr) => Err(Error::Crashed(last_words(&stderr).unwrap_or("was killed").to_owned())),
        }
    }

    fn keep(&self, worker: Worker) {
        let mut idle = self.idle.lock();
        idle.workers.push((worker, Instant::now()));
        if idle.sweeper.strong_count() == 0 {
            let alive = Arc::new(());
            idle.sweeper = Arc::downgrade(&alive);
            tokio::spawn(sweep(Arc::downgrade(&self.idle), self.settings.idle, alive));
        }
    }
}

/// Ends workers as they reach `patience`, until none is left.
async fn sweep(idle: Weak<Mutex<Idle>>, patience: Duration, _alive: Arc<()>) {
    let mut wait = patience;
    loop {
        sleep(wait).await;
        let Some(idle) = idle.upgrade() else { return };
        let mut idle = idle.lock();
        idle.workers.retain(|(_, used)| used.elapsed() < patience);
        let Some((_, oldest)) = idle.workers.first() else {
            idle.sweeper = Weak::new();
            return;
        };
        wait = patience.saturating_sub(oldest.elapsed());
    }
}

/// The rest of standard error is the library's, and may quote a program's input.
fn last_words(stderr: &str) -> Option<&str> {
    stderr.lines().find_map(|line| line.strip_prefix(LAST_WORDS))
}

struct Worker {
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    stderr: ChildStderr,
    /// The runtime collects it after it is dropped.
    process: Child,
}

impl Worker {
    async fn start(settings: &Settings, library: &Path) -> Result<Self, Unavailable> {
        let program = settings.worker_command.program.display();
        let failed = |cause: &str| Unavailable::Worker(format!("{program}: {cause}"));
        let mut worker = Self::spawn(settings).map_err(|error| failed(&error.to_string()))?;
        let setup = frame(&Setup {
            library: library.to_string_lossy().into_owned(),
            memory_limit: settings.memory_limit,
            require_confinement: settings.require_confinement,
        });
        match timeout(START_TIMEOUT, worker.exchange(&setup, true)).await {
            Ok(Ok(Loaded { error: None })) => Ok(worker),
            Ok(Ok(Loaded { error: Some(error) })) => Err(Unavailable::Library(format!(
                "cannot load {} as KCL's library: {error}; set {VARIABLE} to a build of it for this machine",
                library.display()
            ))),
            // It has seen no program yet, so all that it printed can be shown.
            Ok(Err(stderr)) => Err(failed(format!("it ended at once. {stderr}").trim_end())),
            Err(_) => {
                let _ = worker.process.start_kill();
                Err(failed(&format!("it was not ready within {START_TIMEOUT:?}")))
            }
        }
    }

    fn spawn(settings: &Settings) -> io::Result<Self> {
        let mut process = Command::new(&settings.worker_command.program)
            .arg0("flatplane")
            .args(&settings.worker_command.arguments)
            .env_clear()
            // Without it KCL takes any folder of the module that has a kcl.mod for a downloaded package too.
            .env("KCL_PKG_PATH", "/dev/null")
            // The allocator would reserve a gigabyte, which counts against the worker's memory limit.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            // A terminal's Ctrl-C is for us alone.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { stdin, stdout: BufReader::new(stdout), stderr, process })
    }

    /// Sends `request` and reads the reply, which at the start follows a greeting. If the worker ends instead, gives
    /// the last of its standard error.
    async fn exchange<M: Message + Default>(&mut self, request: &[u8], starting: bool) -> Result<M, String> {
        let Self { stdin, stdout, stderr, .. } = self;
        let talk = async {
            stdin.write_all(request).await?;
            let mut line = Vec::new();
            while starting && !line.ends_with(GREETING) {
                line.clear();
                if stdout.read_until(b'\n', &mut line).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            receive(stdout).await
        };
        // Reading all along keeps the library from ever blocking on a full pipe.
        let listen = async {
            let mut kept = Vec::new();
            while stderr.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
                kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
            }
            String::from_utf8_lossy(&kept).into_owned()
        };
        tokio::pin!(listen);
        tokio::select! {
            biased;
            reply = talk => match reply {
                Ok(reply) => Ok(reply),
                Err(_) => Err(listen.await),
            },
            // Not at the start: a worker that cannot load the library says why and ends, and that reply must be read.
            stderr = &mut listen, if !starting => Err(stderr),
        }
    }
}

async fn receive<M: Message + Default>(stdout: &mut BufReader<ChildStdout>) -> io::Result<M> {
    let length = usize::try_from(stdout.read_u64().await?).ok().filter(|&length| length <= 2 * MAX_OUTPUT);
    let mut message = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stdout.read_exact(&mut message).await?;
    Ok(M::decode(message.as_slice())?)
}
