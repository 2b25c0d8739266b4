//! The proxy that `values.yaml` names. It leads to [`BEHIND`]. All else it notes, and refuses.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, LazyLock, Mutex},
    thread,
};

/// A name for the node's loopback that only the proxy knows.
pub(super) const BEHIND: &str = "behind.test";

/// Starts it, unless it runs. The list gets the first line of each request that is refused.
pub(super) fn start() -> Arc<Mutex<Vec<String>>> {
    static ASKED: LazyLock<Arc<Mutex<Vec<String>>>> = LazyLock::new(|| {
        let (listener, asked) = (TcpListener::bind("192.0.2.1:9699").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let notes = asked.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream, &notes))));
        asked
    });
    ASKED.clone()
}

fn answer(mut caller: TcpStream, notes: &Mutex<Vec<String>>) -> io::Result<()> {
    let head = BufReader::new(&caller).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(line) = head.collect::<Vec<_>>().into_iter().next() else { return Ok(()) };
    let Some(rest) = line.strip_prefix(&format!("CONNECT {BEHIND}:")) else {
        notes.lock().unwrap().push(line);
        return caller.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n");
    };
    let callee = TcpStream::connect(format!("127.0.0.1:{}", rest.split(' ').next().unwrap()))?;
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    for (mut from, mut to) in [(caller.try_clone()?, callee.try_clone()?), (callee, caller)] {
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    }
    Ok(())
}
