//! Reaching a function, and failing to.

use flatplane_function::Function;
use flatplane_remote::{Client, Error, Transport};
use tokio::{net::TcpSocket, task::JoinSet};

use crate::{greet, insecure, scripted};

#[test]
fn an_endpoint_is_a_host_and_a_port() {
    for good in ["localhost:9443", "dns:///fn.crossplane-system:9443", "127.0.0.1:1", "[::1]:9443", "dns:///[::1]:9443"]
    {
        assert!(Client::new(good, Transport::Insecure).is_ok(), "{good}");
    }
    let without_port =
        ["", "localhost", "localhost:", "localhost:0", "localhost:65536", "localhost:+1", "localhost:1/a"];
    let without_host = [":9443", "::1:9443", "[a]:1", "a b:1", "a@b:1", "http://a:1", "dns://a/b:1", "unix:///a"];
    for bad in without_port.into_iter().chain(without_host) {
        assert_eq!(Client::new(bad, Transport::Insecure).unwrap_err(), Error::Endpoint(bad.to_owned()));
    }
}

#[tokio::test]
async fn a_refusal_reads_the_same_every_time_and_the_client_recovers() {
    // Bound but not listening: connections are refused, nobody else is given the port, and the function can share it.
    let reservation = TcpSocket::new_v4().unwrap();
    reservation.set_reuseaddr(true).unwrap();
    reservation.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = reservation.local_addr().unwrap().to_string();
    let client = Client::new(&address, Transport::Insecure).unwrap();

    let refusal = greet(&client).await.unwrap_err();
    assert!(refusal.starts_with(&format!("cannot reach the function at {address}: Connection refused")), "{refusal}");
    let calls = std::iter::repeat_n(client.clone(), 20).map(|client| async move { greet(&client).await });
    for result in calls.collect::<JoinSet<_>>().join_all().await {
        assert_eq!(result, Err(refusal.clone()));
    }

    for flags in [&["--address", &address][..], &["--address", &address, "--v1beta1-only"]] {
        let (_function, _) = insecure(flags).await;
        assert_eq!(greet(&client).await, Ok(()));
        let death = client.run(&scripted("import os; os._exit(1)")).await.unwrap_err().0;
        assert!(death.contains(&address), "{death}");
    }
}

#[tokio::test]
async fn a_failed_call_is_reported_and_not_repeated() {
    let (function, client) = insecure(&[]).await;
    let script = "
import grpc
state['calls'] = state.get('calls', 0) + 1
await grpc_context.abort(grpc.StatusCode.INTERNAL, f'call {state[\"calls\"]}')
";
    let error = client.run(&scripted(script)).await.unwrap_err().0;
    assert_eq!(error, format!("the call to the function at {} failed (Internal): call 1", function.address()));
}

#[tokio::test]
async fn a_waiting_call_does_not_hold_up_others() {
    let (_function, client) = insecure(&[]).await;
    let meet = scripted("await state.setdefault('barrier', asyncio.Barrier(2)).wait()");
    tokio::try_join!(client.run(&meet), client.run(&meet)).unwrap();
}
