//! The files that `up -f` applies.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use flatplane_api::xrd;
use flatplane_engine::{Engine, Run};
use flatplane_object::{Kind, Object, yaml};
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use tokio::time::{Instant, sleep};

const MANAGER: &str = "flatplane-up";
/// A folder's file of this name is printed once all is ready.
const NOTES: &str = "NOTES.txt";
const ESTABLISH_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Manifests {
    /// In the order of applying.
    documents: Vec<Manifest>,
    pub(crate) notes: Vec<String>,
}

struct Manifest {
    /// `FILE:LINE`.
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
    /// Reads files, and the `.yaml`, `.yml` and `.json` files directly in folders, as `kubectl apply -f` does.
    pub(crate) fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut manifests = Self::default();
        for path in paths {
            let before = manifests.documents.len();
            if path.is_dir() {
                manifests.read_folder(path)?;
            } else {
                manifests.read_file(path)?;
            }
            ensure!(manifests.documents.len() > before, "{} holds no Kubernetes object", path.display());
        }
        manifests.documents.sort_by_key(Manifest::tier);
        Ok(manifests)
    }

    fn read_folder(&mut self, folder: &Path) -> anyhow::Result<()> {
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
        files.retain(|file| {
            !file.is_dir() && file.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|e| end == *e))
        });
        files.sort();
        self.notes.extend(fs::read_to_string(folder.join(NOTES)));
        files.iter().try_for_each(|file| self.read_file(file))
    }

    fn read_file(&mut self, file: &Path) -> anyhow::Result<()> {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        for document in yaml::read_objects(&bytes).map_err(|error| anyhow!("{}:{error}", file.display()))? {
            let origin = format!("{}:{}", file.display(), document.line);
            for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
                ensure!(
                    document.object.text(path).is_some(),
                    "{origin}: {} is missing, or is not a string",
                    path.join(".")
                );
            }
            self.documents.push(Manifest { origin, object: document.object });
        }
        Ok(())
    }

    /// Applies each object, and waits for definitions to be served before it goes on to what may use them.
    pub(crate) async fn apply(&self, engine: &Engine, no_engine: bool) -> anyhow::Result<()> {
        let run = engine.once();
        for tier in self.documents.chunk_by(|a, b| a.tier() == b.tier()) {
            for manifest in tier {
                manifest.apply(&run).await.with_context(|| manifest.origin.clone())?;
            }
            let awaited =
                tier.iter().filter(|m| m.tier() == Tier::Definition && (!no_engine || m.object.kind() == Kind::crd()));
            for manifest in awaited {
                manifest.established(&run).await.with_context(|| manifest.origin.clone())?;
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
        desired
            .set_or_remove(&["metadata", "namespace"], run.is_namespaced(&desired.kind()).await?.then_some(namespace));
        // A file that was saved from a cluster carries these, and the server refuses them in an apply.
        for field in ["uid", "resourceVersion", "managedFields"] {
            desired.remove(&["metadata", field]);
        }
        let purpose = format!("apply {}", desired.id());
        let apply = Action::Apply { desired: Arc::new(desired), manager: MANAGER.into(), part: Part::Main, live: None };
        run.execute(&Plan::of([apply.to(purpose)]))
            .await
            .complaint()
            .map_or(Ok(()), |complaint| Err(anyhow!(complaint)))
    }

    async fn established(&self, run: &Run) -> anyhow::Result<()> {
        let (id, deadline) = (self.object.id(), Instant::now() + ESTABLISH_WITHIN);
        loop {
            let live = run.get(&id).await?.with_context(|| format!("{id} has been deleted"))?;
            let current = |r#type| {
                live.condition(r#type)
                    .filter(|c| c.observed_generation.is_none_or(|seen| Some(seen) == live.generation()))
            };
            match (current("Established"), current("NamesAccepted")) {
                (Some(established), _) if established.is_true() => return Ok(()),
                (_, Some(names)) if !names.is_true() => bail!("{id} cannot be established: {}", names.message),
                (Some(established), _) if established.reason == "ReconcileError" => {
                    bail!("{id} cannot be established: {}", established.message)
                }
                _ => ensure!(Instant::now() < deadline, "{id} was not established within {ESTABLISH_WITHIN:?}"),
            }
            sleep(Duration::from_millis(25)).await;
        }
    }
}
