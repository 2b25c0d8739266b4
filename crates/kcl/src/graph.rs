//! A module's dependencies and theirs: fetching them all, and choosing one module for each name.

use std::{
    collections::{BTreeMap, HashMap, hash_map},
    rc::Rc,
    sync::Arc,
};

use futures::{StreamExt, stream};

use crate::{
    Error,
    error::Problem,
    ledger::Ledger,
    lock::{Lock, Verdict},
    lookup::{Finder, Lookup},
    manifest::Dependency,
    module::Module,
    vendor,
};

const MAX_DEPTH: usize = 32;
const MAX_MODULES: usize = 256;
const CONCURRENT_DOWNLOADS: usize = 8;

/// The root is the first node.
struct Graph(Vec<Node>);

struct Node {
    module: Arc<Module>,
    /// The first that asked for it.
    wanted: Option<Dependency>,
    /// By name, in the order of the names.
    edges: Vec<(String, usize)>,
}

type Choice = BTreeMap<String, usize>;

/// The modules that `root` may import, by the names that it imports them by.
pub(crate) async fn resolve(
    root: &Arc<Module>,
    lock: &Lock,
    vendored: bool,
    finder: &Finder<'_>,
    ledger: &mut Ledger,
) -> Result<BTreeMap<String, Arc<Module>>, Error> {
    let graph = Graph::fetch(root, vendored.then_some(lock), finder, ledger).await?;
    let (mut packages, mut spellings) = (BTreeMap::new(), HashMap::new());
    let choice = graph.choose()?;
    let mut inner_locks = Vec::new();
    for Node { module, .. } in choice.values().filter_map(|at| graph.0.get(*at)) {
        match Lock::of(module, &finder.kcl.settings) {
            Ok(lock) => inner_locks.push(lock),
            Err(problem) => ledger.warnings.push(format!("a dependency's lock is passed over: {problem}")),
        }
    }
    for (name, at) in choice {
        let Some(Node { module, wanted: Some(wanted), .. }) = graph.0.get(at) else { continue };
        let doubt = verify(&name, module, lock, &inner_locks).await.map_err(|problem| blame(problem, wanted))?;
        let warn = |doubt| format!("the dependency {name} from {} is used unverified: {doubt}", wanted.address.name);
        ledger.warnings.extend(doubt.map(warn));
        let import = name.replace('-', "_");
        if let Some(other) = spellings.insert(import.clone(), name.clone()) {
            return Err(Problem::SameName(other, name, import).into());
        }
        packages.insert(import, Arc::clone(module));
    }
    Ok(packages)
}

/// Holds a module to the root's lock, or else to those of the dependencies. Returns what is in doubt.
///
/// Only the root's can fail a step: kpm takes no sum from the others, and only their authors can mend them.
async fn verify(name: &str, module: &Module, root: &Lock, inner: &[Lock]) -> Result<Option<String>, Problem> {
    let is_by_digest =
        module.origin.as_ref().is_some_and(|it| matches!(&it.lookup, Lookup::Oci(it) if it.digest.is_some()));
    match root.compare(name, module).await? {
        Some(Verdict::Wrong(mismatch)) => return Err(Problem::Sum(mismatch)),
        _ if is_by_digest => return Ok(None),
        Some(Verdict::Same) => return Ok(None),
        Some(Verdict::Unproven(mismatch, reason)) => return Ok(Some(format!("{mismatch}; {reason}"))),
        None => {}
    }
    for lock in inner {
        if let Some(Verdict::Wrong(mismatch) | Verdict::Unproven(mismatch, _)) = lock.compare(name, module).await? {
            return Ok(Some(format!("{mismatch}; if the files are right, put their sum in the source's own lock")));
        }
    }
    Ok(None)
}

fn blame(problem: Problem, wanted: &Dependency) -> Error {
    let subject = format!("{} wants {}", wanted.position, wanted.name);
    if matches!(problem, Problem::NotAllowed) {
        return problem.of(subject);
    }
    problem.of(format!("{subject} from {}", wanted.address.name))
}

