//! What the operator and a step ask for, and what they get.

use std::{fmt, path::PathBuf, sync::Arc};

use flatplane_kcl_eval::{Options, Program};
use flatplane_oci::Keychain;

use crate::ledger::Pins;

/// The operator's settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Which of this machine's files a step may name.
    pub files: Files,
    /// The `HOST[:PORT]` of a dependency that is given only by version.
    pub default_registry: String,
    /// What comes before the name of such a dependency in that registry.
    pub default_repository: String,
}

/// No files, and kpm's own registry.
impl Default for Settings {
    fn default() -> Self {
        Self {
            files: Files::Under(Vec::new()),
            default_registry: "ghcr.io".into(),
            default_repository: "kcl-lang".into(),
        }
    }
}

/// Which of this machine's files a step may name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Files {
    /// All, and local git repositories too: for a user's own commands.
    Any,
    /// Those in these folders, once links are resolved.
    Under(Vec<PathBuf>),
}

/// What a step says of its program.
#[derive(Clone, Default)]
pub struct Spec {
    /// Code, a path, or the address of a module.
    pub source: String,
    /// The body of a kcl.mod's `[dependencies]`.
    pub dependencies: String,
    /// Permits plain HTTP to the source's own host and port.
    pub allow_insecure_source: bool,
    /// Wins over `keychain`.
    pub login: Option<Login>,
    /// The credentials of pull secrets.
    pub keychain: Keychain,
    /// Files of this machine, which are read in place of the module's kcl.yaml.
    pub settings_files: Vec<String>,
    /// Takes a dependency from the module's `vendor` folder, if it is there.
    pub vendor: bool,
    /// Added to those of kcl.mod and the settings files.
    pub options: Options,
}

/// Credentials for one host.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    /// The host, with or without a scheme and a path. If empty, the source's own.
    pub url: String,
    /// The user.
    pub username: String,
    /// The password or token.
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login(..)")
    }
}

/// The source and the dependencies may hold credentials.
impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spec").finish_non_exhaustive()
    }
}

/// A program that is ready to run. Keep this until it has: its files may be evicted afterwards.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The module and its dependencies.
    pub program: Program,
    /// Those of kcl.mod, then of the settings files, then of the step.
    pub options: Options,
    /// Each names a dependency whose files do not have the sum that a lock gives, where that is no proof of a fault.
    pub warnings: Vec<String>,
    pub(crate) pins: Arc<Pins>,
}
