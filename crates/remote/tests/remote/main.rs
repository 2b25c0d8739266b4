//! The client against a real function, written with the official Python SDK.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod connections;
mod messages;
mod tls;

use std::sync::Arc;

use flatplane_function::{Function, Request};
use flatplane_object::object;
use flatplane_remote::{Client, Transport};
use flatplane_test_support::python::PythonFunction;

async fn insecure(flags: &[&str]) -> (PythonFunction, Client) {
    let function = PythonFunction::start(&[&["--insecure"], flags].concat()).await;
    let client = Client::new(function.address(), Transport::Insecure).unwrap();
    (function, client)
}

fn scripted(script: &str) -> Request {
    Request { input: Some(Arc::new(object! {"script": script})), ..Request::default() }
}

/// Makes a call, and returns the text of its failure if it fails.
async fn greet(client: &Client) -> Result<(), String> {
    let response = client.run(&scripted("response.normal(rsp, 'hello')")).await.map_err(|error| error.0)?;
    assert_eq!(response.results[0].message, "hello");
    Ok(())
}
