//! Compresses the objects of one kind. They have most of their text in common, so a few serve as the others' dictionary.

use std::{cell::RefCell, collections::VecDeque, fmt, sync::Arc};

use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict};

const LEVEL: i32 = 1;
/// Above this a compressor's tables would outgrow what it saves on the few objects of such a size.
const LARGEST: usize = 64 << 10;
/// With fewer objects a dictionary takes more memory than it saves.
const FIRST_LESSON: usize = 128;
const SAMPLES: usize = 3;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// Compressed JSON.
pub(super) struct Packed {
    bytes: Box<[u8]>,
    dictionary: Option<Arc<DDict<'static>>>,
}

#[derive(Default)]
pub(super) struct Packer {
    samples: VecDeque<Vec<u8>>,
    /// How many objects there were when the last sample was taken.
    taught_at: usize,
    dictionary: Option<(CDict<'static>, Arc<DDict<'static>>)>,
}

impl Packer {
    /// Compresses one of `count` objects, if that is of use.
    pub(super) fn pack(&mut self, json: &[u8], count: usize) -> Option<Packed> {
        if json.len() > LARGEST {
            return None;
        }
        if count >= FIRST_LESSON.max(self.taught_at * 2) {
            self.learn(json, count);
        }
        let mut bytes = Vec::with_capacity(zstd_safe::compress_bound(json.len()));
        let size = COMPRESSOR.with_borrow_mut(|compressor| match &self.dictionary {
            Some((dictionary, _)) => compressor.compress_using_cdict(&mut bytes, json, dictionary),
            None => compressor.compress(&mut bytes, json, LEVEL),
        });
        let dictionary = self.dictionary.as_ref().map(|(_, dictionary)| dictionary.clone());
        (size.ok()? < json.len()).then(|| Packed { bytes: bytes.as_slice().into(), dictionary })
    }

    /// What was packed earlier keeps its own dictionary. There is one for each doubling, so they stay few.
    fn learn(&mut self, json: &[u8], count: usize) {
        self.samples.truncate(SAMPLES - 1);
        self.samples.push_front(json.to_vec());
        let text: Vec<u8> = self.samples.iter().rev().flatten().copied().collect();
        self.dictionary = CDict::try_create(&text, LEVEL).zip(DDict::try_create(&text).map(Arc::new));
        self.taught_at = count;
    }
}

impl Packed {
    /// The JSON, which has `size` bytes.
    pub(super) fn unpack(&self, size: usize) -> Result<Vec<u8>, &'static str> {
        let mut json = Vec::with_capacity(size);
        let unpacked = DECOMPRESSOR.with_borrow_mut(|decompressor| match &self.dictionary {
            Some(dictionary) => decompressor.decompress_using_ddict(&mut json, &self.bytes, dictionary),
            None => decompressor.decompress(&mut json, &self.bytes),
        });
        unpacked.map(|_| json).map_err(zstd_safe::get_error_name)
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} packed bytes", self.bytes.len())
    }
}

impl fmt::Debug for Packer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a packer with {} samples", self.samples.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_shrink_once_there_are_many_and_unpack_whatever_was_learnt_since() {
        let mut random = fastrand::Rng::with_seed(1);
        let common: String = (0..2000).map(|_| random.alphanumeric()).collect();
        let json = |count| format!(r#"{{"name":"{count}","common":"{common}"}}"#).into_bytes();
        let mut packer = Packer::default();
        let packed: Vec<Packed> = (0..3000).map(|count| packer.pack(&json(count), count).unwrap()).collect();
        for (count, packed) in packed.iter().enumerate() {
            assert_eq!(packed.unpack(json(count).len()).unwrap(), json(count));
            assert_eq!(packed.bytes.len() < 100, count >= FIRST_LESSON, "{count}: {packed:?}");
        }
    }

    #[test]
    fn what_is_tiny_or_large_stays_as_it_is() {
        for size in [2, LARGEST + 1] {
            assert!(Packer::default().pack(&vec![b'a'; size], 1).is_none());
        }
    }
}
