//! Where core NATS messages wait for the function. The server keeps no copy, so what does not fit is lost, and counted.

use std::sync::Arc;

use async_nats::Message;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{link::Link, subject};
use crate::{
    Reason,
    call::Event,
    courier::{Courier, Letter},
    status::Fault,
};

const CAPACITY: usize = 16 << 20;
/// What a message counts for beyond its size, so that the buffer fills with empty ones too.
const OVERHEAD: usize = 256;

/// The end that is filled. Once it is dropped, the worker delivers what is left and ends.
pub(super) struct Buffer<'a> {
    queue: mpsc::UnboundedSender<Message>,
    shared: Arc<Shared<'a>>,
}

struct Shared<'a> {
    courier: &'a Courier,
    state: Mutex<State<'a>>,
}

#[derive(Default)]
struct State<'a> {
    bytes: usize,
    /// From the first loss until the buffer is empty.
    overflow: Option<Fault<'a>>,
    /// The newest connection, and how many of its client's own losses are counted.
    link: Option<(Link, u64)>,
}

impl<'a> Buffer<'a> {
    pub(super) fn new(courier: &'a Courier) -> (Self, impl Future<Output = ()>) {
        let (queue, waiting) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared { courier, state: Mutex::default() });
        (Self { queue, shared: Arc::clone(&shared) }, work(waiting, shared))
    }

    pub(super) fn connected(&self, link: &Link) {
        self.shared.state.lock().link = Some((link.clone(), 0));
    }

    pub(super) fn push(&self, mut message: Message) {
        // A leading wildcard matches other clients' requests and replies too.
        if subject::is_reserved(&message.subject) {
            return;
        }
        let (courier, mut state) = (self.shared.courier, self.shared.state.lock());
        let mut lost = state.link.as_mut().map_or(0, |(link, counted)| {
            let dropped = link.news.borrow().dropped;
            dropped - std::mem::replace(counted, dropped)
        });
        if state.bytes < CAPACITY {
            state.bytes += weight(&message);
            // The payload is a slice that would keep the client's whole read buffer alive.
            message.payload = message.payload.to_vec().into();
            let _ = self.queue.send(message);
        } else {
            lost += 1;
        }
        if lost > 0 {
            courier.counters.lock().dropped += lost;
            state.overflow.get_or_insert_with(|| {
                let text = "messages were lost to a full buffer; a JetStream stream for the subject would keep them";
                courier.board.raise(Reason::Overflowing, text.to_owned())
            });
        }
    }
}

async fn work(mut waiting: mpsc::UnboundedReceiver<Message>, shared: Arc<Shared<'_>>) {
    let (courier, mut abandoned) = (shared.courier, 0);
    while let Some(message) = waiting.recv().await {
        // Nobody else has these, so they are tried for all of a graceful stop.
        let done = courier.deliver(&Buffered { message: &message, shared: &shared }, &courier.aborted).await;
        abandoned += u64::from(!done);
        let mut state = shared.state.lock();
        state.bytes -= weight(&message);
        if state.bytes == 0 {
            state.overflow = None;
        }
    }
    if abandoned > 0 {
        tracing::warn!(group = courier.group, abandoned, "stopped with core NATS messages undelivered");
        courier.counters.lock().dropped += abandoned;
    }
}

fn weight(message: &Message) -> usize {
    OVERHEAD + message.length
}

struct Buffered<'a, 'b> {
    message: &'a Message,
    shared: &'a Shared<'b>,
}

impl Letter for Buffered<'_, '_> {
    fn event(&self) -> Event {
        let id = format!("{:032x}", fastrand::u128(..));
        Event { id, topic: self.message.subject.to_string(), key: None, body: self.message.payload.clone() }
    }

    async fn bury(&self, topic: &str, headers: Vec<(String, String)>) -> Result<(), String> {
        let link = self.shared.state.lock().link.as_ref().map(|(link, _)| link.clone());
        link.ok_or("there is no connection")?.bury(self.message, topic, headers).await
    }
}
