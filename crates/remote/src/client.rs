//! Calling a function over one lazily made connection.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use flatplane_function::{Function, Request, Response};
use http::uri::PathAndQuery;
use tonic::{
    Code, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use crate::{Error, Transport, decode, encode, endpoint, failure, wire};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const RETRY_EVERY: std::time::Duration = std::time::Duration::from_millis(100);

/// A function behind a gRPC endpoint. Clones share a connection, which is made on first use and again when lost.
///
/// A call has no deadline of its own. Dropping its future cancels it.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    address: String,
    endpoint: Endpoint,
    /// Made by the first call, as it needs a runtime.
    channel: OnceLock<Channel>,
}

impl Client {
    /// A client for `HOST:PORT` or `dns:///HOST:PORT`. It does not connect yet.
    pub fn new(endpoint: &str, transport: Transport) -> Result<Self, Error> {
        let address = endpoint.to_owned();
        let endpoint = endpoint::configure(endpoint, &transport)?;
        Ok(Self(Arc::new(Shared { address, endpoint, channel: OnceLock::new() })))
    }

    async fn call(&self, method: &'static str, request: wire::Request) -> Result<wire::Response, Status> {
        let channel = self.0.channel.get_or_init(|| self.0.endpoint.connect_lazy()).clone();
        let mut grpc = Grpc::new(channel)
            .max_encoding_message_size(MAX_MESSAGE_BYTES)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let method = PathAndQuery::from_static(method);
        Ok(grpc.unary(tonic::Request::new(request), method, ProstCodec::default()).await?.into_inner())
    }
}

#[async_trait]
impl Function for Client {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        self.interpret(self.call_any_version(encode::request(request)).await)
    }
}

impl Client {
    /// Like [`Function::run`], but waits for a function that is still starting. `waiting` hears of each failed try.
    pub async fn run_when_ready(
        &self,
        request: &Request,
        waiting: impl Fn(String),
    ) -> Result<Response, flatplane_function::Error> {
        let request = encode::request(request);
        loop {
            match self.call_any_version(request.clone()).await {
                // A status with a source comes from the transport, not from the function.
                Err(status) if std::error::Error::source(&status).is_some() => {
                    waiting(failure::explain(&self.0.address, &status))
                }
                answer => return self.interpret(answer),
            }
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }

    async fn call_any_version(&self, request: wire::Request) -> Result<wire::Response, Status> {
        match self.call(V1, request.clone()).await {
            // Not remembered: the function behind an endpoint can be upgraded at any time.
            Err(status) if status.code() == Code::Unimplemented => self.call(V1BETA1, request).await,
            answer => answer,
        }
    }

    fn interpret(&self, answer: Result<wire::Response, Status>) -> Result<Response, flatplane_function::Error> {
        let answer = answer.map_err(|status| flatplane_function::Error(failure::explain(&self.0.address, &status)))?;
        decode::response(answer).map_err(|error| {
            flatplane_function::Error(format!("the function at {} gave an unusable answer: {error}", self.0.address))
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.address).finish()
    }
}
