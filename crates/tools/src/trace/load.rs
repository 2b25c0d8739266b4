//! Reads what is below a target, level by level, and unfolds it into trees.
//!
//! Invariant: it ends whatever the references say. An object is read once for each tree, and its children are shown
//! once. Only a package's can be asked for again, and never below the package itself.

use std::collections::{HashMap, HashSet};

use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use futures::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::{
    Dependencies, Found, Node, Options, Relation, Target, Trace,
    links::{Link, links},
    secrets,
};

/// Trees are printed by recursion, so a chain of references must not be as long as it likes.
const DEEPEST: usize = 64;

/// The trees of `target`, or `None` if it has a name and does not exist. Only the roots' errors are errors here.
pub async fn load(reader: &dyn Reader, target: &Target, options: &Options) -> Result<Option<Trace>, ReadError> {
    let (kind, namespace) = (&target.kind, target.namespace.clone());
    let objects = match &target.name {
        Some(name) => match reader.get(&kind.in_namespace(namespace.as_deref(), name)).await? {
            Some(object) => vec![object],
            None => return Ok(None),
        },
        None => reader.list(&Selector { namespace, ..Selector::all(kind.clone()) }).await?,
    };
    let permits = Semaphore::new(options.concurrency.get().min(Semaphore::MAX_PERMITS));
    let loader = Loader { reader, root: kind, options, permits };
    let trees = stream::iter(&objects).map(|root| loader.tree(root)).buffered(options.concurrency.get());
    let mut trace = Trace { roots: trees.collect().await, is_list: target.name.is_none() };
    secrets::mask(&mut trace);
    Ok(Some(trace))
}

struct Loader<'a> {
    reader: &'a dyn Reader,
    root: &'a Kind,
    options: &'a Options,
    permits: Semaphore,
}

/// An object before it has a place in the tree.
struct Vertex {
    found: Found,
    edges: Vec<(Id, Relation)>,
}

/// By the references that led to them.
type Graph = HashMap<Id, Vertex>;

impl Loader<'_> {
    async fn tree(&self, root: &Object) -> Node {
        let (mut graph, mut seen) = (Graph::new(), HashSet::from([root.id()]));
        let mut level = vec![Link::listed(root, Relation::Root)];
        for _ in 0..=DEEPEST {
            let visits = stream::iter(level).map(|link| self.visit(link)).buffered(self.options.concurrency.get());
            level = Vec::new();
            for (id, found, links) in visits.collect::<Vec<_>>().await {
                let mut edges = Vec::new();
                for link in links {
                    let is_new = seen.insert(link.id.clone());
                    let is_unique = self.options.dependencies == Dependencies::Unique;
                    if is_new || !(is_unique && link.relation == Relation::Dependency) {
                        edges.push((link.id.clone(), link.relation));
                    }
                    level.extend(is_new.then_some(link));
                }
                graph.insert(id, Vertex { found, edges });
            }
        }
        Unfolding { graph: &graph, above: Vec::new(), shown: HashSet::new() }.node(&root.id(), Relation::Root)
    }

    async fn visit(&self, link: Link) -> (Id, Found, Vec<Link>) {
        let _permit = self.permits.acquire().await;
        let found = match link.found {
            Some(found) => found,
            None => self.read(&link.id).await,
        };
        let below = match found.object() {
            Some(object) => links(self.reader, object, self.root, self.options).await,
            None => Vec::new(),
        };
        (link.id, found, below)
    }

    /// A reference outlives the version that it was written at.
    async fn read(&self, id: &Id) -> Found {
        let answer = match self.reader.get(id).await {
            Err(ReadError::UnservedVersion { served, .. }) => self.reader.get(&Id { kind: served, ..id.clone() }).await,
            answer => answer,
        };
        match answer {
            Ok(Some(object)) => Found::Object((*object).clone()),
            Ok(None) => Found::Missing("it does not exist".to_owned()),
            Err(error) => error.into(),
        }
    }
}

struct Unfolding<'a> {
    graph: &'a Graph,
    above: Vec<Id>,
    shown: HashSet<Id>,
}

impl Unfolding<'_> {
    fn node(&mut self, reference: &Id, relation: Relation) -> Node {
        let Some(Vertex { found, edges }) = self.graph.get(reference).filter(|_| self.above.len() <= DEEPEST) else {
            let found = Found::Failed(format!("it is more than {DEEPEST} levels down"));
            return Node { id: reference.clone(), relation, found, is_repeat: false, children: Vec::new() };
        };
        let id = found.object().map_or_else(|| reference.clone(), Object::id);
        let is_shown = !self.shown.insert(id.clone()) && relation != Relation::Dependency;
        let is_repeat = !edges.is_empty() && (is_shown || self.above.iter().any(|above| above.same_object(&id)));
        self.above.push(id.clone());
        let children = edges.iter().filter(|_| !is_repeat).map(|(id, relation)| self.node(id, *relation)).collect();
        self.above.pop();
        Node { id, relation, found: found.clone(), is_repeat, children }
    }
}
