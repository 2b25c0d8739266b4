//! No child outlives its owner, and each death is explained.

use std::{
    fs,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use flatplane_process::{Child, lock::Lock};
use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};
use tokio::time::{sleep, timeout};

use crate::{as_subprocess, rerun};

const PATIENCE: Duration = Duration::from_secs(60);
/// A program with a child of its own, both deaf to a polite request.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo up; wait";

fn shell(folder: &Path, script: &str, stdin: impl Into<Stdio>) -> Child {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).stdin(stdin);
    Child::spawn("worker", command, &folder.join("worker.log")).unwrap()
}

/// Starts a script whose processes all hold the lock `alive`.
fn tracked(folder: &Path, script: &str) -> Child {
    let alive = fs::File::create(folder.join("alive")).unwrap();
    alive.lock().unwrap();
    shell(folder, &format!("exec 3<&0; {script}"), alive)
}

async fn up(folder: &Path) {
    let said = async {
        while !fs::read_to_string(folder.join("worker.log")).is_ok_and(|log| log.contains("up")) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, said).await.expect("the script did not start");
    assert!(Lock::try_acquire(&folder.join("alive")).unwrap().is_none());
}

async fn all_gone(folder: &Path) {
    timeout(PATIENCE, Lock::acquire(&folder.join("alive"))).await.expect("a process survived").unwrap();
}

#[tokio::test]
async fn a_death_gives_the_name_the_status_and_the_end_of_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = shell(folder.path(), "echo first; seq 5000; echo 'disk full' >&2; exit 7", Stdio::null());
    let message = child.exited().await.to_string();
    assert!(message.starts_with("worker ended (exit status: 7)"), "{message}");
    assert!(message.contains("worker.log") && message.ends_with("5000\n    disk full"), "{message}");
    assert!(!message.contains("first"), "{message}");
    assert_eq!(child.exited().await.to_string(), message);

    let exit = shell(folder.path(), "kill -9 $$", Stdio::null()).exited().await;
    assert_eq!((exit.status.unwrap().signal(), exit.tail.as_str()), (Some(9), ""));
    assert!(fs::read_to_string(folder.path().join("worker.previous.log")).unwrap().starts_with("first"));
}

#[test]
fn a_missing_program_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = Child::spawn("worker", Command::new(folder.path().join("absent")), &folder.path().join("worker.log"));
    let message = error.unwrap_err().to_string();
    assert!(message.contains("cannot start worker") && message.contains("absent"), "{message}");
}

#[tokio::test]
async fn a_child_outlives_the_thread_that_started_it_and_is_asked_to_stop() {
    let folder = tempfile::tempdir().unwrap();
    let script = "trap 'echo goodbye; exit' TERM; sleep 600 & echo up; wait";
    let child = thread::scope(|scope| scope.spawn(|| tracked(folder.path(), script)).join().unwrap());
    up(folder.path()).await;
    // A terminal sends Ctrl-C to our process group.
    assert_ne!(getpgid(Pid::from_raw(child.id().try_into().unwrap())).unwrap(), getpgrp());
    child.stop(PATIENCE).await;
    assert_eq!(fs::read_to_string(folder.path().join("worker.log")).unwrap(), "up\ngoodbye\n");
    all_gone(folder.path()).await;
}

#[tokio::test]
async fn a_child_that_will_not_stop_is_killed_with_its_descendants() {
    let folder = tempfile::tempdir().unwrap();
    let child = tracked(folder.path(), STUBBORN);
    up(folder.path()).await;
    child.stop(Duration::from_millis(10)).await;
    all_gone(folder.path()).await;
}

#[tokio::test]
async fn children_end_when_their_owner_is_killed() {
    if let Some(folder) = as_subprocess() {
        tracked(&folder, STUBBORN).exited().await;
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut owner = rerun(folder.path()).process_group(0).stdout(Stdio::null()).spawn().unwrap();
    up(folder.path()).await;
    kill_process(Pid::from_child(&owner), Signal::KILL).unwrap();
    assert_eq!(owner.wait().unwrap().signal(), Some(9));
    all_gone(folder.path()).await;
}
