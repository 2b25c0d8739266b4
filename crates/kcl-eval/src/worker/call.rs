//! The process of one call: confines itself, evaluates, answers and exits.

use std::{
    env,
    fs::File,
    io::{self, Write},
};

use flatplane_process::confine;
use prost::Message;
use rustix::process::{Pid, getppid};

use super::{
    LAST_WORDS, STACK,
    native::{self, Library},
    receive,
};
use crate::protocol::{Answer, Call, ExecProgramResult, MAX_OUTPUT, Outcome, Setup, frame};

/// Returns the exit status.
pub(super) fn main(library: &Library, setup: &Setup, worker: Pid, input: Option<File>, output: &File) -> i32 {
    let served = input.map_or(Ok(()), |input| serve(library, setup, worker, input, output));
    served.inspect_err(|error| eprintln!("{LAST_WORDS}failed: {error}")).is_err().into()
}

fn serve(library: &Library, setup: &Setup, worker: Pid, mut input: File, mut output: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    if getppid() != Some(worker) {
        return Err(io::Error::other("its parent is gone"));
    }
    native::divert(libc::STDIN_FILENO)?;
    confine::limit_memory(setup.memory_limit.saturating_add(STACK as u64))?;
    let system_calls = confine::restrict_system_calls();

    let call: Call = receive(&mut input)?;
    // Whatever the program makes of this process, it cannot read the next call.
    drop(input);
    let unconfined = confine::read_only(&call.readable).and(system_calls).err().map(|error| error.to_string());
    let answer = if unconfined.is_some() && setup.require_confinement {
        answer(Outcome::Refused, String::new())
    } else {
        evaluate(library, &call)
    };
    output.write_all(&frame(&Answer { unconfined, ..answer }))
}

pub(super) fn evaluate(library: &Library, call: &Call) -> Answer {
    if let Some(folder) = &call.work_dir
        && let Err(error) = env::set_current_dir(folder)
    {
        return answer(Outcome::Failed, format!("cannot enter {folder}: {error}"));
    }
    let reply = library.exec_program(&call.arguments);
    // Errors of compilation come as text, and those of evaluation in the message.
    let result = match reply.strip_prefix(b"ERROR:") {
        Some(error) => Err(String::from_utf8_lossy(error).into_owned()),
        None => ExecProgramResult::decode(reply).map_err(|error| format!("KCL's answer cannot be read: {error}")),
    };
    match result {
        Ok(ExecProgramResult { yaml, log, error }) if error.is_empty() => {
            if yaml.len() + log.len() > MAX_OUTPUT {
                return answer(Outcome::TooLarge, String::new());
            }
            Answer { log, ..answer(Outcome::Succeeded, yaml) }
        }
        Ok(ExecProgramResult { mut error, .. }) | Err(mut error) => {
            error.truncate(error.floor_char_boundary(MAX_OUTPUT));
            answer(Outcome::Failed, error)
        }
    }
}

fn answer(outcome: Outcome, text: String) -> Answer {
    Answer { outcome: outcome.into(), text, ..Answer::default() }
}
