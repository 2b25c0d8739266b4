//! Turns the signals that ask a process to end into a cancellation.

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The exit status of a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// A token that the first signal cancels. A second Ctrl-C ends the process at once.
pub(crate) fn stop_token() -> anyhow::Result<CancellationToken> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        stop.cancel();
        interrupt.recv().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(token)
}
