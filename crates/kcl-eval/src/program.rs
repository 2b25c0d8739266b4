//! What is evaluated, how, and what comes of it.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

/// A program whose files are all on disk. Every path is absolute.
#[derive(Clone, Debug)]
pub struct Program {
    /// A hash of every byte that it can read, inline code included, and of their paths.
    pub identity: [u8; 32],
    /// Its current folder, and what `file.workdir()` gives.
    pub work_dir: Option<PathBuf>,
    /// Its main package.
    pub entries: Entries,
    /// The folders of the packages that it may import, by name. KCL finds only those that hold a `kcl.mod`.
    pub packages: BTreeMap<String, PathBuf>,
    /// The files and folders that it may read, besides its packages.
    pub readable: Vec<PathBuf>,
    /// How errors name a folder, such as `oci://host/repository:tag` for a place in the cache.
    pub labels: Vec<(PathBuf, String)>,
    /// Vouches for its files, if they are in a cache.
    pub keeper: Option<Arc<dyn Keeper>>,
}

/// Knows which files a program had. KCL runs whichever it finds, so without one of them it may succeed with less.
pub trait Keeper: fmt::Debug + Send + Sync {
    /// Whether none has gone missing so far. Blocks.
    fn is_whole(&self) -> bool;
}

impl Program {
    /// Asked after its files were read, before anything is made of that.
    pub(crate) async fn is_whole(&self) -> bool {
        let Some(keeper) = self.keeper.clone() else { return true };
        tokio::task::spawn_blocking(move || keeper.is_whole()).await.unwrap_or(false)
    }

    /// All that it may read.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.readable.iter().chain(self.packages.values())
    }
}

/// A program's main package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entries {
    /// Code, which is run as `prog.k`.
    Inline(String),
    /// Files, or folders of them.
    Files(Vec<PathBuf>),
}

/// What `kcl run` takes as flags.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Options {
    /// Names and values for `option()`. A value is JSON, or else a string. The last of a name wins.
    pub arguments: Vec<(String, String)>,
    /// Edits to the main package, such as `app.replicas=2`. They never reach its files.
    pub overrides: Vec<String>,
    /// The variables to put out in place of all.
    pub path_selectors: Vec<String>,
    /// Sort the keys of the output.
    pub sort_keys: bool,
    /// Put out names that start with `_` too.
    pub show_hidden: bool,
    /// Leave `None` out of the output.
    pub disable_none: bool,
    /// KCL's debug mode.
    pub debug: bool,
    /// Fail on numbers that do not fit in 32 bits.
    pub strict_range_check: bool,
}

/// Arguments and overrides may hold secrets.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.arguments.iter().map(|(name, _)| name).collect();
        f.debug_struct("Options").field("arguments", &names).finish_non_exhaustive()
    }
}

/// The result of a program.
#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    /// Its variables, as KCL prints them.
    pub yaml: Arc<str>,
    /// What it gave to `print`.
    pub log: String,
    /// Whether the same call always gives this result: it uses neither the clock nor randomness.
    pub repeatable: bool,
}

/// The result may hold secrets.
impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("repeatable", &self.repeatable).finish_non_exhaustive()
    }
}
