//! Files on this machine: what a path leads to now, and noticing when that changes.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use flatplane_oci::Moved;
use futures::FutureExt;

use crate::{bounds::Bounds, error::Problem, memo::Memo, survey::Survey};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// What to survey for a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// The module that it is in. If it is in none: itself, and what it imports.
    Module,
    /// Only itself.
    Itself,
}

/// A path at one moment.
#[derive(Debug)]
pub(crate) struct Snapshot {
    /// With no links.
    pub(crate) path: PathBuf,
    /// The folder of its module, or else the nearest one.
    pub(crate) home: PathBuf,
    pub(crate) survey: Survey,
}

/// The latest snapshot of each path. A look costs one `stat` for each file, and reads those that changed.
pub(crate) struct Snapshots {
    bounds: Bounds,
    recheck: Duration,
    latest: Memo<(PathBuf, Scope), (Arc<Snapshot>, Moved)>,
}

impl Snapshots {
    pub(crate) fn new(bounds: Bounds, recheck: Duration) -> Self {
        Self { bounds, recheck: recheck.max(SHORTEST_PAUSE), latest: Memo::default() }
    }

    pub(crate) async fn look(&self, path: &Path, scope: Scope) -> Result<(Arc<Snapshot>, Moved), Problem> {
        let key = (path.to_owned(), scope);
        let earlier = self.latest.get(&key);
        let now = Snapshot::take(&key, &self.bounds, earlier.as_ref().map(|earlier| &earlier.0)).await?;
        let moved = match earlier.as_deref() {
            Some((earlier, moved)) if earlier.is(&now) && moved.peek().is_none() => moved.clone(),
            _ => until_changed(key.clone(), self.bounds.clone(), Arc::clone(&now), self.recheck).boxed().shared(),
        };
        self.latest.insert(key, Arc::new((Arc::clone(&now), moved.clone())));
        Ok((now, moved))
    }
}

async fn until_changed(key: (PathBuf, Scope), bounds: Bounds, mut known: Arc<Snapshot>, recheck: Duration) {
    loop {
        tokio::time::sleep(recheck).await;
        match Snapshot::take(&key, &bounds, Some(&known)).await {
            Ok(now) if now.is(&known) => known = now,
            _ => return,
        }
    }
}

impl Snapshot {
    async fn take(key: &(PathBuf, Scope), bounds: &Bounds, earlier: Option<&Arc<Self>>) -> Result<Arc<Self>, Problem> {
        let ((written, scope), bounds, earlier) = (key.clone(), bounds.clone(), earlier.cloned());
        crate::blocking(move || {
            let path = bounds.resolve(&written, &written.to_string_lossy())?;
            let module = bounds.module_of(&path).filter(|_| scope == Scope::Module);
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            let home = module.unwrap_or(folder).to_owned();
            let mut starts = vec![module.unwrap_or(&path).to_owned()];
            // kcl reads the settings beside a lone file too.
            starts.extend(bounds.resolve(&home.join("kcl.yaml"), "").ok().filter(|_| scope == Scope::Module));
            let unknown = Survey::default();
            let earlier = earlier.as_ref().map_or(&unknown, |earlier| &earlier.survey);
            let survey = Survey::take(starts, &home, &bounds, earlier)
                .map_err(|cause| Problem::Unreadable { path: home.display().to_string(), cause })?;
            Ok(Arc::new(Self { path, home, survey }))
        })
        .await?
    }

    fn is(&self, other: &Self) -> bool {
        (&self.path, &self.survey.fingerprint) == (&other.path, &other.survey.fingerprint)
    }
}
