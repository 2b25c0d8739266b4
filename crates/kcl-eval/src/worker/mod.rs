//! The worker process: loads the library once, then forks for each call.
//!
//! Landlock cannot be undone and each call may read only its own module, so a call needs a process of its own. That
//! also returns whatever the library leaks. The worker never reads a call itself, so its next copy inherits nothing of
//! the last. If a call ends badly so does the worker, since half a message may be left in a pipe.

mod call;
mod native;
#[cfg(target_os = "linux")]
mod stand_ins;

use std::{
    convert::Infallible,
    env,
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    path::Path,
    process::ExitCode,
    sync::Mutex,
    thread,
};

use prost::Message;
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, waitid, waitpid},
};

use self::native::Library;
use crate::protocol::{Call, GREETING, Loaded, Outcome, Setup, frame};

/// A call's stack, the same as under function-kcl. More would do harm: the time that KCL takes grows with the square of
/// the depth, so endless recursion would meet the deadline first and be reported as a loop.
pub(crate) const STACK: usize = 8 << 20;

/// Comes before the reason why a worker ends, on standard error.
pub(crate) const LAST_WORDS: &str = "the KCL worker ";

/// Makes the library build its lazy tables once, and not in every call.
const WARM_UP: &str = "schema S:\n    n: int = 1\ns = [S {} for _ in range(2)]\nt = \"${s[0].n}\".upper()\n";

/// The running call. Its process is collected only under this lock, so a reused id is never signalled.
static RUNNING: Mutex<Option<Pid>> = Mutex::new(None);

/// Serves the process that started this one, and ends with it. Call it before anything opens a file or starts a thread.
pub fn main() -> ExitCode {
    if let Err(error) = start() {
        eprintln!("{LAST_WORDS}could not start: {error}");
        return ExitCode::FAILURE;
    }
    // The pipe closes when the parent drops this worker, and when it dies, however that happens.
    native::wait_for_hangup();
    let running = RUNNING.lock();
    if let Ok(Some(call)) = running.as_deref() {
        let _ = kill_process(*call, Signal::KILL);
        // In a container the orphan would go to the engine, which does not collect strangers.
        let _ = waitpid(Some(*call), WaitOptions::empty());
    }
    native::exit(0)
}

fn start() -> io::Result<()> {
    native::close_inherited()?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    if !input.metadata()?.file_type().is_fifo() {
        return Err(io::Error::other("it is for Flatplane's own use, not to be run by hand"));
    }
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // Nothing that the library prints may pass for an answer.
    native::divert(libc::STDOUT_FILENO)?;
    // Should the machine run out of memory, a call goes before the engine does.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    // KCL looks for an inline program's imports in the current folder, so it must hold nothing with a package's name.
    env::set_current_dir(if cfg!(target_os = "linux") { "/proc/self/task" } else { "/var/empty" })?;

    // A forked copy consists of this thread, with its deep stack and Rust's report of an overflow.
    let serving = thread::Builder::new().name("flatplane-kcl".to_owned()).stack_size(STACK).spawn(move || {
        let Err(error) = serve(input, output);
        eprintln!("{LAST_WORDS}{error}");
        native::exit(1)
    });
    serving.map(drop)
}

fn serve(mut input: File, mut output: File) -> io::Result<Infallible> {
    let setup: Setup = receive(&mut input)?;
    let library = load(setup.library.as_ref());
    output.write_all(GREETING)?;
    output.write_all(&frame(&Loaded { error: library.as_ref().err().map(ToString::to_string) }))?;
    let library = library?;

    let (worker, mut input) = (getpid(), Some(input));
    let lock = || RUNNING.lock().map_err(|_| io::Error::other("lost track of its call"));
    loop {
        // The copy is made and readied before its call arrives, so the caller seldom waits for that.
        let mut running = lock()?;
        let call = native::fork(|| call::main(&library, &setup, worker, input.take(), &output))?;
        *running = Some(call);
        drop(running);

        retry_on_intr(|| waitid(WaitId::Pid(call), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))?;
        let mut running = lock()?;
        let status = waitpid(running.take(), WaitOptions::empty())?.map(|(_, status)| status);
        if let Some(signal) = status.and_then(|status| status.terminating_signal()) {
            let hint = if signal == libc::SIGKILL { ", perhaps because the machine ran out of memory" } else { "" };
            return Err(io::Error::other(format!("was ended by signal {signal}{hint}")));
        }
        if status.and_then(|status| status.exit_status()) != Some(0) {
            return Err(io::Error::other("ended early"));
        }
    }
}

fn load(path: &Path) -> io::Result<Library> {
    #[cfg(target_os = "linux")]
    stand_ins::provide(path)?;
    let library = Library::load(path)?;
    let answer = call::evaluate(&library, &Call::of(WARM_UP));
    if answer.outcome() != Outcome::Succeeded {
        return Err(io::Error::other(format!("it fails on a simple program: {}", answer.text)));
    }
    Ok(library)
}

/// Reads one message and not a byte more.
fn receive<M: Message + Default>(input: &mut File) -> io::Result<M> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length = u64::from_be_bytes(length);
    let mut message = Vec::new();
    if input.take(length).read_to_end(&mut message)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(M::decode(message.as_slice())?)
}
