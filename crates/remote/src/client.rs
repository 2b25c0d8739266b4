//! Calling a function, and calling again where that is in order.

use std::{fmt, marker::PhantomData, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Function, Request, Response};
use http::uri::PathAndQuery;
use prost::{Message, bytes::Bytes};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tonic::{Code, Status, client::Grpc};

use crate::{
    Error, Network, Transport,
    balance::{Backend, Balancer},
    codec::Undecoded,
    decode, encode,
    endpoint::Target,
    failure::Failure,
    relay::Unanswered,
    transport::Token,
    wire,
};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";
const HEALTH: &str = "/grpc.health.v1.Health/Check";
/// Of that protocol's `ServingStatus`.
const NOT_SERVING: i32 = 2;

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
    token: Option<Token>,
}

impl Client {
    /// A client for `HOST:PORT` or `dns:///HOST:PORT`, by way of DNS alone. It does not connect yet.
    pub fn new(endpoint: &str, transport: Transport) -> Result<Self, Error> {
        Self::over(Network::default(), endpoint, &transport)
    }

    /// The same by way of `network`.
    pub fn over(network: Network, endpoint: &str, transport: &Transport) -> Result<Self, Error> {
        let mut target = Target::new(endpoint, transport)?;
        target.pings = !network.allows_breakpoints;
        let balancer = Balancer::new(target, network);
        let token = match transport {
            Transport::Tls(tls) => tls.token.as_deref().map(Token::new).transpose()?,
            Transport::Insecure => None,
        };
        Ok(Self(Arc::new(Shared { address: endpoint.to_owned(), balancer, token })))
    }

    /// A client in plain text for a function under a debugger, which answers no ping while it is at a breakpoint.
    pub fn debugged(endpoint: &str) -> Result<Self, Error> {
        Self::over(Network::default().allowing_breakpoints(true), endpoint, &Transport::Insecure)
    }

    /// Like [`Function::run`], but also returns the answer in protobuf, to be passed on.
    pub async fn relay(&self, request: &Request) -> Result<(Response, Vec<u8>), Unanswered> {
        let request = encode::request(request);
        match self.call(&request, None).await {
            Err(failure) if failure.may_be_a_move() => Err(Unanswered::Away(self.explain(&failure))),
            answer => {
                let encoded = answer.as_ref().map(|bytes| bytes.to_vec()).unwrap_or_default();
                self.interpret(&request, answer)
                    .map(|response| (response, encoded))
                    .map_err(|error| Unanswered::Failed(error.0))
            }
        }
    }

