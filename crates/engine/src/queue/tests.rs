use tokio::time::timeout;

use super::{
    Lane::{Bulk, Fresh},
    *,
};
use crate::{Breaker, metrics::CircuitCounters, store::Entry};

const MINUTE: Duration = Duration::from_secs(60);

fn owner(name: &str) -> Id {
    Kind::new("test/v1", "Owner").named(name)
}

async fn next(queue: &Queue) -> Id {
    tokio::select! {
        owner = queue.next(Fresh) => owner,
        owner = queue.next(Bulk) => owner,
    }
}

#[tokio::test(start_paused = true)]
async fn a_fresh_change_takes_its_owner_out_of_the_bulk() {
    let queue = Arc::new(Queue::default());
    for (name, lane) in [("a", Bulk), ("b", Bulk), ("c", Bulk), ("b", Fresh), ("b", Bulk)] {
        queue.wake(&owner(name), Cause::Other, lane);
    }
    assert_eq!(queue.load(), [3, 0]);
    assert_eq!([queue.next(Fresh).await, queue.next(Bulk).await, queue.next(Bulk).await], ["b", "a", "c"].map(owner));
    assert!(timeout(MINUTE, next(&queue)).await.is_err(), "each has run once");
}

#[tokio::test(start_paused = true)]
async fn wakes_merge_and_wait_for_the_run_to_end() {
    let queue = Arc::new(Queue::default());
    for name in ["a", "b", "a"] {
        queue.wake(&owner(name), Cause::Other, Fresh);
    }
    assert_eq!([next(&queue).await, next(&queue).await], [owner("a"), owner("b")]);
    let cause = Cause::Changed(owner("child"), 7);
    queue.wake(&owner("a"), cause.clone(), Fresh);
    assert!(timeout(MINUTE, next(&queue)).await.is_err(), "it is still running");
    queue
        .finish(&owner("a"), |causes, _| ((causes == Causes::from([(cause, Fresh)])).then_some(Duration::ZERO), Fresh));
    assert_eq!(next(&queue).await, owner("a"));
}

#[tokio::test(start_paused = true)]
async fn a_wake_that_merges_with_an_echo_is_told_from_it() {
    let (queue, a) = (Arc::new(Queue::default()), owner("a"));
    queue.wake(&a, Cause::Other, Fresh);
    for is_woken in [false, true, false] {
        next(&queue).await;
        queue.wake(&a, Cause::Changed(owner("written"), 1), Fresh);
        queue.finish(&a, |_, _| (Some(Duration::ZERO), Fresh));
        queue.wake(&a, if is_woken { Cause::Changed(owner("child"), 2) } else { Cause::Gone(owner("deleted")) }, Fresh);
        assert_eq!(queue.take_woken(&a).while_due, is_woken);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_wakes_unless_something_else_does_first() {
    let queue = Arc::new(Queue::default());
    queue.wake(&owner("a"), Cause::Other, Fresh);
    queue.finish(&next(&queue).await, |_, _| (Some(MINUTE), Fresh));
    let start = Instant::now();
    queue.finish(&next(&queue).await, |_, _| (Some(MINUTE), Fresh));
    assert_eq!(start.elapsed(), MINUTE);

    queue.wake(&owner("a"), Cause::Other, Fresh);
    queue.finish(&next(&queue).await, |_, _| (None, Fresh));
    assert_eq!(start.elapsed(), MINUTE);
    assert!(timeout(10 * MINUTE, next(&queue)).await.is_err(), "the deadline was cancelled");
}

fn edit(name: &str) -> Cause {
    let forms = [1, 2].map(|count| {
        let object = serde_json::json!({"metadata": {"name": name}, "status": {"count": count}});
        Entry::new(object.to_string().as_bytes()).unwrap()
    });
    Cause::Edited(Edit { id: owner(name), version: 2, forms })
}

/// Wakes `a` and returns the seconds until it runs.
async fn delay(queue: &Arc<Queue>, cause: Cause) -> u64 {
    let start = Instant::now();
    queue.wake(&owner("a"), cause, Fresh);
    queue.finish(&next(queue).await, |_, _| (None, Fresh));
    start.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn an_open_circuit_delays_only_what_keeps_changing_and_closes_by_itself() {
    let breaker = Breaker { burst: 100.0, refill_rate: 1.0, cooldown: 5 * MINUTE };
    let queue = Arc::new(Queue::new(Circuits::new(Some((breaker, CircuitCounters::default())))));
    let complaint = || queue.circuits(|circuits| circuits.culprit(&owner("a"))).map(|edit| edit.complaint());
    for child in 0..800 {
        assert_eq!(delay(&queue, edit(&format!("child-{}", child % 200))).await, 0);
    }
    let start = Instant::now();
    for _ in 0..54 {
        assert_eq!(delay(&queue, edit("noisy")).await, 0);
    }
    assert_eq!(complaint(), None);
    assert_eq!(delay(&queue, edit("child-0")).await, 0);
    assert_eq!(
        complaint().unwrap(),
        "Too many watch events from Owner/noisy. Allowing events periodically. Something keeps changing status.count."
    );

    assert_eq!(delay(&queue, edit("noisy")).await, 30);
    assert_eq!(delay(&queue, edit("quiet")).await, 0);
    assert_eq!(delay(&queue, Cause::Other).await, 0);

    queue.finish(&next(&queue).await, |_, _| (None, Fresh));
    assert_eq!((start.elapsed(), complaint()), (5 * MINUTE, None));
    assert!(timeout(10 * MINUTE, next(&queue)).await.is_err(), "it is at rest");
}
