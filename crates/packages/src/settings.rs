//! What the operator decides about packages.

use std::{collections::BTreeSet, str::FromStr};

use flatplane_api::package::PackageKind;
use flatplane_xpkg::Fetcher;

/// How packages are installed and run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where pull secrets are, and where packages run.
    pub namespace: String,
    /// The control plane's own account in that namespace. Its pull secrets serve every package.
    pub service_account: String,
    /// Gets their images.
    pub fetcher: Fetcher,
    /// Who runs each kind of package.
    pub runtimes: Runtimes,
    /// Whether an installed dependency may be moved to a higher version that fits.
    pub dependency_upgrades: bool,
    /// Whether it may be moved to a lower one, where no higher one fits.
    pub dependency_downgrades: bool,
    /// Whether a provider's CRDs are installed as ManagedResourceDefinitions.
    pub mrd_conversion: bool,
    /// Whether a provider that has managed resources is kept from being deleted.
    pub provider_protection: bool,
}

/// Who runs a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// We do, in a Deployment.
    Deployment,
    /// Somebody else does, and reports on it in the revision's status.
    External,
}

/// The [`Runtime`] of each kind of package, as `--package-runtime` gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runtimes {
    external: BTreeSet<PackageKind>,
}

impl Runtimes {
    /// Who runs packages of this kind.
    pub fn of(&self, kind: PackageKind) -> Runtime {
        if self.external.contains(&kind) { Runtime::External } else { Runtime::Deployment }
    }
}

impl FromStr for Runtimes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut external = BTreeSet::new();
        for part in text.split([';', ',']).map(str::trim).filter(|part| !part.is_empty()) {
            let (kinds, runtime) = match part.split_once('=').map(|(kind, runtime)| (kind.trim(), runtime.trim())) {
                None => (PackageKind::ALL.to_vec(), part),
                Some((name, runtime)) => match PackageKind::ALL.into_iter().find(|kind| kind.name() == name) {
                    Some(kind) => (vec![kind], runtime),
                    None => return Err(format!("{name:?} is not a kind of package; write Provider or Function")),
                },
            };
            match runtime {
                "External" => external.extend(kinds),
                "Deployment" => external.retain(|kind| !kinds.contains(kind)),
                _ => return Err(format!("{runtime:?} is not a runtime; write Deployment or External")),
            }
        }
        Ok(Self { external })
    }
}

#[cfg(test)]
mod tests {
    use super::{Runtime::*, *};

    #[test]
    fn a_runtime_is_given_for_all_kinds_or_for_each() {
        for (text, expected) in [
            ("", [Deployment, Deployment]),
            ("External", [External, External]),
            ("Provider=External", [External, Deployment]),
            ("Provider = Deployment; Function=External", [Deployment, External]),
            ("External,Function=Deployment", [External, Deployment]),
        ] {
            let runtimes: Runtimes = text.parse().unwrap();
            assert_eq!(
                [PackageKind::Provider, PackageKind::Function].map(|kind| runtimes.of(kind)),
                expected,
                "{text}"
            );
        }
        for (text, why) in [("Pod", "not a runtime"), ("Provider=", "not a runtime"), ("A=External", "not a kind")] {
            assert!(text.parse::<Runtimes>().unwrap_err().contains(why), "{text}");
        }
    }
}
