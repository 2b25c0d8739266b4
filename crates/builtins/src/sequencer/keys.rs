//! The children's keys that an entry of a sequence matches.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use flatplane_function::{Key, Request};
use flatplane_object::goregexp::Pattern;

use super::release::Matching;

/// How many keys one run may look at. Each entry looks at the matches of all the entries before it.
const MAX_WORK: usize = 2_000_000;

/// What compiling a regular expression counts as.
const COMPILING: usize = 1_000;

/// Every key of a request, observed or desired, and what each entry has been found to match.
pub(super) struct Keys<'a> {
    all: BTreeSet<&'a Key>,
    known: BTreeMap<(&'a str, Matching), Rc<[&'a Key]>>,
    work: usize,
}

impl<'a> Keys<'a> {
    pub(super) fn of(request: &'a Request) -> Self {
        let all = request.observed.resources.keys().chain(request.desired.resources.keys()).collect();
        Self { all, known: BTreeMap::new(), work: 0 }
    }

    /// In order.
    pub(super) fn matching(&mut self, entry: &'a str, how: Matching) -> Result<Rc<[&'a Key]>, String> {
        let keys = match self.known.get(&(entry, how)) {
            Some(keys) => Rc::clone(keys),
            None => {
                let keys = self.search(entry, how)?;
                Rc::clone(self.known.entry((entry, how)).or_insert(keys))
            }
        };
        self.count(1 + keys.len()).map(|()| keys)
    }

    fn search(&mut self, entry: &str, how: Matching) -> Result<Rc<[&'a Key]>, String> {
        let is_plain = entry.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if how == Matching::Exact || how == Matching::Anchored && is_plain {
            return Ok(self.all.get(&Key::from(entry)).copied().into_iter().collect());
        }
        self.count(COMPILING + self.all.len())?;
        // No group goes around it, so `a|b` becomes "starts with a, or ends with b".
        let anchor = how == Matching::Anchored && !entry.starts_with('^') && !entry.ends_with('$');
        let pattern = if anchor { Pattern::parse(&format!("^{entry}$")) } else { Pattern::parse(entry) };
        let regex = pattern.and_then(|pattern| pattern.compile());
        let regex = regex.map_err(|error| format!("cannot compile regex {entry}: {error}"))?;
        Ok(self.all.iter().copied().filter(|key| regex.is_match(key.as_str())).collect())
    }

    fn count(&mut self, work: usize) -> Result<(), String> {
        self.work += work;
        match self.work {
            0..=MAX_WORK => Ok(()),
            _ => Err(format!("the rules take more than {MAX_WORK} comparisons; use fewer or shorter sequences")),
        }
    }
}
