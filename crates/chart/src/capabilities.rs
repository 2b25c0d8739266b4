//! What a chart is told about the cluster: `.Capabilities`.

use std::sync::Arc;

use flatplane_gotemplate::{Function, Json, List, Opaque, Type, Value};

use crate::Error;

/// The release of Helm that we match, and the Kubernetes that it was built for.
const HELM_VERSION: &str = "v4.2.0";
const KUBE_VERSION: [u64; 3] = [1, 36, 0];

/// The group versions that are compiled into that release.
const API_VERSIONS: &str = include_str!("api_versions.txt");

/// The cluster that a chart is rendered for. The default is the one that `helm template` assumes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    kube_version: KubeVersion,
    api_versions: ApiVersions,
}

impl Default for Capabilities {
    fn default() -> Self {
        let [major, minor, patch] = KUBE_VERSION;
        let version = format!("v{major}.{minor}.{patch}");
        Self {
            kube_version: KubeVersion { numbers: version.clone(), version, major, minor },
            api_versions: ApiVersions(Arc::new(API_VERSIONS.lines().map(String::from).collect())),
        }
    }
}

impl Capabilities {
    /// As `--kube-version`. It takes an API server's `gitVersion`, such as `v1.33.4-gke.1245000`.
    pub fn with_kube_version(self, version: &str) -> Result<Self, Error> {
        let bare = version.strip_prefix('v').unwrap_or(version);
        let leading = bare.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let numbers: Vec<u64> = leading.split('.').map_while(|number| number.parse().ok()).collect();
        let [major, minor, ..] = *numbers else {
            return Err(Error::Input(format!("{version:?} is not a Kubernetes version")));
        };
        let numbers = format!("v{}", numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("."));
        Ok(Self { kube_version: KubeVersion { version: format!("v{bare}"), numbers, major, minor }, ..self })
    }

    /// As `--api-versions`: adds to those that Helm knows. Charts ask for `group/version` or `group/version/Kind`.
    pub fn with_api_versions(mut self, versions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.api_versions.0).extend(versions.into_iter().map(Into::into));
        self
    }

    /// The version without a vendor's suffix, which would make it a prerelease.
    pub(crate) fn plain_kube_version(&self) -> &str {
        &self.kube_version.numbers
    }
}

impl Opaque for Capabilities {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("KubeVersion", Value::opaque(self.kube_version.clone())),
            ("APIVersions", Value::opaque(self.api_versions.clone())),
            ("HelmVersion", Value::opaque(HelmVersion)),
        ]
    }

    /// Some charts tell Helm 3 from Helm 2 by the braces at the end of this.
    fn string(&self) -> Option<String> {
        let KubeVersion { version, numbers, major, minor } = &self.kube_version;
        let (apis, helm) = (self.api_versions.0.join(" "), HelmVersion::texts().join(" "));
        Some(format!("{{{{{version} {numbers} {major} {minor}}} [{apis}] {{{helm}}}}}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct KubeVersion {
    version: String,
    numbers: String,
    major: u64,
    minor: u64,
}

impl Opaque for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.version.as_str().into()),
            ("Major", self.major.to_string().into()),
            ("Minor", self.minor.to_string().into()),
        ]
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: &[Function] =
            &[Function::new("GitVersion", &[], |_, args| Ok(args.receiver::<KubeVersion>()?.version.as_str().into()))];
        METHODS
    }

    fn string(&self) -> Option<String> {
        Some(self.numbers.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ApiVersions(Arc<Vec<String>>);

impl Opaque for ApiVersions {
    fn type_name(&self) -> &'static str {
        "common.VersionSet"
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: &[Function] = &[Function::new("Has", &[Type::String], |_, args| {
            Ok(args.receiver::<ApiVersions>()?.0.iter().any(|version| version.as_bytes() == args.bytes(0)).into())
        })];
        METHODS
    }

    fn underlying(&self) -> Option<Value> {
        Some(List::strings(self.0.iter().map(String::as_str)).into())
    }
}

#[derive(Debug)]
struct HelmVersion;

impl HelmVersion {
    /// Those that describe a build of Helm are empty.
    fn texts() -> [String; 5] {
        let [major, minor, _] = KUBE_VERSION;
        [HELM_VERSION.into(), String::new(), String::new(), String::new(), format!("v{major}.{minor}")]
    }
}

impl Opaque for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let names = ["Version", "GitCommit", "GitTreeState", "GoVersion", "KubeClientVersion"];
        names.into_iter().zip(Self::texts().map(Value::from)).collect()
    }

    fn json(&self) -> Json {
        let [version, .., client] = Self::texts().map(Value::from);
        Json::Struct(vec![("version", version), ("kube_client_version", client)])
    }
}
