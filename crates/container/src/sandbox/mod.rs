//! The two hidden commands that put a program into namespaces. Each must be called before any thread starts.
//!
//! [`outer`] makes the user, network and PID namespaces and then stays, to carry the program's traffic. Its child is
//! process 1 there: [`inner`] makes the root, gives up every capability, and becomes the program. No code of ours is
//! then left inside, and when the program ends the kernel kills all that it started.

mod gateway;
mod link;
mod packet;
mod root;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::Ipv4Addr,
    os::{
        fd::AsFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitCode, Stdio},
};

use rustix::{
    process::{self, Pid, Signal},
    thread::{self, CapabilitySet, CapabilitySets, UnshareFlags},
};
use tokio::{
    io::{AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    signal::unix::{SignalKind, signal},
};

use self::gateway::Gateway;
use crate::{launch::Launch, namespaces::stage, runtime::Published};

/// As Docker ends when it is not the program that failed.
const FAILED: u8 = 125;

/// `internal sandbox`.
pub fn outer() -> ExitCode {
    finish(enter())
}

/// `internal sandbox-init`.
pub fn inner() -> ExitCode {
    finish(become_program())
}

fn finish(result: io::Result<u8>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("{error}");
        FAILED
    }))
}

/// For `map_err`: "cannot ACTION: CAUSE".
fn cannot<E: Into<io::Error>>(action: impl std::fmt::Display) -> impl FnOnce(E) -> io::Error {
    move |cause| io::Error::other(format!("cannot {action}: {}", cause.into()))
}

fn read_launch() -> io::Result<(Launch, Vec<u8>)> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let launch = serde_json::from_slice(&bytes).map_err(|_| io::Error::other("only flatplane itself calls this"))?;
    Ok((launch, bytes))
}

#[allow(deprecated, reason = "only unsharing the table of file descriptors is unsafe, and no caller does")]
fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    thread::unshare(flags)
}

/// Invariant: this thread alone is in the program's network. What `block_on` polls makes its sockets there, and what
/// is spawned makes them on the machine's, since the runtime's worker was started before.
fn enter() -> io::Result<u8> {
    let (launch, bytes) = read_launch()?;
    enter_user_namespace(&launch).map_err(cannot("make a user namespace"))?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(async {
        let mut published = Published::new();
        let (accepted, mut arrivals) = tokio::sync::mpsc::channel(16);
        for &port in &launch.ports {
            let (listener, accepted) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, accepted.clone());
            published.insert(port, listener.local_addr()?.port());
            tokio::spawn(async move { while accepted.send((accept(&listener).await.0, port)).await.is_ok() {} });
        }
        tokio::spawn(Gateway::enter_network().map_err(cannot("make a network namespace"))?.run());

        let mut terminate = signal(SignalKind::terminate())?;
        let others = UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
        unshare(others).map_err(cannot("make a PID namespace"))?;
        let mut child = tokio::process::Command::from(stage("sandbox-init")).stdin(Stdio::piped()).spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(&bytes).await?;
        }
        writeln!(File::from(io::stdin().as_fd().try_clone_to_owned()?), "{}", serde_json::to_string(&published)?)?;

        loop {
            tokio::select! {
                status = child.wait() => {
                    let status = status?;
                    let code = status.code().or(status.signal().map(|signal| 128 + signal));
                    return Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(FAILED));
                }
                _ = terminate.recv() => if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                    let _ = process::kill_process(pid, Signal::TERM);
                },
                Some((outside, port)) = arrivals.recv() => if let Ok(socket) = tokio::net::TcpSocket::new_v4() {
                    tokio::spawn(async move { join(outside, socket.connect((Ipv4Addr::LOCALHOST, port).into()).await).await });
                },
            }
        }
    })
}

/// The one user that an ordinary user may map is itself. It takes the number that the program expects.
fn enter_user_namespace(launch: &Launch) -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    unshare(UnshareFlags::NEWUSER).map_err(|error| match error {
        // The system's own words would blame the disk.
        rustix::io::Errno::NOSPC => io::Error::other("the limit user.max_user_namespaces allows no more"),
        error => error.into(),
    })?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{} {user} 1", launch.user))?;
    fs::write("/proc/self/gid_map", format!("{} {group} 1", launch.group))?;
    // Only ambient capabilities reach the next stage when its user is not 0. The overlay keeps those of its maker.
    let held = thread::capabilities(None)?;
    thread::set_capabilities(None, CapabilitySets { inheritable: held.permitted, ..held })?;
    Ok(each(held.permitted).try_for_each(|one| thread::configure_capability_in_ambient_set(one, true))?)
}

/// Also those that are newer than this program.
fn each(set: CapabilitySet) -> impl Iterator<Item = CapabilitySet> {
    (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)).filter(move |one| set.contains(*one))
}

async fn accept(listener: &TcpListener) -> (TcpStream, std::net::SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            // Out of file descriptors, until a connection ends.
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    }
}

/// Carries bytes both ways. A failure on the far side reaches the near one as a reset, not as a clean end.
async fn join(mut near: TcpStream, far: io::Result<TcpStream>) {
    let carry = async {
        let mut far = far?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        copy_bidirectional(&mut near, &mut far).await
    };
    if carry.await.is_err() {
        let _ = rustix::net::sockopt::set_socket_linger(&near, Some(std::time::Duration::ZERO));
    }
}

fn become_program() -> io::Result<u8> {
    // Until here, the watchdog of our process group stands for this. The program must not be able to signal that group.
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    process::setsid()?;
    let (launch, _) = read_launch()?;
    close_fds::set_fds_cloexec(3, &[]);
    rustix::system::sethostname(launch.hostname.as_bytes()).map_err(cannot("set the host name"))?;
    root::enter(&launch)?;
    drop_capabilities().map_err(cannot("give up capabilities"))?;

    let Some((program, args)) = launch.argv.split_first() else { return Ok(0) };
    let error = Command::new(program).args(args).env_clear().envs(&launch.env).stdin(Stdio::null()).exec();
    Err(cannot(format!("run {program}"))(error))
}

fn drop_capabilities() -> io::Result<()> {
    each(thread::capabilities(None)?.permitted).try_for_each(thread::remove_capability_from_bounding_set)?;
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(thread::set_no_new_privs(true)?)
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_packet(bytes: &[u8]) {
    if let Some(packet) = packet::Packet::read(bytes) {
        assert_eq!(packet::Packet::read(&packet.write()).map(|it| (it.from, it.to)), Some((packet.from, packet.to)));
    }
}
