//! What a subscription says about itself: one status, chosen among its faults, and its counters.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::watch;

/// Why a subscription is or is not delivering. Of several that hold, the first is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It has ended.
    Stopped,
    /// The broker does not answer, refuses us, or lacks the topic.
    BrokerUnavailable,
    /// It has not yet subscribed.
    Starting,
    /// The buffer of a core NATS subscription was full, and messages were lost.
    Overflowing,
    /// The function does not answer.
    FunctionUnavailable,
    /// A message has had its attempts, and the dead-letter topic does not take it.
    DeadLetterFailing,
    /// A message has had its attempts, and there is no dead-letter topic.
    HandlerFailing,
    /// It is subscribed, and nothing is wrong.
    Active,
}

impl Reason {
    /// For a condition's `reason`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stopped => "Stopped",
            Self::BrokerUnavailable => "BrokerUnavailable",
            Self::Starting => "Starting",
            Self::Overflowing => "Overflowing",
            Self::FunctionUnavailable => "FunctionUnavailable",
            Self::DeadLetterFailing => "DeadLetterFailing",
            Self::HandlerFailing => "HandlerFailing",
            Self::Active => "Active",
        }
    }

    /// Whether the broker knows of the subscription, so that its guarantee holds for what is published now.
    pub fn is_subscribed(self) -> bool {
        self > Self::Starting
    }
}

/// How a subscription is doing, fit for a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// In a word.
    pub reason: Reason,
    /// In a sentence, which stays the same while its cause does. It holds no credential and nothing of a message.
    pub message: String,
}

/// Totals since a subscription started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Messages that the function took.
    pub delivered: u64,
    /// Calls in which the handler failed.
    pub failed: u64,
    /// Calls that met an outage.
    pub unavailable: u64,
    /// Messages that the dead-letter topic took.
    pub dead_lettered: u64,
    /// Messages that a core NATS subscription lost: to a full buffer, or in the buffer when it stopped.
    pub dropped: u64,
}

/// Everything that is now true of a subscription, of which the gravest is published.
#[derive(Debug)]
pub(crate) struct Board {
    group: String,
    notes: Mutex<Notes>,
    published: watch::Sender<Status>,
}

#[derive(Debug)]
struct Notes {
    /// How it stands with the broker.
    link: Status,
    /// Each fault's text, which is that of the first to raise it, and how many hold it.
    faults: BTreeMap<Reason, (String, usize)>,
}

/// A fault, which lasts until this is dropped.
#[derive(Debug)]
pub(crate) struct Fault<'a> {
    board: &'a Board,
    reason: Reason,
}

/// Reports the end of a subscription when dropped.
#[derive(Debug)]
pub(crate) struct StopOnDrop<'a>(&'a Board);

impl Board {
    pub(crate) fn new(group: String) -> Self {
        let link = Status { reason: Reason::Starting, message: "connecting to the broker".to_owned() };
        let published = watch::Sender::new(link.clone());
        Self { group, notes: Mutex::new(Notes { link, faults: BTreeMap::new() }), published }
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Status> {
        self.published.subscribe()
    }

    pub(crate) fn subscribed(&self, message: String) {
        self.change(|notes| notes.link = Status { reason: Reason::Active, message });
    }

    pub(crate) fn broker_failed(&self, message: String) {
        self.change(|notes| notes.link = Status { reason: Reason::BrokerUnavailable, message });
    }

    pub(crate) fn stop_on_drop(&self) -> StopOnDrop<'_> {
        StopOnDrop(self)
    }

    pub(crate) fn raise(&self, reason: Reason, message: String) -> Fault<'_> {
        self.change(|notes| notes.faults.entry(reason).or_insert((message, 0)).1 += 1);
        Fault { board: self, reason }
    }

    fn change(&self, edit: impl FnOnce(&mut Notes)) {
        let mut notes = self.notes.lock();
        edit(&mut notes);
        let status = match notes.faults.first_key_value() {
            Some((&reason, (message, _))) if reason < notes.link.reason => Status { reason, message: message.clone() },
            _ => notes.link.clone(),
        };
        if *self.published.borrow() != status {
            tracing::info!(group = self.group, reason = status.reason.as_str(), "{}", status.message);
            self.published.send_replace(status);
        }
    }
}

impl Drop for Fault<'_> {
    fn drop(&mut self) {
        self.board.change(|notes| {
            notes.faults.retain(|&reason, (_, holders)| {
                *holders -= usize::from(reason == self.reason);
                *holders > 0
            });
        });
    }
}

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        let message = "the subscription has stopped".to_owned();
        self.0.change(|notes| notes.link = Status { reason: Reason::Stopped, message });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_keeps_its_first_text_until_its_last_holder_lets_go() {
        let board = Board::new("group".to_owned());
        let mut status = board.watch();
        board.subscribed("fine".to_owned());
        let first = board.raise(Reason::FunctionUnavailable, "first".to_owned());
        assert_eq!(status.borrow_and_update().message, "first");

        let second = board.raise(Reason::FunctionUnavailable, "second".to_owned());
        let lesser = board.raise(Reason::HandlerFailing, "lesser".to_owned());
        drop(first);
        assert!(!status.has_changed().unwrap());
        drop(second);
        assert_eq!(status.borrow().message, "lesser");
        board.broker_failed("graver".to_owned());
        assert_eq!(status.borrow().message, "graver");
        drop(lesser);
        board.subscribed("fine".to_owned());
        assert_eq!(status.borrow().reason, Reason::Active);
    }
}
