//! The files that `up -f` applies.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use flatplane_api::{composition, package::PackageKind, revision, xrd};
use flatplane_engine::{Engine, Run};
use flatplane_object::{Condition, Kind, Object, Selector};
use flatplane_plan::{Action, Plan, ReadError, Reader, skip::Part};
use flatplane_tools::files;
use tokio::time::{Instant, sleep};

const MANAGER: &str = "flatplane-up";
/// A folder's file of this name is printed once all is ready.
const NOTES: &str = "NOTES.txt";
const USABLE_WITHIN: Duration = Duration::from_secs(60);
/// How long an object waits for packages, which may have to be pulled.
const PACKAGES_WITHIN: Duration = Duration::from_secs(300);
/// How long a healthy package's kinds and webhooks may take to be served.
const SERVED_WITHIN: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(250);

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
    /// After the ImageConfigs, or an image could be installed before the rule for its signature is known.
    Package,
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

    /// Applies each object. Definitions are served and Compositions have revisions before what may use them comes.
    pub(crate) async fn apply(&self, engine: &Engine, no_engine: bool) -> anyhow::Result<()> {
        let run = engine.once();
        for tier in self.documents.chunk_by(|a, b| a.tier() == b.tier()) {
            // What waits for a package must not hold back a Secret that the package waits for.
            let mut early = Vec::new();
            for manifest in tier {
                match manifest.apply(&run).await {
                    Err(error) if !no_engine && manifest.tier() == Tier::Other && is_unserved(&error) => {
                        early.push(manifest);
                    }
                    outcome => outcome.with_context(|| manifest.origin.clone())?,
                }
            }
            for manifest in early {
                manifest.apply_when_served(&run).await.with_context(|| manifest.origin.clone())?;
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
            kind if PackageKind::of(&kind).is_some() => Tier::Package,
            kind if ["apiextensions.crossplane.io", "pkg.crossplane.io", "flatplane.dev"].contains(&kind.group()) => {
                Tier::Machinery
            }
            _ => Tier::Other,
        }
    }

    /// Waits for packages, since the object's kind or a webhook that it needs may come with one.
    async fn apply_when_served(&self, run: &Run) -> anyhow::Result<()> {
        let began = Instant::now();
        let (mut unsettled, mut said) = (began, String::new());
        loop {
            let error = match self.apply(run).await {
                Err(error) if is_unserved(&error) => error,
                outcome => return outcome,
            };
            let packages = defining_packages(run).await?;
            match packages.iter().find_map(|package| trouble(package)) {
                Some(why) if began.elapsed() > PACKAGES_WITHIN => {
                    return Err(error.context(format!("after {PACKAGES_WITHIN:?}, {why}")));
                }
                Some(why) => {
                    unsettled = Instant::now();
                    if why != said {
                        tracing::warn!("{} waits: {why}", self.origin);
                        said = why;
                    }
                }
                None if packages.is_empty() || unsettled.elapsed() > SERVED_WITHIN => return Err(error),
                None => {}
            }
            sleep(RETRY).await;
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

/// The API server tells of a webhook that does not answer only in words.
fn is_unserved(error: &anyhow::Error) -> bool {
    let text = error.to_string();
    matches!(error.downcast_ref(), Some(ReadError::UnknownKind(_) | ReadError::UnservedVersion { .. }))
        || ["failed calling webhook", "conversion webhook for"].iter().any(|words| text.contains(words))
}

/// The packages that may bring kinds, those that others depend on included.
async fn defining_packages(run: &Run) -> Result<Vec<Arc<Object>>, ReadError> {
    let mut packages = Vec::new();
    for kind in [PackageKind::Provider, PackageKind::Configuration] {
        packages.extend(run.list(&Selector::all(kind.kind())).await?);
    }
    Ok(packages)
}

/// Why a package is not healthy, if it is not.
fn trouble(package: &Object) -> Option<String> {
    let holds = |r#type| {
        package.condition(r#type).is_some_and(|condition| condition.is_true() && is_current(&condition, package))
    };
    let reasons = package.conditions().filter(|it| !it.is_true() && !it.message.is_empty()).map(|it| it.message);
    let reason = reasons.max_by_key(String::len).map(|reason| format!(": {reason}")).unwrap_or_default();
    (!holds("Installed") || !holds("Healthy")).then(|| format!("{} is not healthy{reason}", package.id()))
}

fn is_current(condition: &Condition, of: &Object) -> bool {
    condition.observed_generation.is_none_or(|seen| Some(seen) == of.generation())
}

fn is_established(definition: &Object) -> anyhow::Result<bool> {
    let [established, names] = ["Established", "NamesAccepted"]
        .map(|r#type| definition.condition(r#type).filter(|it| is_current(it, definition)));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_comes_after_the_rule_for_its_signature_and_before_what_it_defines() {
        let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
        let kinds = [
            ("a.test/v1", "Widget"),
            ("pkg.crossplane.io/v1", "Provider"),
            ("pkg.crossplane.io/v1beta1", "ImageConfig"),
        ];
        let texts =
            kinds.map(|(version, kind)| format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}}}"));
        fs::write(&file, texts.join("\n---\n")).unwrap();
        let documents = Manifests::read(&[file.path().to_owned()]).unwrap().documents;
        let order: Vec<_> = documents.iter().map(|it| it.object.kind().name().to_owned()).collect();
        assert_eq!(order, ["ImageConfig", "Provider", "Widget"]);
    }
}
