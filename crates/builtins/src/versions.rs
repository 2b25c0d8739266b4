//! The one table of the packages and releases that the built-ins stand in for.

use std::fmt;

use flatplane_object::image::Parts;

use crate::Builtin;

/// Where the real functions' authors publish. A package of the same name anywhere else is somebody else's code.
pub const PUBLISHERS: [&str; 3] =
    ["xpkg.crossplane.io/crossplane-contrib", "ghcr.io/crossplane-contrib", "xpkg.upbound.io/crossplane-contrib"];

impl Builtin {
    /// The oldest and the newest release that it reproduces, with every one between them.
    pub const fn releases(self) -> (Version, Version) {
        match self {
            Self::AutoReady => (Version(0, 2, 0), Version(0, 7, 0)),
            Self::EnvironmentConfigs => (Version(0, 0, 3), Version(0, 7, 1)),
            Self::ExtraResources => (Version(0, 0, 1), Version(0, 3, 0)),
            Self::GoTemplating => (Version(0, 2, 0), Version(0, 12, 2)),
            Self::Kcl => (Version(0, 10, 0), Version(0, 12, 2)),
            Self::PatchAndTransform => (Version(0, 1, 4), Version(0, 10, 8)),
            Self::Sequencer => (Version(0, 1, 0), Version(0, 6, 0)),
        }
    }
}

/// A release of a function: major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Whatever comes after the newest known release: that one, with its known bugs fixed.
    pub const NEXT: Self = Self(u32::MAX, 0, 0);

    /// Reads a release's tag, such as `v0.7.0`. A pre-release or any other tag is none.
    pub fn parse(tag: &str) -> Option<Self> {
        let mut numbers = tag.strip_prefix('v')?.split('.').map(str::parse);
        let version = Self(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?);
        (version.to_string() == tag).then_some(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NEXT {
            f.write_str("a later release")
        } else {
            write!(f, "v{}.{}.{}", self.0, self.1, self.2)
        }
    }
}

/// The built-in that comes nearest to a package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nearest {
    /// Which one.
    pub builtin: Builtin,
    /// The release that it should behave as.
    pub version: Version,
    /// Why it may not answer as the package does. With none, it can stand in.
    pub doubt: Option<String>,
}

impl Nearest {
    /// The built-in of the same name as this OCI reference's repository, if there is one.
    pub fn to(package: &str) -> Option<Self> {
        let Parts { source, tag, digest } = Parts::of(package);
        let (publisher, image) = source.rsplit_once('/').unwrap_or(("", source));
        let builtin = Builtin::ALL.into_iter().find(|builtin| builtin.name() == image)?;
        let (oldest, newest) = builtin.releases();
        let pinned = tag.and_then(Version::parse);
        // A pre-release is nearest to its release. A build of a branch, v0.0.0-DATE-COMMIT, could be anything.
        let base = tag.and_then(|tag| Version::parse(tag.split_once('-')?.0)).filter(|base| *base != Version(0, 0, 0));
        let version =
            pinned.or(base).filter(|pinned| *pinned <= newest).map_or(Version::NEXT, |pinned| pinned.max(oldest));
        let doubt = match (pinned, tag, digest) {
            _ if !PUBLISHERS.contains(&publisher) => {
                Some(format!("{source} is not where the authors of {image} publish it"))
            }
            (Some(pinned), ..) if pinned == version => None,
            (Some(pinned), ..) => Some(format!("the built-in {image} reproduces {oldest} to {newest}, not {pinned}")),
            (None, None, Some(_)) => Some(format!("a digest alone does not tell which release of {image} it is")),
            (None, tag, _) => {
                Some(format!("the tag {} does not tell which release of {image} it is", tag.unwrap_or("latest")))
            }
        };
        Some(Self { builtin, version, doubt })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stands_in_for_the_authors_releases() {
        for builtin in Builtin::ALL {
            for (publisher, version) in
                PUBLISHERS.into_iter().zip(<[Version; 2]>::from(builtin.releases()).into_iter().cycle())
            {
                for digest in ["", "@sha256:0a1b"] {
                    let package = format!("{publisher}/{}:{version}{digest}", builtin.name());
                    assert_eq!(Nearest::to(&package), Some(Nearest { builtin, version, doubt: None }), "{package}");
                }
            }
        }
    }

    #[test]
    fn the_manual_shows_this_table() {
        let manual = include_str!("../../../docs/functions.md");
        let shown: Vec<&str> = manual.lines().filter(|line| line.starts_with("| `function-")).collect();
        let rows = Builtin::ALL
            .map(|builtin| format!("| `{}` | {} to {} |", builtin.name(), builtin.releases().0, builtin.releases().1));
        assert_eq!(shown, rows);
        assert!(PUBLISHERS.iter().all(|publisher| manual.contains(publisher)));
    }

    #[test]
    fn is_only_near_to_any_other_release_or_publisher() {
        let (oldest, newest) = (Builtin::AutoReady.releases().0, Version::NEXT);
        for (package, version, doubt) in [
            ("ghcr.io/crossplane-contrib/function-auto-ready:v9.0.0", newest, "not v9.0.0"),
            ("ghcr.io/crossplane-contrib/function-auto-ready:v0.0.0", oldest, "not v0.0.0"),
            ("ghcr.io/crossplane-contrib/function-auto-ready:v0.6.0-rc.1", Version(0, 6, 0), "the tag v0.6.0-rc.1"),
            ("ghcr.io/crossplane-contrib/function-auto-ready", newest, "the tag latest"),
            ("ghcr.io/crossplane-contrib/function-auto-ready@sha256:0a1b", newest, "a digest alone"),
            ("function-auto-ready:v0.7.0", Version(0, 7, 0), "not where the authors"),
            (
                "example.org:5000/ghcr.io/crossplane-contrib/function-auto-ready:v0.7.0",
                Version(0, 7, 0),
                "not where the authors",
            ),
            ("ghcr.io/stranger/function-auto-ready:v0.7.0", Version(0, 7, 0), "not where the authors"),
        ] {
            let nearest = Nearest::to(package).unwrap();
            assert!(
                nearest.version == version && nearest.doubt.as_ref().is_some_and(|text| text.contains(doubt)),
                "{nearest:?}"
            );
        }
        assert_eq!(Nearest::to("ghcr.io/crossplane-contrib/function-auto-ready-plus:v0.7.0"), None);
    }
}
