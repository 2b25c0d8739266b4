//! Go's `path` package, which is also `path/filepath` on Linux.

use super::text::cut_last;

pub(crate) fn base(mut path: &[u8]) -> &[u8] {
    if path.is_empty() {
        return b".";
    }
    while let Some(shorter) = path.strip_suffix(b"/") {
        path = shorter;
    }
    if path.is_empty() { b"/" } else { cut_last(path, b'/').map_or(path, |(_, name)| name) }
}

pub(crate) fn dir(path: &[u8]) -> Vec<u8> {
    clean(path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)).0)
}

pub(crate) fn ext(path: &[u8]) -> &[u8] {
    let suffix = path.split_at(memchr::memrchr2(b'.', b'/', path).unwrap_or(path.len())).1;
    if suffix.starts_with(b".") { suffix } else { b"" }
}

pub(crate) fn clean(path: &[u8]) -> Vec<u8> {
    let rooted = path.starts_with(b"/");
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if rooted || names.last().is_some_and(|last| *last != b"..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let start: &[u8] = match (rooted, names.is_empty()) {
        (true, _) => b"/",
        (false, true) => b".",
        (false, false) => b"",
    };
    [start, &names.join(&b'/')].concat()
}
