//! Real functions on this machine, behind a DNS and a proxy of the test's own.

use std::{collections::BTreeSet, net::SocketAddr};

use async_trait::async_trait;
use flatplane_function::{Function, Request};
use flatplane_object::object;
use flatplane_test_support::python::PythonFunction;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    time,
};

use super::*;
use crate::{Client, Transport, route::Dns};

const ENDPOINT: &str = "dns:///function.crossplane-system:9443";

struct Zone(Mutex<Result<Vec<SocketAddr>, &'static str>>);

#[async_trait]
impl Dns for Zone {
    async fn addresses(&self, _: &str, _: u16) -> io::Result<Vec<SocketAddr>> {
        self.0.lock().clone().map_err(io::Error::other)
    }
}

impl Zone {
    fn empty() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Err("Name or service not known"))))
    }

    fn name(&self, functions: &[&PythonFunction]) {
        *self.0.lock() = Ok(functions.iter().map(|function| function.address().parse().unwrap()).collect());
    }

    fn client(self: &Arc<Self>) -> Client {
        Client::over(Network { dns: self.clone(), ..Network::default() }, ENDPOINT, &Transport::Insecure).unwrap()
    }
}

async fn function() -> PythonFunction {
    PythonFunction::start(&["--insecure"]).await
}

fn who() -> Request {
    let script = "import os; response.normal(rsp, str(os.getpid()))";
    Request { input: Some(Arc::new(object! {"script": script})), ..Request::default() }
}

/// The processes that answer a dozen calls.
async fn answering(client: &Client) -> BTreeSet<String> {
    let mut processes = BTreeSet::new();
    for _ in 0..12 {
        processes.insert(client.run(&who()).await.unwrap().results[0].message.clone());
    }
    processes
}

async fn let_pass(time: Duration) {
    time::pause();
    time::advance(time).await;
    time::resume();
}

#[tokio::test]
async fn new_addresses_get_calls_and_removed_ones_none() {
    let ((a, b, c), zone) = (tokio::join!(function(), function(), function()), Zone::empty());
    let client = zone.client();
    zone.name(&[&a]);
    let first = answering(&client).await;
    assert_eq!(first.len(), 1);

    zone.name(&[&a, &b, &c]);
    let_pass(FRESH_FOR).await;
    let all = answering(&client).await;
    assert_eq!(all.len(), 3);

    zone.name(&[&b, &c]);
    let_pass(FRESH_FOR).await;
    assert_eq!(answering(&client).await, &all - &first);

    // One that DNS still names, and that is gone, fails no call.
    drop(b);
    for _ in 0..4 {
        client.run_patiently(&who(), Duration::from_secs(60), None).await.unwrap();
    }
}

#[tokio::test]
async fn one_address_that_answers_a_probe_is_enough_and_calls_avoid_a_silent_one() {
    let (a, silent, zone) = (function().await, TcpListener::bind("127.0.0.1:0").await.unwrap(), Zone::empty());
    let (client, silent) = (zone.client(), silent.local_addr().unwrap());
    *zone.0.lock() = Ok(vec![silent]);
    let verdict = client.probe(Duration::from_millis(50)).await;
    assert_eq!(verdict, Err(format!("the function at {ENDPOINT} does not answer")));

    *zone.0.lock() = Ok(vec![silent, a.address().parse().unwrap()]);
    assert_eq!(client.probe(Duration::from_secs(3600)).await, Ok(()));
    assert_eq!(answering(&client).await.len(), 1);
}

#[tokio::test]
async fn addresses_outlast_an_outage_of_dns_and_briefly_their_name() {
    let (a, zone) = (function().await, Zone::empty());
    let client = zone.client();
    zone.name(&[&a]);
    client.run(&who()).await.unwrap();
    for trouble in ["Temporary failure in name resolution"; 2].into_iter().chain(["Name or service not known"]) {
        *zone.0.lock() = Err(trouble);
        let_pass(OUTLIVE_NAME).await;
        client.run(&who()).await.unwrap();
    }
    let_pass(OUTLIVE_NAME).await;
    let error = client.run(&who()).await.unwrap_err().0;
    assert_eq!(error, format!("cannot reach the function at {ENDPOINT}: Name or service not known"));
}

#[tokio::test]
async fn a_patient_call_waits_for_a_function_that_starts_and_follows_one_that_moves() {
    let zone = Zone::empty();
    let (client, request) = (zone.client(), who());
    for _ in 0..2 {
        let start = async {
            let function = function().await;
            zone.name(&[&function]);
            function
        };
        let (answer, _function) = tokio::join!(client.run_patiently(&request, Duration::from_secs(100), None), start);
        answer.unwrap();
    }
}

#[tokio::test]
async fn no_proxy_exempts_by_name_alias_or_address() {
    let zone = Arc::new(Zone(Mutex::new(Ok(vec!["192.0.2.7:9443".parse().unwrap()]))));
    let direct = [".crossplane-system", "crossplane-system", "function.crossplane-system", ".svc", "192.0.2.0/24", "*"];
    let proxied = ["", "system", "other.crossplane-system", "198.51.100.0/24"];
    for exempt in direct.into_iter().chain(proxied) {
        let proxies = Arc::new(Matcher::builder().https("http://proxy.test:3128").no(exempt).build());
        let network = Network { dns: zone.clone(), proxies, ..Network::default() };
        let network = network.also_known_as(vec!["function.crossplane-system.svc".to_owned()]);
        let routes = network.routes("function.crossplane-system", 9443).await.unwrap();
        assert_eq!(matches!(routes[..], [Route::Direct(_)]), direct.contains(&exempt), "{exempt:?}");
    }
}

#[tokio::test]
async fn the_proxy_is_given_the_name_and_the_login() {
    let (function, proxy) = (function().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let proxies = Matcher::builder().https(format!("http://me:secret@{}", proxy.local_addr().unwrap())).build();
    let network = Network { dns: Zone::empty(), proxies: Arc::new(proxies), ..Network::default() };
    let client = Client::over(network, ENDPOINT, &Transport::Insecure).unwrap();
    let serve = async {
        let (mut caller, mut head) = (BufReader::new(proxy.accept().await.unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(caller.read_line(&mut head).await.unwrap(), 0);
        }
        caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut callee = TcpStream::connect(function.address()).await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut caller, &mut callee).await });
        head
    };
    let (head, processes) = tokio::join!(serve, answering(&client));
    assert!(head.starts_with("CONNECT function.crossplane-system:9443 ") && head.contains("bWU6c2VjcmV0"), "{head}");
    assert_eq!(processes.len(), 1);
}
