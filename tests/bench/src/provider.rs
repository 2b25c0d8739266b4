//! A stand-in provider, which makes each new child ready.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

use crate::{
    api::{Api, collection},
    board::Board,
    workload::{self, child_kind},
};

const AT_ONCE: usize = 16;
/// The time between two changes of a busy provider.
const BEAT: Duration = Duration::from_millis(50);

/// The children, and the provider's work, which ends only with an error. A busy one also fills in their spec.
pub(crate) fn start(api: &Api, is_busy: bool) -> (Board, impl Future<Output = Result<()>> + use<>) {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let board = Board::new(api, child_kind(), move |before, child| {
        if before.is_none() && !child.is_ready() {
            drop(sender.send(child.metadata.name.clone()));
        }
    });
    let (api, new) = (api.clone(), stream::poll_fn(move |context| receiver.poll_recv(context)));
    let work = new.map(Ok).try_for_each_concurrent(AT_ONCE, move |name| {
        let api = api.clone();
        async move {
            if is_busy {
                let filled = json!({"spec": {"forProvider": {"zone": "north-1a", "port": 5432}}});
                api.patch(&format!("{}/{name}?fieldManager=provider", collection(&child_kind(), true)), &filled)
                    .await?;
            }
            set_status(&api, &name, json!({"conditions": [workload::ready()], "atProvider": {"id": name}})).await
        }
    });
    (board, work)
}

/// Changes the status of one child after another, for ever.
pub(crate) async fn keep_changing(api: &Api, children: &Board) -> Result<()> {
    let (mut clock, mut beat) = (interval(BEAT), 0);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        clock.tick().await;
        for child in children.chosen(|child| child.is_ready()) {
            beat += 1;
            set_status(api, &child.name, json!({"atProvider": {"beat": beat}})).await?;
            clock.tick().await;
        }
    }
}

pub(crate) async fn set_status(api: &Api, child: &str, status: Value) -> Result<()> {
    let path = format!("{}/{child}/status?fieldManager=provider", collection(&child_kind(), true));
    api.patch(&path, &json!({"status": status})).await.map(drop)
}
