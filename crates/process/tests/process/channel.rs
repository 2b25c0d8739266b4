//! A conda channel on loopback, and packages to put in it.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read, Write},
    net::TcpListener,
    sync::{Arc, mpsc},
    thread,
};

use flatplane_process::conda::Package;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use sha2::{Digest, Sha256};

/// Gives its responses in turn, and the last one ever after.
pub(crate) struct Channel {
    pub(crate) url: String,
    requests: mpsc::Receiver<String>,
}

impl Channel {
    pub(crate) fn plain(responses: Vec<Vec<u8>>) -> Self {
        Self::start(responses, None)
    }

    /// Also returns the certificate to trust.
    pub(crate) fn tls(response: Vec<u8>) -> (Self, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let (chain, key) = (vec![identity.cert.der().clone()], identity.signing_key.into());
        #[allow(deprecated, reason = "ring is the workspace's one provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_no_client_auth().with_single_cert(chain, key).unwrap();
        (Self::start(vec![response], Some(Arc::new(config))), identity.cert.pem())
    }

    fn start(responses: Vec<Vec<u8>>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let (log, requests) = mpsc::channel();
        thread::spawn(move || {
            for (turn, stream) in listener.incoming().flatten().enumerate() {
                let response = &responses[turn.min(responses.len() - 1)];
                // A client that hangs up is one of the things tested.
                let _ = match tls.clone() {
                    Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), response, &log),
                    None => answer(stream, response, &log),
                };
            }
        });
        Self { url, requests }
    }

    /// The targets of the requests since the last call.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

fn answer(mut stream: impl Read + Write, response: &[u8], log: &mpsc::Sender<String>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines();
    let head: Vec<_> = lines.take_while(|line| !matches!(line.as_deref(), Ok(""))).collect::<Result<_, _>>()?;
    let _ = log.send(head.concat().split(' ').nth(1).unwrap_or_default().to_owned());
    stream.write_all(response)?;
    stream.flush()
}

pub(crate) fn response(status: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

pub(crate) fn ok(body: &[u8]) -> Vec<u8> {
    response("200 OK", body)
}

fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for path in ["share/tool", "bin/unwanted", "bin/tool", "bin/helper"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(path.len() as u64);
        tar.append_data(&mut header, path, path.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

pub(crate) fn pin(file_name: &'static str, bytes: Vec<u8>) -> (Package, Vec<u8>) {
    let (size, sha256) = (bytes.len() as u64, hex::encode(Sha256::digest(&bytes)).leak());
    (Package { platform: "linux-64", file_name, size, sha256, programs: &["tool", "helper"] }, bytes)
}

pub(crate) fn conda_package() -> (Package, Vec<u8>) {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("pkg-tool-1.0-h1_0.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&zstd::encode_all(&tar()[..], 1).unwrap()).unwrap();
    pin("tool-1.0-h1_0.conda", zip.finish().unwrap().into_inner())
}

pub(crate) fn bzip2_package() -> (Package, Vec<u8>) {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(&tar()).unwrap();
    pin("tool-1.0-h1_0.tar.bz2", encoder.finish().unwrap())
}
