//! Parses each template once for the whole process, and forgets those that were used longest ago.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use flatplane_gotemplate::{Error, MissingKey, Options, Template};
use parking_lot::Mutex;

use super::{functions, release::Release};
use crate::Version;

/// How much template text is kept parsed.
const MAX_BYTES: usize = 8 << 20;

/// What a template counts for besides its text, so that the number of small ones is bounded too.
const ENTRY_BYTES: usize = 2 << 10;

/// The name that upstream gives the template. Errors show it.
const NAME: &str = "manifests";

/// Everything but the text that decides what parsing gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Syntax {
    left: String,
    right: String,
    missing_key: MissingKey,
    /// Releases differ in their functions.
    version: Version,
}

impl Syntax {
    pub(super) fn new((left, right): (&str, &str), missing_key: MissingKey, release: Release) -> Self {
        Self { left: left.into(), right: right.into(), missing_key, version: release.version }
    }
}

pub(super) fn parse(text: &str, syntax: Syntax) -> Result<Arc<Template>, Box<Error>> {
    static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new(MAX_BYTES));
    CACHE.parse(text, syntax)
}

struct Cache {
    capacity: usize,
    hasher: RandomState,
    /// Neither hashing, comparing nor parsing happens under this lock.
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    /// By the hash of text and syntax, each with the time of its last use. Of two that collide, the later stays.
    entries: HashMap<u64, (Arc<Entry>, u64)>,
    bytes: usize,
    clock: u64,
}

struct Entry {
    text: String,
    syntax: Syntax,
    template: Arc<Template>,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.text.len() + self.syntax.left.len() + self.syntax.right.len() + ENTRY_BYTES
    }
}

impl Cache {
    fn new(capacity: usize) -> Self {
        Self { capacity, hasher: RandomState::new(), contents: Mutex::default() }
    }

    fn parse(&self, text: &str, syntax: Syntax) -> Result<Arc<Template>, Box<Error>> {
        let hash = self.hasher.hash_one((text, &syntax));
        let known = self.contents.lock().touch(hash);
        if let Some(entry) = known.filter(|entry| entry.text == text && entry.syntax == syntax) {
            return Ok(entry.template.clone());
        }
        let options = Options {
            left_delimiter: &syntax.left,
            right_delimiter: &syntax.right,
            missing_key: syntax.missing_key,
            functions: &functions::tables(Release::new(syntax.version)),
        };
        let template = Arc::new(Template::parse(NAME, text, &options)?);
        let entry = Entry { text: text.into(), syntax, template: template.clone() };
        if entry.bytes() <= self.capacity {
            self.contents.lock().insert(hash, entry, self.capacity);
        }
        Ok(template)
    }
}

impl Contents {
    fn touch(&mut self, hash: u64) -> Option<Arc<Entry>> {
        self.clock += 1;
        let (entry, used) = self.entries.get_mut(&hash)?;
        *used = self.clock;
        Some(entry.clone())
    }

    fn insert(&mut self, hash: u64, entry: Entry, capacity: usize) {
        self.remove(hash);
        self.bytes += entry.bytes();
        while self.bytes > capacity
            && let Some((&oldest, _)) = self.entries.iter().min_by_key(|(_, (_, used))| *used)
        {
            self.remove(oldest);
        }
        self.entries.insert(hash, (Arc::new(entry), self.clock));
    }

    fn remove(&mut self, hash: u64) {
        self.bytes -= self.entries.remove(&hash).map_or(0, |(entry, _)| entry.bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(cache: &Cache, text: &str, delimiters: (&str, &str)) -> Arc<Template> {
        cache.parse(text, Syntax::new(delimiters, MissingKey::default(), Release::new(Version(0, 12, 2)))).unwrap()
    }

    #[test]
    fn parses_once_for_each_text_and_syntax() {
        let cache = Cache::new(MAX_BYTES);
        let first = parse(&cache, "a", ("", ""));
        assert!(!Arc::ptr_eq(&first, &parse(&cache, "b", ("", ""))));
        assert!(!Arc::ptr_eq(&first, &parse(&cache, "a", ("[[", "]]"))));
        assert!(Arc::ptr_eq(&first, &parse(&cache, "a", ("", ""))));
    }

    #[test]
    fn forgets_what_was_used_longest_ago() {
        let cache = Cache::new(2 * (ENTRY_BYTES + 1));
        let [a, b, ..] =
            ["a", "b", "a", "c", &"too large".repeat(ENTRY_BYTES)].map(|text| parse(&cache, text, ("", "")));
        assert_eq!(cache.contents.lock().bytes, cache.capacity);
        assert!(Arc::ptr_eq(&a, &parse(&cache, "a", ("", ""))));
        assert!(!Arc::ptr_eq(&b, &parse(&cache, "b", ("", ""))));
    }
}