    /// Like [`Function::run`], but waits for a function that is still starting. `waiting` hears of each failed try.
    pub async fn run_when_ready(
        &self,
        request: &Request,
        waiting: impl Fn(String),
    ) -> Result<Response, flatplane_function::Error> {
        let request = encode::request(request);
        loop {
            match self.call(&request, None).await {
                Err(failure) if !matches!(failure, Failure::Answered(_)) => waiting(self.explain(&failure)),
                answer => return self.interpret(&request, answer),
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// Like [`Function::run`], but repeats the call for up to `patience` while the function is starting or stopping.
    /// The function is told of the `deadline`, which is the caller's to keep.
    pub async fn run_patiently(
        &self,
        request: &Request,
        patience: Duration,
        deadline: Option<Instant>,
    ) -> Result<Response, flatplane_function::Error> {
        let (request, end, mut pause) = (encode::request(request), Instant::now() + patience, RETRY_EVERY);
        loop {
            match self.call(&request, deadline).await {
                Err(failure) if failure.may_be_a_move() && Instant::now() < end => sleep(pause).await,
                answer => return self.interpret(&request, answer),
            }
            pause = SLOWEST_RETRY.min(pause * 2);
        }
    }

    /// Whether any of its addresses answers within `limit`, and if none does, why. Calls then avoid those that do not.
    ///
    /// It asks for gRPC's health service, so the function itself is not run. To lack that service is an answer too.
    pub async fn probe(&self, limit: Duration) -> Result<(), String> {
        let backends = self.0.balancer.next().await.map_err(|why| self.explain(&Failure::Unreachable(why)))?;
        let mut probes: JoinSet<_> = backends.into_iter().map(|one| self.clone().probe_one(one, limit)).collect();
        let mut reasons = Vec::new();
        while let Some(probed) = probes.join_next().await {
            if let Ok(Ok(())) = probed {
                probes.detach_all();
                return Ok(());
            }
            reasons.extend(probed.ok().and_then(Result::err));
        }
        Err(reasons.into_iter().min().unwrap_or_default())
    }

    async fn probe_one(self, backend: Arc<Backend>, limit: Duration) -> Result<(), String> {
        // The request may be empty, and the response is encoded as a lone number is.
        let failure = match timeout(limit, self.send(&backend, HEALTH, (), None)).await {
            Ok(Ok(answer)) if i32::decode(&*answer) == Ok(NOT_SERVING) => {
                Some(Failure::Answered(Status::unavailable("it says that it is not serving")))
            }
            Ok(Ok(_)) => None,
            // PermissionDenied is not among these: a gateway may allow the function's own method alone.
            Ok(Err(status)) => Some(Failure::from(status)).filter(|failure| {
                failure.may_be_a_move()
                    || matches!(failure, Failure::Answered(it) if it.code() == Code::Unauthenticated)
            }),
            Err(_) => {
                self.0.balancer.reconnect(&backend);
                Some(Failure::Silent)
            }
        };
        let Some(failure) = failure else {
            backend.trust();
            return Ok(());
        };
        self.0.balancer.doubt(&backend);
        Err(self.explain(&failure))
    }

    /// Goes on to the next address only while none has been given the request.
    async fn call(&self, request: &wire::Request, deadline: Option<Instant>) -> Result<Bytes, Failure> {
        let mut reasons = Vec::new();
        for backend in self.0.balancer.next().await.map_err(Failure::Unreachable)? {
            let answer = match self.send(&backend, V1, request.clone(), deadline).await {
                // Not remembered: the function behind an endpoint can be upgraded at any time.
                Err(status) if status.code() == Code::Unimplemented => {
                    self.send(&backend, V1BETA1, request.clone(), deadline).await
                }
                answer => answer,
            };
            let failure = match answer {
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

    async fn send<T: Message + 'static>(
        &self,
        backend: &Backend,
        method: &'static str,
        message: T,
        deadline: Option<Instant>,
    ) -> Result<Bytes, Status> {
        let mut grpc = Grpc::new(backend.channel())
            .max_encoding_message_size(MAX_MESSAGE_BYTES)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let mut request = tonic::Request::new(message);
        if let Some(token) = &self.0.token {
            request.metadata_mut().insert("authorization", token.header.clone());
        }
        if let Some(deadline) = deadline {
            request.set_timeout(deadline.saturating_duration_since(Instant::now()));
        }
        Ok(grpc.unary(request, PathAndQuery::from_static(method), Undecoded(PhantomData)).await?.into_inner())
    }

    fn explain(&self, failure: &Failure) -> String {
        let mut message = failure.explain(&self.0.address);
        self.0.token.iter().for_each(|token| token.hide(&mut message));
        message
    }

    fn interpret(
        &self,
        request: &wire::Request,
        answer: Result<Bytes, Failure>,
    ) -> Result<Response, flatplane_function::Error> {
        let answer = answer.map_err(|failure| flatplane_function::Error(self.explain(&failure)))?;
        let response = decode::answer(answer, request.observed.as_ref().is_some_and(|it| !it.resources.is_empty()));
        let mut response = response.map_err(|error| {
            flatplane_function::Error(format!("the function at {} gave an unusable answer: {error}", self.0.address))
        })?;
        if let Some(token) = &self.0.token {
            response.results.iter_mut().for_each(|result| token.hide(&mut result.message));
            response.conditions.iter_mut().for_each(|given| token.hide(&mut given.condition.message));
        }
        Ok(response)
    }
}

#[async_trait]
impl Function for Client {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        let request = encode::request(request);
        self.interpret(&request, self.call(&request, None).await)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.address).finish()
    }
}
