//! A small web server whose answers a test decides.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::tls::Certificate;

/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 0x16;

/// What a client sent.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the parts of a request")]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By name in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// The `Authorization` header.
    pub fn authorization(&self) -> Option<&str> {
        self.headers.get("authorization").map(String::as_str)
    }
}

/// What to answer.
#[derive(Clone, Debug)]
pub struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Response {
    /// An answer with no headers yet.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    /// Adds a header.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

/// Listens on the loopback address until it is dropped. Each request has a thread, so a handler may block.
#[derive(Debug)]
pub struct Server {
    host: String,
    requests: Arc<Mutex<Vec<Request>>>,
    alive: Option<Arc<()>>,
}

impl Server {
    /// Starts a server, which speaks HTTPS if it has a certificate.
    pub fn start(tls: Option<&Certificate>, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let (tls, requests, alive) = (tls.map(configuration), Arc::<Mutex<Vec<_>>>::default(), Arc::new(()));
        let (seen, wanted) = (Arc::clone(&requests), Arc::downgrade(&alive));
        let handler = Arc::new(move |request: &Request| {
            seen.lock().unwrap().push(request.clone());
            handler(request)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| wanted.strong_count() > 0) {
                let (tls, handler) = (tls.clone(), Arc::clone(&handler));
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*handler),
                    None => serve(stream, &*handler),
                });
            }
        });
        Self { host, requests, alive: Some(alive) }
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Every request so far, also those not yet answered.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.alive = None;
        // Wakes the listener.
        let _ = TcpStream::connect(&self.host);
    }
}

fn configuration(certificate: &Certificate) -> Arc<ServerConfig> {
    // This installs the provider.
    drop(flatplane_process::http_client());
    let chain = vec![CertificateDer::from_pem_file(certificate.file()).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificate.key_file()).unwrap();
    let builder = ServerConfig::builder_with_provider(Arc::clone(CryptoProvider::get_default().unwrap()));
    Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    )
}

fn serve(stream: impl Read + Write, handler: &dyn Fn(&Request) -> Response) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    if stream.fill_buf()?.first().is_none_or(|&first| first == HANDSHAKE) {
        return stream.get_mut().write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head[0].split(' ').map(str::to_owned);
    let (method, target) = (words.next().unwrap(), words.next().unwrap());
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;

    let request = Request { method, target, headers, body };
    let Response { status, headers, body } = handler(&request);
    let length = body.len();
    let head = format!("HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n");
    let stream = stream.get_mut();
    stream.write_all(&[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat())?;
    stream.flush()
}
