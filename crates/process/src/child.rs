//! A child process that cannot outlive this one.
//!
//! Each child shares a new process group with a watchdog: a shell that reads a pipe which only we can write to. When
//! we die, however that happens, the kernel closes the pipe and the watchdog kills its group. The watchdog starts
//! first and leads the group, so the child is never unguarded and no reused process id is ever signalled. The group
//! also keeps a terminal's Ctrl-C from the child, which leaves the order of a shutdown to us.

use std::{
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::{fs::OpenOptionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{self, Command, ExitStatus, Stdio},
    thread,
    time::Duration,
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid},
};
use tokio::sync::watch;

const SHELL: &str = "/bin/sh";
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";

const TAIL_BYTES: u64 = 8 * 1024;
const TAIL_LINES: usize = 15;

/// A program could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot start {name}: {}: {cause}", path.display())]
pub struct SpawnError {
    name: String,
    path: PathBuf,
    cause: io::Error,
}

/// How a child ended.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Exit {
    /// The name it was started under.
    pub name: String,
    /// Its status, unless something else in this process collected it.
    pub status: Option<ExitStatus>,
    /// Its log file.
    pub log: PathBuf,
    /// The last lines of that file.
    pub tail: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ended", self.name)?;
        if let Some(status) = self.status {
            write!(f, " ({status})")?;
        }
        let ending = if self.tail.is_empty() { "is empty" } else { "ends:" };
        write!(f, "; its log, {}, {ending}", self.log.display())?;
        self.tail.lines().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

/// A running program. Dropping it kills the program and its descendants, and returns once the program is gone.
///
/// It belongs to no thread and no async runtime, and may outlive those that started it.
#[derive(Debug)]
pub struct Child {
    name: String,
    log: PathBuf,
    process: Owned,
    /// Closed once the process has ended.
    running: watch::Receiver<()>,
    _watchdog: Watchdog,
}

impl Child {
    /// Runs `command`, with its output in a new private file at `log`. The log before it is kept as `*.previous.log`.
    ///
    /// The caller chooses standard input. It should not be a terminal, which the child's process group may not read.
    pub fn spawn(name: &str, mut command: Command, log: &Path) -> Result<Self, SpawnError> {
        let failed = |cause| SpawnError { name: name.to_owned(), path: log.to_owned(), cause };
        let (stdout, stderr) = open_log(log).map_err(failed)?;
        command.stdout(stdout).stderr(stderr);
        Ok(Self { log: log.to_owned(), ..Self::attached(name, command)? })
    }

    /// Runs `command` with the output that it has, which by default is ours. Its log is empty.
    pub fn attached(name: &str, mut command: Command) -> Result<Self, SpawnError> {
        let failed = |path: &Path, cause| SpawnError { name: name.to_owned(), path: path.to_owned(), cause };
        let watchdog = Watchdog::spawn().map_err(|cause| failed(Path::new(SHELL), cause))?;
        command.process_group(watchdog.group().as_raw_pid());
        let started = Owned::spawn(&mut command).and_then(|process| Ok((process.watch()?, process)));
        let (running, process) = started.map_err(|cause| failed(Path::new(command.get_program()), cause))?;
        tracing::debug!(name, pid = process.0.id(), "started");
        Ok(Self { name: name.to_owned(), log: "/dev/null".into(), process, running, _watchdog: watchdog })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// Waits until the program ends. Cancel-safe, and may be called again.
    pub async fn exited(&mut self) -> Exit {
        self.ended().await;
        let status = self.process.0.wait().ok();
        Exit { name: self.name.clone(), status, log: self.log.clone(), tail: self.tail() }
    }

    /// The last lines of its log.
    pub fn tail(&self) -> String {
        tail(&self.log).unwrap_or_else(|error| format!("(cannot be read: {error})"))
    }

    /// Asks the program to end, and kills it if it has not within `grace`.
    pub async fn stop(self, grace: Duration) {
        self.end(Signal::TERM, grace).await;
    }

    /// The same, asking as Ctrl-C does.
    pub async fn interrupt(self, grace: Duration) {
        self.end(Signal::INT, grace).await;
    }

    async fn end(mut self, signal: Signal, grace: Duration) {
        // Until its status is collected, the id cannot pass to another process.
        if matches!(self.process.0.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.process.0), signal);
            if tokio::time::timeout(grace, self.ended()).await.is_err() {
                tracing::debug!(name = self.name, ?grace, "still running, so killing it");
            }
        }
    }

    async fn ended(&mut self) {
        while self.running.changed().await.is_ok() {}
    }
}

/// A process that is killed and collected when dropped.
#[derive(Debug)]
struct Owned(process::Child);

impl Owned {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        // A program that was just written is busy until every process forked during the write has exec'd.
        for _ in 0..50 {
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    thread::sleep(Duration::from_millis(10));
                }
                result => return result.map(Self),
            }
        }
        command.spawn().map(Self)
    }

    /// A channel that closes when the process ends. Its status is left to be collected.
    fn watch(&self) -> io::Result<watch::Receiver<()>> {
        let pid = Pid::from_child(&self.0);
        let (alive, running) = watch::channel(());
        thread::Builder::new().name("child-waiter".to_owned()).spawn(move || {
            let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            drop(alive);
        })?;
        Ok(running)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The leader of a process group, which ends that group when dropped or when this process dies.
#[derive(Debug)]
struct Watchdog(Owned);

impl Watchdog {
    fn spawn() -> io::Result<Self> {
        let mut shell = Command::new(SHELL);
        shell.args(["-c", WATCHDOG, "flatplane-watchdog"]).env_clear().current_dir("/").process_group(0);
        Owned::spawn(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null())).map(Self)
    }

    fn group(&self) -> Pid {
        Pid::from_child(&self.0.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group(), Signal::KILL);
    }
}

fn open_log(path: &Path) -> io::Result<(File, File)> {
    match std::fs::rename(path, path.with_extension("previous.log")) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let file = File::options().append(true).create_new(true).mode(0o600).open(path)?;
    Ok((file.try_clone()?, file))
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines: Vec<_> = text.trim_end().lines().rev().take(TAIL_LINES).collect();
    lines.reverse();
    Ok(lines.join("\n"))
}
