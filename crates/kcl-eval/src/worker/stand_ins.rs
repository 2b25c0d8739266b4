//! Stand-ins for Python's symbols, which the wheel's library imports but uses only when Python calls it.
//!
//! They are a tiny shared object, made in memory from the library's own list of imports, so they need neither linker
//! flags nor a list of ours. It has no code: a call to any of them is a fault that ends the process.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsRawFd,
    path::Path,
};

use object::{LittleEndian, Object, ObjectSymbol, ReadCache, read::elf::ElfFile64};
use rustix::fs::{MemfdFlags, memfd_create};

use super::native;

/// Defines the Python symbols that `library` imports, if it imports any.
pub(super) fn provide(library: &Path) -> io::Result<()> {
    let file = ReadCache::new(File::open(library)?);
    let elf = ElfFile64::<LittleEndian, _>::parse(&file).map_err(|_| io::Error::other("it is not a shared library"))?;
    let imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let names: Vec<_> = imports.filter(|name| name.trim_start_matches('_').starts_with("Py")).collect();
    if names.is_empty() {
        return Ok(());
    }
    let mut memory = File::from(memfd_create("python-stand-ins", MemfdFlags::CLOEXEC)?);
    memory.write_all(&shared_object(&names))?;
    native::open(format!("/proc/self/fd/{}", memory.as_raw_fd()).as_ref()).map(drop)
}

/// A little-endian ELF64 file of one segment, in which each of `names` is the address of the symbol table.
fn shared_object(names: &[&str]) -> Vec<u8> {
    const SEGMENTS: usize = 64;
    const DYNAMIC: usize = SEGMENTS + 3 * 56;
    const SYMBOLS: usize = DYNAMIC + 6 * 16;
    let count = names.len() + 1;
    let hash = SYMBOLS + count * 24;
    let strings = hash + (3 + count) * 4;
    let end = strings + 1 + names.iter().map(|name| name.len() + 1).sum::<usize>();
    let machine = if cfg!(target_arch = "aarch64") { 183 } else { 62 };

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let mut put = |width: usize, values: &[usize]| {
        file.extend(values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)));
    };
    put(2, &[3, machine]); // ET_DYN
    put(4, &[1]); // version
    put(8, &[0, SEGMENTS, 0]); // entry, segments, sections
    put(4, &[0]); // flags
    put(2, &[64, 56, 3, 0, 0, 0]); // the sizes and counts of headers

    // PT_LOAD, PT_DYNAMIC, and PT_GNU_STACK, without which the loader would make stacks executable.
    for (kind, start, size, alignment) in [(1, 0, end, 1 << 16), (2, DYNAMIC, 6 * 16, 8), (0x6474_e551, 0, 0, 16)] {
        put(4, &[kind, 6]); // readable and writable
        put(8, &[start, start, start, size, size, alignment]);
    }
    // DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_NULL
    put(8, &[4, hash, 5, strings, 6, SYMBOLS, 10, end - strings, 11, 24, 0, 0]);

    put(8, &[0, 0, 0]); // the null symbol
    let mut offset = 1;
    for name in names {
        put(4, &[offset]);
        put(2, &[0x10, 1]); // global, and defined in a section
        put(8, &[SYMBOLS, 0]);
        offset += name.len() + 1;
    }
    // One bucket, whose chain runs from the last symbol down to the null one.
    put(4, &[1, count, count - 1, 0]);
    put(4, &Vec::from_iter(0..count - 1));

    file.push(0);
    file.extend(names.iter().flat_map(|name| name.bytes().chain([0])));
    file
}
