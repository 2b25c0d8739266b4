//! The package manager: Providers, Functions and Configurations, and all that installing one takes.
//!
//! ```text
//! package ─makes→ revision ─┬─ lock       its dependencies
//!                           ├─ establish  its objects, some of them `managed` definitions
//!                           └─ runtime    its Deployment, with `certificates`, and roles from `rbac`
//! ```

pub mod certificates;
mod context;
mod establish;
pub mod lock;
pub mod managed;
mod package;
mod pins;
pub mod rbac;
mod revision;
mod revisions;
pub mod runtime;
mod settings;
pub mod setup;

use std::sync::Arc;

use flatplane_api::package::PackageKind;
use flatplane_engine::Controller;

use self::context::Context;
pub use self::settings::{Runtime, Runtimes, Settings};

/// The controllers of packages.
pub fn controllers(settings: &Settings, runtime: &runtime::Settings) -> Vec<Arc<dyn Controller>> {
    let definitions = managed::Definitions { protects_providers: settings.provider_protection };
    let mut controllers: Vec<Arc<dyn Controller>> =
        vec![Arc::new(lock::Locks::new(settings)), Arc::new(definitions), Arc::new(managed::Policies)];
    for kind in PackageKind::ALL {
        let context = Arc::new(Context { kind, settings: settings.clone(), runtime: runtime.clone() });
        controllers.push(Arc::new(package::Packages::new(context.clone())));
        controllers.push(Arc::new(revision::Revisions::new(context)));
    }
    controllers
}
