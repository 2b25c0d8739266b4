//! When names are looked up again, on a paused clock.

use std::{sync::Arc, time::Duration};

use flatplane_oci::{Client, Identity, Policy, Result, Trouble, Watched};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::client;

const MINUTE: Duration = Duration::from_secs(60);

/// Something to look up: its answer, how long that takes, and how often it was asked.
#[derive(Clone)]
struct Source(Arc<Mutex<(Result<String>, Duration, usize)>>);

impl Source {
    fn new() -> Self {
        Self(Arc::new(Mutex::new((Ok("old".to_owned()), Duration::from_millis(10), 0))))
    }

    fn set(&self, answer: Result<&str, Trouble>, delay: Duration) {
        let mut state = self.0.lock();
        *state = (answer.map(str::to_owned).map_err(Into::into), delay, state.2);
    }

    fn asked(&self) -> usize {
        self.0.lock().2
    }

    async fn watch(&self, client: &Client, name: &str) -> Result<Watched<String>> {
        let source = self.clone();
        let look_up = move || {
            source.0.lock().2 += 1;
            let (answer, delay, _) = source.0.lock().clone();
            async move {
                sleep(delay).await;
                answer
            }
        };
        client.pointers().watch(name, &Identity::default(), look_up).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_is_rechecked_once_for_all_and_only_while_watched() {
    let ((client, _folder), source) = (client(Policy::default()), Source::new());
    let watched: Vec<_> = join_all((0..100).map(|_| source.watch(&client, "a"))).await.into_iter().flatten().collect();
    assert!(watched[0].moved.ptr_eq(&watched[99].moved));
    sleep(MINUTE * 10).await;
    assert_eq!(source.asked(), 1);

    let all_moved = || join_all(watched.iter().map(|watched| watched.moved.clone()));
    assert!(timeout(MINUTE * 5 / 2, all_moved()).await.is_err());
    assert_eq!(source.asked(), 4);
    source.set(Err(Trouble::Unreachable("down".into())), Duration::ZERO);
    assert!(timeout(MINUTE * 2, all_moved()).await.is_err());
    source.set(Ok("new"), Duration::ZERO);
    timeout(MINUTE, all_moved()).await.unwrap();

    let new = source.watch(&client, "a").await.unwrap();
    assert_eq!(new.value, "new");
    source.set(Err(Trouble::Refused("gone".into())), Duration::ZERO);
    timeout(MINUTE * 2, new.moved).await.unwrap();
    assert_eq!(source.watch(&client, "a").await.unwrap_err().to_string(), "gone");

    source.set(Ok("back"), Duration::ZERO);
    assert!(source.watch(&client, "a").await.is_err());
    sleep(Duration::from_secs(5)).await;
    assert_eq!(source.watch(&client, "a").await.unwrap().value, "back");
}

#[tokio::test(start_paused = true)]
async fn a_source_that_hangs_costs_one_short_wait() {
    let ((first, folder), source) = (client(Policy::default()), Source::new());
    for name in ["a", "b"] {
        source.watch(&first, name).await.unwrap();
    }
    source.set(Ok("late"), MINUTE * 10);
    let (restarted, started) = (Client::new(Policy::default(), folder.path()), Instant::now());
    for name in ["a", "b", "a", "b"] {
        assert_eq!(source.watch(&restarted, name).await.unwrap().value, "old");
    }
    assert_eq!(started.elapsed().as_secs(), 5);
    source.watch(&restarted, "a").await.unwrap().moved.await;
    assert_eq!(source.asked(), 4);
    assert_eq!(source.watch(&restarted, "a").await.unwrap().value, "late");
}

#[tokio::test(start_paused = true)]
async fn a_look_up_outlives_the_caller_that_began_it() {
    let ((client, _folder), source) = (client(Policy::default()), Source::new());
    source.set(Ok("slow"), MINUTE);
    assert!(timeout(MINUTE / 2, source.watch(&client, "a")).await.is_err());
    assert_eq!(source.watch(&client, "a").await.unwrap().value, "slow");
    assert_eq!(source.asked(), 1);
}
