//! What to run.

use std::{collections::BTreeMap, path::PathBuf, str::FromStr};

use flatplane_oci::Access;
use serde::{Deserialize, Serialize};

/// An image, and how to run it. It has no `Debug`, since its variables and arguments may be secret.
#[derive(Clone, Default)]
pub struct Spec {
    /// Its name in messages.
    pub name: String,
    /// Its host name.
    pub hostname: String,
    /// The image's reference.
    pub image: String,
    /// When to ask the registry.
    pub pull: Pull,
    /// How the hash of the image's digest begins, if no other may run, wherever its tag moves. Docker goes by the tag.
    pub pin: Option<String>,
    /// Logins for the registry, beside the machine's. Docker uses only its own.
    pub access: Access,
    /// In place of the image's entrypoint and its arguments, unless empty.
    pub command: Vec<String>,
    /// In place of the image's arguments, unless empty.
    pub args: Vec<String>,
    /// Over the image's variables.
    pub env: BTreeMap<String, String>,
    /// In place of the image's working folder.
    pub working_dir: Option<String>,
    /// In place of the image's user.
    pub user: Option<u32>,
    /// In place of the image's group.
    pub group: Option<u32>,
    /// Whether the root refuses writes. Otherwise they last until the program ends.
    pub read_only_root: bool,
    /// What is put over the image's files.
    pub mounts: Vec<Mount>,
    /// The TCP ports to reach it on.
    pub ports: Vec<u16>,
}

/// Kubernetes' and Crossplane's pull policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Pull {
    /// Ask what the tag means now.
    Always,
    /// Ask only about an image that was never pulled.
    #[default]
    IfNotPresent,
    /// Never ask.
    Never,
}

impl FromStr for Pull {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.into()).map_err(|_| "write Always, IfNotPresent or Never")
    }
}

/// Something at a path of the program's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    /// Where the program sees it.
    pub target: PathBuf,
    /// What it sees.
    pub content: Content,
}

/// What a [`Mount`] shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    /// A file or folder of the machine's, to be read only.
    Shared(PathBuf),
    /// An empty folder in memory.
    Empty,
}