impl Graph {
    /// Goes level by level, so that the order of sources and the first error do not depend on timing.
    async fn fetch(
        root: &Arc<Module>,
        vendored: Option<&Lock>,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<Self, Error> {
        let mut nodes = vec![Node { module: Arc::clone(root), wanted: None, edges: Vec::new() }];
        let (mut known, mut expanded) = (HashMap::new(), 0);
        for depth in 1.. {
            let (mut level, count) = (Vec::new(), nodes.len());
            for Node { module, edges, .. } in nodes.iter_mut().skip(expanded) {
                for written in &module.manifest.dependencies {
                    let (parent, wanted) = match vendored.and_then(|lock| vendor::substitute(root, lock, written)) {
                        Some(substitute) => (root, substitute),
                        None => (&*module, written.clone()),
                    };
                    let lookup = parent.lookup(&wanted.address);
                    // Whether a path may be read depends on who names it.
                    let bounds = lookup.host().is_none().then(|| parent.bounds.clone());
                    let key = (lookup, wanted.address.package.clone(), bounds);
                    let at = match known.entry(key) {
                        hash_map::Entry::Occupied(entry) => *entry.get(),
                        hash_map::Entry::Vacant(_) if depth > MAX_DEPTH => {
                            return Err(blame(Problem::TooDeep(MAX_DEPTH), &wanted));
                        }
                        hash_map::Entry::Vacant(_) if count + level.len() > MAX_MODULES => {
                            return Err(blame(Problem::TooMany(MAX_MODULES), &wanted));
                        }
                        hash_map::Entry::Vacant(entry) => {
                            level.push((Arc::clone(parent), wanted));
                            *entry.insert(count + level.len() - 1)
                        }
                    };
                    edges.push((written.name.clone(), at));
                }
            }
            if level.is_empty() {
                break;
            }
            expanded = count;
            let opening = level.into_iter().map(|(parent, wanted)| Node::open(parent, wanted, finder));
            let opening = stream::iter(opening.collect::<Vec<_>>()).buffered(CONCURRENT_DOWNLOADS);
            let (ledgers, opened): (Vec<_>, Vec<_>) = opening.unzip().await;
            ledgers.into_iter().for_each(|part| ledger.merge(part));
            nodes.extend(opened.into_iter().collect::<Result<Vec<_>, _>>()?);
        }
        Ok(Self(nodes))
    }

    /// kpm walks depth first in the order of names, and the last that it meets of a name wins, whatever its version.
    /// One that it meets before the root's own dependency of that name also takes that one's place.
    fn choose(&self) -> Result<Choice, Problem> {
        let (mut choice, mut done) = (Choice::new(), HashMap::new());
        for (name, declared) in self.0.iter().take(1).flat_map(|root| &root.edges) {
            let at = *choice.entry(name.clone()).or_insert(*declared);
            choice.extend(self.below(at, &mut Vec::new(), &mut done)?.iter().map(|(name, at)| (name.clone(), *at)));
        }
        Ok(choice)
    }

    fn below(
        &self,
        at: usize,
        trail: &mut Vec<usize>,
        done: &mut HashMap<usize, Rc<Choice>>,
    ) -> Result<Rc<Choice>, Problem> {
        if let Some(choice) = done.get(&at) {
            return Ok(Rc::clone(choice));
        }
        if trail.contains(&at) {
            let circle = trail.iter().skip_while(|step| **step != at).chain([&at]);
            let names = circle.filter_map(|step| Some(self.0.get(*step)?.wanted.as_ref()?.name.as_str()));
            return Err(Problem::Cycle(names.collect::<Vec<_>>().join(" -> ")));
        }
        trail.push(at);
        let mut choice = Choice::new();
        for (name, next) in self.0.get(at).into_iter().flat_map(|node| &node.edges) {
            choice.insert(name.clone(), *next);
            choice.extend(self.below(*next, trail, done)?.iter().map(|(name, at)| (name.clone(), *at)));
        }
        trail.pop();
        Ok(Rc::clone(done.entry(at).or_insert(Rc::new(choice))))
    }
}

impl Node {
    async fn open(parent: Arc<Module>, wanted: Dependency, finder: &Finder<'_>) -> (Ledger, Result<Self, Error>) {
        let mut ledger = Ledger::default();
        let opened = parent.open(&wanted.address, finder, &mut ledger).await.and_then(|module| {
            // KCL would only say that it cannot find the import. kpm lets a folder that is never imported pass.
            let is_module =
                module.folder.join("kcl.mod").exists() || matches!(wanted.address.lookup, Lookup::Module(_));
            let advice = "it has no kcl.mod at its top; name a module within it with `package`";
            if is_module { Ok(Arc::new(module)) } else { Err(Problem::Layout(advice.to_owned())) }
        });
        let opened = opened.map_err(|problem| blame(problem, &wanted));
        (ledger, opened.map(|module| Self { module, wanted: Some(wanted), edges: Vec::new() }))
    }
}
