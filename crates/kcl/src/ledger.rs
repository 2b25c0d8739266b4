//! What a load has looked up and opened so far, which outlasts its failure.

use std::path::{Path, PathBuf};

use flatplane_function::Source;
use flatplane_kcl_eval::Keeper;
use flatplane_oci::Tree;

use crate::{
    bounds::Bounds,
    error::Problem,
    lookup::{Answer, Finder, Lookup},
    survey::Survey,
};

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) seen: Vec<Seen>,
    /// Each is covered by one of `seen`: it is in a tree of the cache, or in a snapshot.
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) labels: Vec<(PathBuf, String)>,
    pub(crate) pins: Pins,
    pub(crate) warnings: Vec<String>,
}

/// The trees of the cache that a program is made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pins(Vec<Tree>);

impl Pins {
    pub(crate) fn exist(&self) -> bool {
        self.0.iter().all(Tree::exists)
    }
}

impl Keeper for Pins {
    /// Looks at every tree, so that all the damaged ones are fetched again at once.
    fn is_whole(&self) -> bool {
        self.0.iter().filter(|tree| !tree.is_whole()).count() == 0
    }
}

pub(crate) struct Seen {
    pub(crate) name: String,
    pub(crate) lookup: Lookup,
    pub(crate) answer: Answer,
}

impl Seen {
    pub(crate) fn source(&self, answer: &Answer) -> Source {
        Source { name: self.name.clone(), resolved: answer.resolved.clone(), moved: answer.moved.clone() }
    }
}

impl Ledger {
    pub(crate) async fn look(&mut self, finder: &Finder<'_>, name: &str, lookup: &Lookup) -> Result<Answer, Problem> {
        let answer = finder.look(lookup).await?;
        self.note(Seen { name: name.to_owned(), lookup: lookup.clone(), answer: answer.clone() });
        Ok(answer)
    }

    /// Lets the program read a path that has no links, and what that leads to within the bounds.
    pub(crate) async fn admit(&mut self, finder: &Finder<'_>, path: &Path, bounds: &Bounds) -> Result<(), Problem> {
        if self.readable.iter().any(|folder| path.starts_with(folder)) {
            return Ok(());
        }
        let readable = match bounds {
            Bounds::Tree(root) if root == path => vec![root.clone()],
            Bounds::Tree(_) => {
                let (path, bounds) = (path.to_owned(), bounds.clone());
                let survey = move || {
                    let home = bounds.module_of(&path).unwrap_or(&path).to_owned();
                    Survey::take(vec![path], &home, &bounds, &Survey::default())
                };
                crate::blocking(survey).await?.map_err(Problem::Io)?.readable
            }
            Bounds::Machine(_) => {
                let answer = self.look(finder, &path.to_string_lossy(), &Lookup::Module(path.to_owned())).await?;
                answer.snapshot.map(|snapshot| snapshot.survey.readable.clone()).unwrap_or_default()
            }
        };
        self.readable.extend(readable);
        Ok(())
    }

    /// Keeps a tree in the cache, and returns its path with no links.
    pub(crate) fn pin(&mut self, tree: Tree) -> Result<PathBuf, Problem> {
        let root = tree.path().canonicalize().map_err(Problem::Io);
        self.pins.0.push(tree);
        root
    }

    pub(crate) fn merge(&mut self, later: Self) {
        later.seen.into_iter().for_each(|seen| self.note(seen));
        self.readable.extend(later.readable);
        self.labels.extend(later.labels);
        self.pins.0.extend(later.pins.0);
        self.warnings.extend(later.warnings);
    }

    /// Two answers to one lookup are both kept, so that a load during which something moved is not used again.
    fn note(&mut self, new: Seen) {
        if !self.seen.iter().any(|old| old.lookup == new.lookup && old.answer.mark() == new.answer.mark()) {
            self.seen.push(new);
        }
    }
}
