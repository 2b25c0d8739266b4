//! Archives that are odd, broken or too large.

use std::{fs, io};

use flatplane_oci::{Result, unpack};
use tar::{Builder, EntryType, Header};
use tempfile::TempDir;

use crate::module;

fn header(kind: EntryType, path: &str, size: u64) -> Header {
    let mut header = Header::new_gnu();
    // The setter would refuse some of these paths.
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn archive(entries: &str) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for entry in entries.split(", ") {
        let (kind, path, target, text) = match entry.split(' ').collect::<Vec<_>>()[..] {
            ["f", path, text] => (EntryType::Regular, path, "", text),
            ["d", path] => (EntryType::Directory, path, "", ""),
            ["p", path] => (EntryType::Fifo, path, "", ""),
            ["s", path, target] => (EntryType::Symlink, path, target, ""),
            ["h", path, target] => (EntryType::Link, path, target, ""),
            _ => panic!("{entry}"),
        };
        let mut header = header(kind, path, text.len() as u64);
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        builder.append(&header, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn unpacked(archive: impl io::Read) -> Result<TempDir> {
    let outer = TempDir::new().unwrap();
    fs::create_dir(outer.path().join("inner")).unwrap();
    let result = unpack(archive, &outer.path().join("inner"));
    assert_eq!(fs::read_dir(&outer).unwrap().count(), 1);
    result.map(|()| outer)
}

#[test]
fn entries_stay_inside() {
    for case in include_str!("archives.txt").lines().filter(|line| !line.starts_with('#')) {
        let (entries, expected) = case.split_once(" | ").unwrap();
        match (unpacked(archive(entries).as_slice()), expected.split_once('=')) {
            (Ok(outer), Some((path, text))) => {
                assert_eq!(fs::read_to_string(outer.path().join("inner").join(path)).unwrap(), text, "{case}");
            }
            (Err(error), None) => assert!(error.to_string().contains(&expected[1..]), "{case}: {error}"),
            (outcome, _) => panic!("{case}: {outcome:?}"),
        }
    }
}

#[test]
fn broken_and_oversized_archives_are_refused() {
    let refuses = |archive: &mut dyn io::Read, expected: &str| {
        let error = unpacked(archive).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    };
    let endless = |kind, size| io::Read::chain(io::Cursor::new(*header(kind, "a", size).as_bytes()), io::repeat(b'a'));
    refuses(&mut io::empty(), "it is empty");
    refuses(&mut "<html>".as_bytes(), "neither tar nor gzipped tar");
    refuses(&mut &archive("f a text")[..514], "ends in the middle of \"a\"");
    refuses(&mut &module("text").gzip().archive()[..30], "damaged");
    refuses(&mut endless(EntryType::Regular, (1 << 30) + 1), "limit of 1073741824 bytes");
    refuses(&mut endless(EntryType::GNULongName, 1 << 32), "damaged");
    refuses(&mut header(EntryType::Fifo, "a", 0).as_bytes().repeat(100_001).as_slice(), "more than 100000 files");
}
