//! Writing CRDs: our own at start, and those that XRDs define.

use std::sync::Arc;

use flatplane_api::foreign;
use flatplane_engine::{Engine, Failure};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, Reader, Write, skip::Part};
use futures::{FutureExt, StreamExt, stream};

use crate::status::execute;

const READS_AT_ONCE: usize = 4;

/// Whether the server serves the CRD's kind.
pub(crate) fn is_established(crd: &Object) -> bool {
    crd.condition("Established").is_some_and(|condition| condition.is_true())
}

/// The write that makes `live` into `desired`, with these fields of its metadata. The rest of the metadata stays.
pub(crate) fn write(desired: Object, live: Option<&Arc<Object>>, metadata: &[&str]) -> Option<Write> {
    let purpose = format!("apply {}", desired.id());
    let Some(live) = live else { return Some(Action::Create(Arc::new(desired)).to(purpose)) };
    let mut next = (**live).clone();
    for path in metadata.iter().map(|field| vec!["metadata", field]).chain([vec!["spec"]]) {
        next.set_or_remove(&path, desired.get(&path).cloned());
    }
    let update = (next != **live).then(|| Action::Update {
        desired: Arc::new(next),
        part: Part::Main,
        live: live.clone(),
        unsure: true,
    });
    Some(update?.to(purpose))
}

/// Installs or upgrades the CRDs of our own kinds, and returns once they are served. Where they are already right,
/// nothing is written. It keeps trying, since an API server that is away now may be back soon.
pub async fn install(engine: &Engine) {
    install_these(engine, flatplane_api::crds).await;
}

/// The same for other `crds`.
pub async fn install_these(engine: &Engine, crds: fn() -> Vec<Object>) {
    engine.persist("install the CRDs", || try_install(engine, crds())).await;
}

async fn try_install(engine: &Engine, crds: Vec<Object>) -> Result<bool, Failure> {
    let (run, mut writes, mut established) = (&engine.once(), Vec::new(), true);
    // A dry run is about what is there, and our own group comes with the installation as its Deployment does.
    let crds = crds.into_iter().filter(|crd| !engine.is_dry() || foreign::is_shared(crd));
    let read = |crd: Object| async move { (run.get(&Kind::crd().named(crd.name())).await, crd) }.boxed();
    let mut reads = stream::iter(crds.map(read).collect::<Vec<_>>()).buffered(READS_AT_ONCE);
    while let Some((live, desired)) = reads.next().await {
        let live = live?;
        established &= live.as_deref().is_some_and(is_established);
        if !live.as_ref().is_some_and(|live| foreign::can_stay(live, &desired)) {
            writes.extend(write(desired, live.as_ref(), &[]));
        }
    }
    execute(run, &Plan::of(writes)).await?;
    Ok(established)
}
