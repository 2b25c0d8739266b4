//! Calling a function, and calling again where that is in order.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Function, Request, Response};
use http::uri::PathAndQuery;
use tokio::time::{Instant, sleep};
use tonic::{Code, Status, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;

use crate::{Error, Network, Transport, balance::Balancer, decode, encode, endpoint::Target, failure::Failure, wire};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const RETRY_EVERY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

/// A function behind a gRPC endpoint. Clones share a connection to each of its addresses, made on first use and again
/// when lost.
///
/// A call has no deadline of its own. Dropping its future cancels it.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    address: String,
    balancer: Balancer,
}

impl Client {
    /// A client for `HOST:PORT` or `dns:///HOST:PORT`, by way of DNS alone. It does not connect yet.
    pub fn new(endpoint: &str, transport: Transport) -> Result<Self, Error> {
        Self::over(Network::default(), endpoint, &transport)
    }

    /// The same by way of `network`.
    pub fn over(network: Network, endpoint: &str, transport: &Transport) -> Result<Self, Error> {
        let balancer = Balancer::new(Target::new(endpoint, transport)?, network);
        Ok(Self(Arc::new(Shared { address: endpoint.to_owned(), balancer })))
    }

    /// Like [`Function::run`], but waits for a function that is still starting. `waiting` hears of each failed try.
    pub async fn run_when_ready(
        &self,
        request: &Request,
        waiting: impl Fn(String),
    ) -> Result<Response, flatplane_function::Error> {
        let request = encode::request(request);
        loop {
            match self.call(&request).await {
                Err(failure) if !matches!(failure, Failure::Answered(_)) => waiting(failure.explain(&self.0.address)),
                answer => return self.interpret(answer),
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// Like [`Function::run`], but repeats the call for up to `patience` while the function is starting or stopping.
    pub async fn run_patiently(
        &self,
        request: &Request,
        patience: Duration,
    ) -> Result<Response, flatplane_function::Error> {
        let (request, end, mut pause) = (encode::request(request), Instant::now() + patience, RETRY_EVERY);
        loop {
            match self.call(&request).await {
                Err(failure) if failure.may_be_a_move() && Instant::now() < end => sleep(pause).await,
                answer => return self.interpret(answer),
            }
            pause = SLOWEST_RETRY.min(pause * 2);
        }
    }

    /// Goes on to the next address only while none has been given the request.
    async fn call(&self, request: &wire::Request) -> Result<wire::Response, Failure> {
        let mut reasons = Vec::new();
        for backend in self.0.balancer.next().await.map_err(Failure::Unreachable)? {
            let failure = match call_any_version(&backend.channel, request).await {
                Ok(response) => return Ok(response),
                Err(status) => Failure::from(status),
            };
            if failure.may_be_a_move() {
                self.0.balancer.doubt(&backend);
            }
            match failure {
                Failure::Unreachable(reason) => reasons.push(reason),
                other => return Err(other),
            }
        }
        // The same one whichever address came first.
        Err(Failure::Unreachable(reasons.into_iter().min().unwrap_or_default()))
    }

    fn interpret(&self, answer: Result<wire::Response, Failure>) -> Result<Response, flatplane_function::Error> {
        let answer = answer.map_err(|failure| flatplane_function::Error(failure.explain(&self.0.address)))?;
        decode::response(answer).map_err(|error| {
            flatplane_function::Error(format!("the function at {} gave an unusable answer: {error}", self.0.address))
        })
    }
}

#[async_trait]
impl Function for Client {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        self.interpret(self.call(&encode::request(request)).await)
    }
}

async fn call_any_version(channel: &Channel, request: &wire::Request) -> Result<wire::Response, Status> {
    match send(channel, V1, request).await {
        // Not remembered: the function behind an endpoint can be upgraded at any time.
        Err(status) if status.code() == Code::Unimplemented => send(channel, V1BETA1, request).await,
        answer => answer,
    }
}

async fn send(channel: &Channel, method: &'static str, request: &wire::Request) -> Result<wire::Response, Status> {
    let mut grpc = Grpc::new(channel.clone())
        .max_encoding_message_size(MAX_MESSAGE_BYTES)
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let method = PathAndQuery::from_static(method);
    Ok(grpc.unary(tonic::Request::new(request.clone()), method, ProstCodec::default()).await?.into_inner())
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.address).finish()
    }
}
