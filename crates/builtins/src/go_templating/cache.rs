//! Parses each template once for the whole process, and forgets those that were used longest ago.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use flatplane_cache::Cache;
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
    static TEMPLATES: LazyLock<Templates> = LazyLock::new(|| Templates::new(MAX_BYTES));
    TEMPLATES.parse(text, syntax)
}

struct Templates {
    hasher: RandomState,
    /// By the hash of text and syntax. Of two that collide, the later stays. Neither hashing, comparing nor parsing
    /// happens under this lock.
    parsed: Mutex<Cache<u64, Arc<Entry>>>,
}

struct Entry {
    text: String,
    syntax: Syntax,
    template: Arc<Template>,
}

impl Templates {
    fn new(budget: usize) -> Self {
        Self { hasher: RandomState::new(), parsed: Mutex::new(Cache::new(budget)) }
    }

    fn parse(&self, text: &str, syntax: Syntax) -> Result<Arc<Template>, Box<Error>> {
        let hash = self.hasher.hash_one((text, &syntax));
        let known = self.parsed.lock().get(&hash).cloned();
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
        let bytes = text.len() + syntax.left.len() + syntax.right.len() + ENTRY_BYTES;
        let entry = Entry { text: text.into(), syntax, template: template.clone() };
        self.parsed.lock().insert(hash, Arc::new(entry), bytes);
        Ok(template)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(cache: &Templates, text: &str, delimiters: (&str, &str)) -> Arc<Template> {
        cache.parse(text, Syntax::new(delimiters, MissingKey::default(), Release::new(Version(0, 12, 2)))).unwrap()
    }

    #[test]
    fn parses_once_for_each_text_and_syntax() {
        let cache = Templates::new(MAX_BYTES);
        let first = parse(&cache, "a", ("", ""));
        assert!(!Arc::ptr_eq(&first, &parse(&cache, "b", ("", ""))));
        assert!(!Arc::ptr_eq(&first, &parse(&cache, "a", ("[[", "]]"))));
        assert!(Arc::ptr_eq(&first, &parse(&cache, "a", ("", ""))));
    }

    #[test]
    fn forgets_what_was_used_longest_ago() {
        let cache = Templates::new(2 * (ENTRY_BYTES + 1));
        let [a, b, ..] =
            ["a", "b", "a", "c", &"too large".repeat(ENTRY_BYTES)].map(|text| parse(&cache, text, ("", "")));
        assert!(Arc::ptr_eq(&a, &parse(&cache, "a", ("", ""))));
        assert!(!Arc::ptr_eq(&b, &parse(&cache, "b", ("", ""))));
    }
}
