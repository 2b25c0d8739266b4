//! The proxy that `values.yaml` names. It notes what it is asked for, and refuses it.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

/// Starts it. The list gets the first line of each request.
pub(super) fn start() -> Arc<Mutex<Vec<String>>> {
    let (listener, asked) = (TcpListener::bind("192.0.2.1:9699").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let notes = asked.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let line = BufReader::new(&stream).lines().next();
            notes.lock().unwrap().extend(line.and_then(Result::ok));
            let _ = stream.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n");
        }
    });
    asked
}
