//! What a program can see of its arguments, and whether its result can vary, judged from its text.
//!
//! A wrong "cannot see" is a silently wrong result. So every KCL file that the program could read counts, imported or
//! not, and any use that is not fully understood means "everything".

mod files;
mod tokens;
mod uses;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use crate::{Entries, Options, Program};

const PARAMS: &str = "params";

/// Which arguments can affect a program. The others may be left out, and it gives the same result.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    options: Names,
    params: Names,
    varies: bool,
    reads_files: bool,
}

impl Sight {
    /// Whether it may call `option(name)`.
    pub fn sees_option(&self, name: &str) -> bool {
        self.options.contains(name)
    }

    /// Whether it may reach this key of `option("params")`, or its copy in `option("resource_list")`.
    pub fn sees_param(&self, key: &str) -> bool {
        self.params.contains(key) || self.sees_option("resource_list")
    }

    /// Whether it may use the clock, randomness or the state of the machine.
    pub(crate) fn varies(&self) -> bool {
        self.varies
    }

    pub(crate) fn reads_files(&self) -> bool {
        self.reads_files
    }

    fn everything() -> Self {
        Self { options: Names::All, params: Names::All, varies: true, reads_files: true }
    }
}

#[derive(Clone, Debug)]
enum Names {
    Only(Arc<BTreeSet<String>>),
    All,
}

impl Default for Names {
    fn default() -> Self {
        Self::Only(Arc::default())
    }
}

impl Names {
    fn contains(&self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(name),
            Self::All => true,
        }
    }

    fn insert(&mut self, name: &str) {
        if let Self::Only(names) = self {
            Arc::make_mut(names).insert(name.to_owned());
        }
    }
}

/// What a program's files say, whatever the options.
#[derive(Default)]
pub(crate) struct Survey {
    sight: Sight,
    /// Hidden variables that hold all of `option("params")`.
    holders: BTreeSet<String>,
    /// The system modules that have functions which vary, under each name that they are imported as.
    modules: BTreeMap<String, BTreeSet<&'static uses::Module>>,
}

impl Survey {
    /// Reads the program's files. Blocks.
    pub(crate) fn of(program: &Program) -> Self {
        Self::read(program).unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot tell what a KCL program reads, so it gets everything");
            Self::unknown()
        })
    }

    pub(crate) fn unknown() -> Self {
        Self { sight: Sight::everything(), ..Self::default() }
    }

    fn read(program: &Program) -> io::Result<Self> {
        let files = files::of(program)?;
        let each = |visit: &mut dyn FnMut(&str)| {
            if let Entries::Inline(code) = &program.entries {
                visit(code);
            }
            files.iter().try_for_each(|file| files::read(file).map(|code| visit(&code)))
        };
        let mut survey = Self::default();
        each(&mut |code| survey.find_sources(&tokens::tokens(code)))?;
        // A name that one file defines may be used in any other.
        if survey.names().next().is_some() {
            each(&mut |code| {
                if survey.names().any(|name| code.contains(name)) {
                    survey.follow_names(&tokens::tokens(code));
                }
            })?;
        }
        Ok(survey)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.holders.iter().chain(self.modules.keys()).map(String::as_str)
    }

    pub(crate) fn sight(&self, options: &Options) -> Sight {
        let mut sight = self.sight.clone();
        // An override is code too, and rare enough to need no finer reading.
        let overridden = |name: &str| options.overrides.iter().any(|code| code.contains(name));
        if overridden("option") {
            (sight.options, sight.params) = (Names::All, Names::All);
        }
        let shown = options.show_hidden || !options.path_selectors.is_empty();
        if self.holders.iter().any(|holder| shown || overridden(holder)) {
            sight.params = Names::All;
        }
        sight.varies |= self.modules.keys().any(|name| overridden(name));
        sight
    }
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_sight(code: &str) {
    let (mut survey, tokens) = (Survey::default(), tokens::tokens(code));
    survey.find_sources(&tokens);
    survey.follow_names(&tokens);
}
