//! Functions that hang, crash, or answer with what no function should.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::body::Bytes;
use flatplane_test_support::python::PythonFunction;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::Bystander;
use crate::{endpoints::caller, harness::*};

/// A gRPC server that answers each call of a function with the same bytes.
struct Parrot {
    address: String,
    answer: Arc<Mutex<Bytes>>,
    _task: AbortOnDropHandle<()>,
}

impl Parrot {
    fn start() -> Self {
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, answer) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Bytes>>::default());
        let said = answer.clone();
        let handle = move |request: Request<Incoming>| {
            let is_call = request.uri().path().ends_with("RunFunction");
            let body = Full::new(if is_call { said.lock().unwrap().clone() } else { framed(&[]) });
            let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), HeaderValue::from(0))]);
            async move {
                drop(request.into_body().collect().await);
                let body = body.with_trailers(async { Some(Ok::<_, Infallible>(trailers)) });
                Response::builder().header("content-type", "application/grpc").body(body)
            }
        };
        let serve = async move {
            loop {
                let stream = TokioIo::new(listener.accept().await.unwrap().0);
                tokio::spawn(
                    http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service_fn(handle.clone())),
                );
            }
        };
        Self { address, answer, _task: spawn(serve) }
    }
}

fn framed(message: &[u8]) -> Bytes {
    [&[0][..], &u32::try_from(message.len()).unwrap().to_be_bytes(), message].concat().into()
}

#[test]
fn a_function_that_answers_with_garbage_nothing_or_too_much_deletes_nothing_and_fills_no_memory() {
    let (plane, parrot) = (Plane::start("parroted"), Parrot::start());
    // The bystander is edited more often than the circuit breaker would let pass.
    let (engine, world) = (plane.engine(&["--circuit-breaker-burst=1000"]), World::on(&plane, "parroted"));
    let bystander = Bystander::new(&world);
    let (function, app) = caller(&world, "parrot", insecure_endpoint(world.plane.python.address()), MIRROR);
    world.patch(&app, json!({"spec": {"children": {"db": config_map("db", json!({}))}}}));
    let db = world.exists(&world.map("db"));

    let (empty_results, peak) = ([3 << 3 | 2, 0].repeat(2_500_000), engine.process.memory("VmHWM"));
    for (index, (answer, complaint)) in [
        (framed(b"\xff\xff\xff garbage"), "it is not a RunFunctionResponse"),
        (Bytes::from("<html>Bad Gateway</html>"), "protocol error"),
        (framed(&[]), "it is empty"),
        (Bytes::new(), "Missing response message"),
        (framed(&[1; 100]).slice(..50), "Unexpected EOF"),
        (framed(&vec![0; 100_000_000]), "the limit is: 67108864 bytes"),
        (framed(&empty_results), "more than 2000000 values"),
    ]
    .into_iter()
    .enumerate()
    {
        *parrot.answer.lock().unwrap() = answer;
        world.patch(&function, json!({"metadata": {"annotations": insecure_endpoint(&parrot.address)}}));
        world.unsynced(&world.patch(&app, json!({"spec": {"edit": index}})).id(), complaint);
        bystander.is_served();
        world.assert_alive(&db);
    }
    assert!(engine.process.memory("VmHWM") < peak + 64.0);
    world.patch(&function, json!({"metadata": {"annotations": insecure_endpoint(world.plane.python.address())}}));
    world.ready(&app);
    world.assert_alive(&db);
}

/// More composites hang than may be reconciled at once, and for longer than the test would wait.
#[test]
fn a_function_that_hangs_and_then_crashes_holds_up_nobody_else_and_deletes_nothing() {
    let plane = Plane::start("hanging");
    let engine = plane.engine(&["--pipeline-timeout=1h", "--max-concurrent-reconciles=10"]);
    let (world, server) = (World::on(&plane, "hanging"), block_on(PythonFunction::start(&["--insecure"])));
    let (bystander, address) = (Bystander::new(&world), server.address().to_owned());
    let script = format!("await asyncio.sleep(3600 if xr['spec'].get('hangs') else 0)\n{MIRROR}");
    let (_, app) = caller(&world, "hanging", insecure_endpoint(&address), &script);
    world.patch(&app, json!({"spec": {"children": {"db": config_map("db", json!({}))}}}));
    let db = world.exists(&world.map("db"));

    world.patch(&app, json!({"spec": {"hangs": true, "children": null}}));
    let spec = json!({"hangs": true, "crossplane": {"compositionRef": {"name": "hanging-hanging"}}});
    (0..30).for_each(|index| drop(world.put(&world.id("App", &format!("app-{index}")), "spec", spec.clone())));
    until(|| engine.metrics().sum("controller_runtime_active_workers", "composite/"), |running| *running > 30.0);
    bystander.is_served();

    drop(server);
    world.unsynced(&app, &format!("the function at {address}"));
    bystander.is_served();
    world.assert_alive(&db);
}
