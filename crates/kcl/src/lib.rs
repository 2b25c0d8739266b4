//! KCL programs: their sources, modules and dependencies.
//!
//! ```text
//! Spec ─→ Address ─→ Lookup ─────────→ Module ─→ graph ─→ Layers ──→ Loaded
//!         as it was  what it means     a folder  of its   entries    remembered until
//!         written    now: a registry,  with its  depend-  and        a lookup gives
//!                    git, HTTP, files  kcl.mod   encies   options    another answer
//! ```

mod address;
mod archive;
mod bounds;
mod checksum;
mod document;
mod error;
mod fingerprint;
#[doc(hidden)]
pub mod fuzz;
mod git;
mod graph;
mod http;
mod ledger;
mod load;
mod local;
mod lock;
mod lookup;
mod manifest;
mod memo;
mod module;
mod package;
mod profile;
mod settings_file;
mod spec;
mod survey;
mod trust;
mod vendor;
mod version;
mod walk;

use std::{fmt, sync::Arc};

pub use address::is_inline;
pub use error::Error;
use flatplane_function::Source;
pub use flatplane_kcl_eval::{self as eval, Evaluator, Options, Output};
pub use flatplane_oci::{self as oci, Keychain};
use oci::blocking;
pub use spec::{Files, Loaded, Login, Settings, Spec};

/// Loads programs. It does no I/O until it is used, and clones share everything.
#[derive(Clone)]
pub struct Kcl(Arc<Inner>);

struct Inner {
    client: oci::Client,
    evaluator: Evaluator,
    settings: Settings,
    machine: bounds::Bounds,
    snapshots: local::Snapshots,
    loads: memo::Memo<[u8; 32], load::Remembered>,
}

impl Kcl {
    /// A loader that downloads with `client`, by its policy and into its cache.
    pub fn new(client: oci::Client, evaluator: Evaluator, settings: Settings) -> Self {
        let machine = bounds::Bounds::Machine(Arc::new(settings.files.clone()));
        let snapshots = local::Snapshots::new(machine.clone(), client.policy().recheck);
        Self(Arc::new(Inner { client, evaluator, settings, machine, snapshots, loads: memo::Memo::default() }))
    }

    /// What runs the programs.
    pub fn evaluator(&self) -> &Evaluator {
        &self.0.evaluator
    }

    /// A step's program, and all that was looked up for it, the source first. That is given also if loading fails.
    ///
    /// While nothing moves, a load uses no network, and the disk only to see that its files are as they were.
    pub async fn load(&self, spec: &Spec) -> (Vec<Source>, Result<Loaded, Error>) {
        load::load(&self.0, spec).await
    }
}

impl fmt::Debug for Kcl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kcl").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}
