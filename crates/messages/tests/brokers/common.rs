//! What holds on every kind of broker, and on the two that store messages.

use std::time::Duration;

use flatplane_messages::{Counters, Reason, Route};

use crate::{
    function::{ATTEMPTS, BREAK, DEADLINE, Function, reports, until},
    world::{Server, World},
};

macro_rules! on {
    ($test:ident: $($world:ident),+) => {
        mod $test {
            $(#[tokio::test]
            async fn $world() {
                super::$test(super::World::$world().await).await;
            })+
        }
    };
}

on!(the_request_is_that_of_kubeless: kafka, jetstream, core);
async fn the_request_is_that_of_kubeless(world: World) {
    let function = Function::up();
    world.publish(&["from before the subscription"]).await;
    let _handle = world.subscribe(function.route()).await;
    world.publish(&[r#"{"a": 1}"#, "", "[1]"]).await;
    assert_eq!(function.took("[1]").await, [r#"{"a": 1}"#, "", "[1]"]);

    let calls = function.calls();
    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    let source = if matches!(world.server, Server::Kafka(..)) { "kafka" } else { "nats" };
    for (call, kind) in calls.iter().zip([json, form, form]) {
        assert_eq!([&call.headers["content-type"], &call.headers["event-type"]], [kind, kind]);
        assert_eq!(call.headers["event-namespace"], format!("{source}triggers.kubeless.io"));
        assert_eq!(call.headers["event-topic"], world.topic);
        assert!(call.headers["event-time"].to_str().unwrap().ends_with(" +0000 UTC"));
    }
    assert_ne!(calls[0].headers["event-id"], calls[1].headers["event-id"]);
}

on!(an_outage_loses_nothing_and_makes_no_dead_letter: kafka, jetstream, core);
async fn an_outage_loses_nothing_and_makes_no_dead_letter(world: World) {
    let mut function = Function::down();
    let mut route = world.burying(function.route());
    route.retry.attempts = 1;
    let handle = world.subscribe(route).await;
    world.publish(&["1", "2", "3"]).await;
    reports(&handle, Reason::FunctionUnavailable, "cannot be reached").await;
    let mut status = handle.status();
    status.mark_unchanged();
    until("ten calls are refused", async || handle.counters().unavailable >= 10).await;

    let mut answers = [502, 503].into_iter();
    function.answer(move |_| answers.next().unwrap_or(503));
    function.listen();
    until("it has answered thrice", async || function.calls().len() >= 3).await;
    assert!(!status.has_changed().unwrap(), "{:?}", *status.borrow());

    let mut answers = [BREAK].into_iter();
    function.answer(move |_| answers.next().unwrap_or(204));
    assert_eq!(function.took("3").await, ["1", "2", "3"]);
    reports(&handle, Reason::Active, "").await;
    let counters = handle.stop(DEADLINE).await;
    assert_eq!(Counters { unavailable: 0, ..counters }, Counters { delivered: 3, ..Counters::default() });
}

on!(a_poison_message_becomes_a_dead_letter: kafka, jetstream, core);
async fn a_poison_message_becomes_a_dead_letter(world: World) {
    let function = Function::up();
    function.answer(|body| if body == "poison" { 500 } else { 200 });
    let handle = world.subscribe(world.burying(function.route())).await;
    world.publish(&["before", "poison", "after"]).await;
    assert_eq!(function.took("after").await, ["before", "after"]);

    let (body, headers) = world.dead_letter().await;
    assert_eq!(body, "poison");
    assert_eq!(headers["flatplane-dead-letter-reason"], "the function answered 500 Internal Server Error");
    assert_eq!(headers["flatplane-dead-letter-attempts"], "3");
    assert_eq!(headers["flatplane-dead-letter-topic"], world.topic);
    assert_eq!(headers["flatplane-dead-letter-group"], format!("shop_on-order_bill_{}", world.topic));
    for call in function.calls().iter().filter(|call| call.body == "poison") {
        assert_eq!(call.headers["event-id"], headers["flatplane-dead-letter-event-id"]);
    }
    let expected = Counters { delivered: 2, failed: ATTEMPTS.into(), dead_lettered: 1, ..Counters::default() };
    assert_eq!(handle.stop(DEADLINE).await, expected);
}

on!(with_no_dead_letter_topic_a_message_waits_for_a_new_route: kafka, jetstream, core);
async fn with_no_dead_letter_topic_a_message_waits_for_a_new_route(world: World) {
    let (broken, mended) = (Function::up(), Function::up());
    // Were the redirect followed, the call would never end with this status.
    broken.answer(|_| 307);
    let handle = world.subscribe(broken.route()).await;
    world.publish(&["1", "2"]).await;
    reports(&handle, Reason::HandlerFailing, "307").await;
    until("it is well past its attempts", async || handle.counters().failed > 3 * u64::from(ATTEMPTS)).await;
    assert!(broken.calls().iter().all(|call| call.body == "1"));

    handle.reroute(mended.route()).unwrap();
    assert_eq!(mended.took("2").await, ["1", "2"]);
    reports(&handle, Reason::Active, "").await;
}

on!(a_message_that_breaks_or_stalls_every_call_is_poison: jetstream);
async fn a_message_that_breaks_or_stalls_every_call_is_poison(world: World) {
    let function = Function::up();
    function.answer(|_| BREAK);
    let mut route = Route { timeout: Duration::from_millis(1), ..function.route() };
    route.retry.attempts = 1;
    let handle = world.subscribe(route.clone()).await;
    world.publish(&["deadly"]).await;
    reports(&handle, Reason::HandlerFailing, "broke off the call").await;

    function.held.send_replace(true);
    let calls = function.calls().len();
    until("a call is held", async || function.calls().len() > calls).await;
    handle.reroute(world.burying(route)).unwrap();
    until("it is a dead letter", async || handle.counters().dead_lettered == 1).await;
    assert_eq!(world.dead_letter().await.1["flatplane-dead-letter-reason"], "the function did not answer in time");
}

on!(a_new_group_keeps_its_place_before_its_first_message: kafka, jetstream);
async fn a_new_group_keeps_its_place_before_its_first_message(world: World) {
    let function = Function::up();
    world.publish(&["old"]).await;
    world.subscribe(function.route()).await.stop(DEADLINE).await;
    world.publish(&["while nobody ran"]).await;
    let _handle = world.start(function.route());
    assert_eq!(function.took("while nobody ran").await, ["while nobody ran"]);
}

on!(a_graceful_stop_finishes_its_call_and_repeats_nothing: kafka, jetstream);
async fn a_graceful_stop_finishes_its_call_and_repeats_nothing(world: World) {
    let function = Function::up();
    function.held.send_replace(true);
    let handle = world.subscribe(function.route()).await;
    world.publish(&["1", "2"]).await;
    function.took("1").await;
    let status = handle.status();
    let (counters, _) = tokio::join!(biased; handle.stop(DEADLINE), async { function.held.send_replace(false) });
    assert_eq!((counters.delivered, status.borrow().reason), (1, Reason::Stopped));

    let _handle = world.start(function.route());
    assert_eq!(function.took("2").await, ["1", "2"]);
}

on!(a_call_that_is_broken_off_comes_again: kafka, jetstream);
async fn a_call_that_is_broken_off_comes_again(world: World) {
    let (first, second) = (Function::up(), Function::up());
    first.held.send_replace(true);
    let handle = world.subscribe(first.route()).await;
    world.publish(&["1", "2"]).await;
    first.took("1").await;
    drop(handle);

    let _handle = world.start(second.route());
    assert_eq!(second.took("2").await, ["1", "2"]);
    assert_eq!(first.calls()[0].headers["event-id"], second.calls()[0].headers["event-id"]);
}

on!(a_subscriber_that_dies_without_a_word_loses_nothing: kafka, jetstream);
async fn a_subscriber_that_dies_without_a_word_loses_nothing(world: World) {
    let (first, second) = (Function::up(), Function::up());
    first.held.send_replace(true);
    let process = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let handle = {
        let _inside = process.enter();
        world.start(first.route())
    };
    reports(&handle, Reason::Active, "").await;
    world.publish(&["1", "2"]).await;
    first.took("1").await;
    process.shutdown_background();

    let _handle = world.start(second.route());
    assert_eq!(second.took("2").await, ["1", "2"]);
}
