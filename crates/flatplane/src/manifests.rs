//! The files that `up -f` applies.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use flatplane_api::{composition, revision, xrd};
use flatplane_engine::{Engine, Run};
use flatplane_object::{Condition, Kind, Object, Selector};
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use flatplane_tools::files;
use tokio::time::{Instant, sleep};

const MANAGER: &str = "flatplane-up";
/// A folder's file of this name is printed once all is ready.
const NOTES: &str = "NOTES.txt";
const USABLE_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Manifests {
    /// In the order of applying.
    documents: Vec<Manifest>,
    pub(crate) notes: Vec<String>,
}

struct Manifest {
    /// `FILE:LINE:COLUMN`.
    origin: String,
    object: Object,
}

/// What has to be there before what.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Namespace,
    Definition,
    Machinery,
    Other,
}

impl Manifests {
    /// Reads files and folders.
    pub(crate) fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut manifests = Self::default();
        for path in paths {
            for source in files::read_some(path)? {
                source.require(&["apiVersion", "kind", "metadata.name"])?;
                manifests.documents.push(Manifest { origin: source.place(""), object: source.into_object() });
            }
            manifests.notes.extend(fs::read_to_string(path.join(NOTES)));
        }
        manifests.documents.sort_by_key(Manifest::tier);
        Ok(manifests)
    }

    /// Applies each object, and waits for definitions to be served and Compositions to have revisions before it goes on to what may use them.
    pub(crate) async fn apply(&self, engine: &Engine, no_engine: bool) -> anyhow::Result<()> {
        let run = engine.once();
        for tier in self.documents.chunk_by(|a, b| a.tier() == b.tier()) {
            for manifest in tier {
                manifest.apply(&run).await.with_context(|| manifest.origin.clone())?;
            }
            for manifest in tier.iter().filter(|manifest| !no_engine || manifest.object.kind() == Kind::crd()) {
                manifest.usable(&run).await.with_context(|| manifest.origin.clone())?;
            }
        }
        Ok(())
    }
}

impl Manifest {
    fn tier(&self) -> Tier {
        match self.object.kind() {
            kind if kind == Kind::new("v1", "Namespace") => Tier::Namespace,
            kind if kind.same_type(&Kind::crd()) || kind.same_type(&xrd::kind()) => Tier::Definition,
            kind if ["apiextensions.crossplane.io", "pkg.crossplane.io"].contains(&kind.group()) => Tier::Machinery,
            _ => Tier::Other,
        }
    }

    async fn apply(&self, run: &Run) -> anyhow::Result<()> {
        let mut desired = self.object.clone();
        let namespace = self.object.namespace().unwrap_or("default");
        desired.set_or_remove(
            &["metadata", "namespace"],
            (run.is_namespaced(&desired.kind()).await? == Some(true)).then_some(namespace),
        );
        // A file that was saved from a cluster carries these, and the server refuses them in an apply.
        for field in ["uid", "resourceVersion", "managedFields"] {
            desired.remove(&["metadata", field]);
        }
        let (purpose, live) = (format!("apply {}", desired.id()), run.get(&desired.id()).await?);
        let apply = Action::Apply { desired: Arc::new(desired), manager: MANAGER.into(), part: Part::Main, live };
        run.execute(&Plan::of([apply.to(purpose)]))
            .await
            .complaint()
            .map_or(Ok(()), |complaint| Err(anyhow!(complaint)))
    }

    async fn usable(&self, run: &Run) -> anyhow::Result<()> {
        let (id, deadline) = (self.object.id(), Instant::now() + USABLE_WITHIN);
        let is_definition = self.tier() == Tier::Definition;
        while is_definition || id.kind == composition::kind() {
            let live = run.get(&id).await?.with_context(|| format!("{id} has been deleted"))?;
            if if is_definition { is_established(&live)? } else { has_revision(&live, run).await? } {
                break;
            }
            ensure!(Instant::now() < deadline, "{id} did not become usable within {USABLE_WITHIN:?}; see its events");
            sleep(Duration::from_millis(25)).await;
        }
        Ok(())
    }
}

fn is_established(definition: &Object) -> anyhow::Result<bool> {
    let is_current =
        |condition: &Condition| condition.observed_generation.is_none_or(|seen| Some(seen) == definition.generation());
    let [established, names] =
        ["Established", "NamesAccepted"].map(|r#type| definition.condition(r#type).filter(is_current));
    let refusal =
        names.filter(|names| !names.is_true()).or(established.clone().filter(|c| c.reason == "ReconcileError"));
    if let Some(refusal) = refusal {
        bail!("{} cannot be established: {}", definition.id(), refusal.message);
    }
    Ok(established.is_some_and(|established| established.is_true()))
}

async fn has_revision(composition: &Object, run: &Run) -> anyhow::Result<bool> {
    let new = revision::new(composition, 0)?;
    let revisions =
        run.list(&Selector::all(revision::kind()).with_label(revision::NAME_LABEL, composition.name())).await?;
    Ok(revisions.iter().any(|revision| revision::is_same_form(revision, &new)))
}
