//! Carrying the API server's calls to Services, and those of Docker's containers to the API server.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    ops::RangeInclusive,
    sync::Arc,
    time::Duration,
};

use flatplane_remote::Names;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    time::sleep,
};

use crate::routes::Routes;

const MAX_HEAD_BYTES: u64 = 8 << 10;
/// After a failure to accept, which means that there are no file descriptors left.
const PAUSE: Duration = Duration::from_millis(50);

/// Answers HTTP CONNECT, which is what the API server's egress selector speaks.
pub(crate) async fn serve(listener: UnixListener, routes: Arc<Routes>, services: RangeInclusive<Ipv4Addr>) {
    loop {
        match listener.accept().await {
            Ok((caller, _)) => drop(tokio::spawn(tunnel(caller, routes.clone(), services.clone()))),
            Err(_) => sleep(PAUSE).await,
        }
    }
}

async fn tunnel(caller: UnixStream, routes: Arc<Routes>, services: RangeInclusive<Ipv4Addr>) -> io::Result<()> {
    let mut caller = BufReader::new(caller);
    let mut lines = (&mut caller).take(MAX_HEAD_BYTES).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let target = request.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next()).unwrap_or_default();
    match connect(target, &routes, &services).await {
        Ok(mut service) => {
            caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut caller, &mut service).await.map(drop)
        }
        // The API server quotes the reason to whoever made the request.
        Err(error) => caller.write_all(format!("HTTP/1.1 502 {error}\r\nContent-Length: 0\r\n\r\n").as_bytes()).await,
    }
}

/// A cluster IP is never dialled, even one that we do not know yet: on the machine's network it is a stranger's.
async fn connect(target: &str, routes: &Routes, services: &RangeInclusive<Ipv4Addr>) -> io::Result<TcpStream> {
    let stream = match target.parse::<SocketAddrV4>() {
        Ok(address) if services.contains(address.ip()) => {
            let unserved = || io::Error::other("no running package is behind this Service");
            TcpStream::connect(routes.lookup(&address.ip().to_string(), address.port()).ok_or_else(unserved)?).await?
        }
        // A Service of type ExternalName.
        _ => TcpStream::connect(target).await?,
    };
    stream.set_nodelay(true).map(|()| stream)
}

/// Passes each connection on to `target`.
pub(crate) async fn forward(listener: TcpListener, target: SocketAddr) {
    loop {
        let Ok((mut caller, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        tokio::spawn(async move {
            let mut server = TcpStream::connect(target).await?;
            caller.set_nodelay(true).and(server.set_nodelay(true))?;
            copy_bidirectional(&mut caller, &mut server).await
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_unknown_cluster_ip_is_refused_and_any_other_address_is_dialled() {
        let (ip, routes) = (Ipv4Addr::LOCALHOST, Routes::default());
        let bystander = TcpListener::bind((ip, 0)).await.unwrap();
        let target = bystander.local_addr().unwrap().to_string();
        let refusal = connect(&target, &routes, &(ip..=ip)).await.unwrap_err();
        assert_eq!(refusal.to_string(), "no running package is behind this Service");
        let stream = connect(&target, &routes, &(Ipv4Addr::UNSPECIFIED..=Ipv4Addr::UNSPECIFIED)).await.unwrap();
        assert_eq!(bystander.accept().await.unwrap().1, stream.local_addr().unwrap());
    }
}
