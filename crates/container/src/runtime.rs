//! Choosing how to run images.

use std::{collections::BTreeMap, io, net::Ipv4Addr, path::Path};

use flatplane_oci::{Client, Reference};
use flatplane_process::{Exit, SpawnError};

use crate::{Container, Spec, docker::Docker, namespaces};

/// Why a program did not start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "images cannot be run on this machine. Not in a user namespace: {namespaces}. Not with Docker: {docker}. \
         Allow user namespaces (on Ubuntu, with an AppArmor profile that grants flatplane `userns`), or start Docker"
    )]
    Unavailable { namespaces: String, docker: String },

    #[error("cannot pull {image}: {cause}")]
    Pull { image: String, cause: flatplane_oci::Error },

    #[error("{0} has not been pulled before, and its pull policy is Never")]
    NeverPulled(String),

    #[error("{0} has no entrypoint, and no command is given")]
    NoCommand(String),

    #[error("the user or group {0:?} is not in the image's /etc/passwd or /etc/group")]
    UnknownUser(String),

    #[error("the variable {0:?} cannot be given to Docker: it has a line break, or an odd name")]
    Variable(String),

    #[error("cannot start the program: {0}")]
    Io(#[from] io::Error),

    #[error(transparent)]
    Spawn(#[from] SpawnError),

    #[error(transparent)]
    Exited(#[from] Exit),
}

/// A way to run images that works on this machine.
#[derive(Debug)]
pub struct Runtime(Way);

#[derive(Debug)]
enum Way {
    Namespaces(Client),
    Docker(Docker),
}

impl Runtime {
    /// User namespaces, with images from `client`. Where the system forbids them, Docker.
    pub async fn choose(client: &Client) -> Result<Self, Error> {
        let Err(namespaces) = namespaces::probe().await else { return Ok(Self(Way::Namespaces(client.clone()))) };
        Self::docker().await.map_err(|docker| Error::Unavailable { namespaces, docker })
    }

    /// Docker, or why it is not there.
    pub async fn docker() -> Result<Self, String> {
        Docker::find().await.map(|docker| Self(Way::Docker(docker)))
    }

    /// Whether programs are run with Docker.
    pub fn is_docker(&self) -> bool {
        matches!(self.0, Way::Docker(_))
    }

    /// The address that [`HOST_NAME`](crate::HOST_NAME) leads to, if that may not be the machine's loopback.
    pub async fn bridge(&self) -> Option<Ipv4Addr> {
        match &self.0 {
            Way::Namespaces(_) => None,
            Way::Docker(docker) => docker.bridge().await,
        }
    }

    /// Pulls the image if need be and starts its program, whose output goes to `log`. It may not listen yet.
    pub async fn start(&self, spec: &Spec, log: &Path) -> Result<Container, Error> {
        let failed = |cause| Error::Pull { image: spec.image.clone(), cause };
        let reference: Reference = spec.image.parse().map_err(failed)?;
        match &self.0 {
            Way::Namespaces(client) => namespaces::start(client, &reference, spec, log).await,
            Way::Docker(docker) => docker.start(spec, log).await,
        }
    }
}

/// For each of a program's ports, the port of the machine's loopback that leads to it.
pub(crate) type Published = BTreeMap<u16, u16>;
