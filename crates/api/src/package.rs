//! What every kind of package, and every kind of package revision, has in common.
//!
//! A kind's own module flattens these parts into its spec and status, with the `Runtime` ones if it runs a Pod.

use flatplane_object::{Condition, Kind, Labels};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    crd::{Column, Definition},
    schema::{self, rule},
};

const QUALIFIED_IMAGE: &str =
    r"self.matches('^[^\\.\\/]+(\\.[^\\.\\/]+)+(\\/[^\\/:@]+)+(:[^:@]+(@sha256.+)?|@sha256.+)$')";
const UNQUALIFIED_IMAGE: &str = "must be a fully qualified image name, including the registry, repository, and tag or \
    digest. For example, 'registry.example.com/repo/package:tag' or \
    'registry.example.com/repo/package[:tag]@sha256:1234567890abcdef1234567890abcdef1234567890abcdef1234567890abcdef'.";

/// On a revision, the name of its package.
pub const PACKAGE_LABEL: &str = "pkg.crossplane.io/package";

/// The three kinds of package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is the kind of that name")]
pub enum PackageKind {
    Configuration,
    Function,
    Provider,
}

impl PackageKind {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Configuration, Self::Function, Self::Provider];

    /// The one that `kind` is, or whose revision it is.
    pub fn of(kind: &Kind) -> Option<Self> {
        let name = kind.name().strip_suffix("Revision").unwrap_or(kind.name());
        Self::ALL.into_iter().find(|known| known.name() == name && known.kind().group() == kind.group())
    }

    /// As in a manifest's `kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Configuration => "Configuration",
            Self::Function => "Function",
            Self::Provider => "Provider",
        }
    }

    /// The package, at its stored version.
    pub fn kind(self) -> Kind {
        Kind::new("pkg.crossplane.io/v1", self.name())
    }

    /// Its revision, at its stored version.
    pub fn revision_kind(self) -> Kind {
        Kind::new("pkg.crossplane.io/v1", &format!("{}Revision", self.name()))
    }
}

/// Which package to install.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The package's image, with its registry and a tag or digest.
    #[schemars(extend("x-kubernetes-validations" = [rule(QUALIFIED_IMAGE, UNQUALIFIED_IMAGE)]))]
    pub package: String,
    /// Whether a new revision becomes active by itself: Automatic or Manual.
    #[schemars(extend("default" = "Automatic"))]
    pub revision_activation_policy: Option<String>,
    /// How many inactive revisions to keep. 0 keeps all of them.
    #[schemars(extend("default" = 1))]
    pub revision_history_limit: Option<i64>,
    /// How to install it.
    #[serde(flatten)]
    pub options: Options,
}

/// The spec of a package that runs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SpecWithRuntime {
    /// What every package has.
    #[serde(flatten)]
    pub package: Spec,
    /// How it is run.
    #[serde(flatten)]
    pub runtime: Runtime,
}

/// The settings that a package hands down to its revisions.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// When to pull the image: IfNotPresent, Always or Never.
    #[schemars(extend("default" = "IfNotPresent"))]
    pub package_pull_policy: Option<String>,
    /// Secrets, in the control plane's namespace, with credentials for the registry.
    #[serde(default)]
    pub package_pull_secrets: Vec<PullSecret>,
    /// Install the package whichever version of Crossplane it asks for.
    #[serde(default)]
    pub ignore_crossplane_constraints: bool,
    /// Install the package without its dependencies.
    #[serde(default)]
    pub skip_dependency_resolution: bool,
    /// Labels for the objects that the package installs.
    #[serde(default)]
    pub common_labels: Labels,
    /// Annotations for the objects that the package installs.
    #[serde(default)]
    pub common_annotations: Labels,
}

/// Names a Secret with credentials for a registry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct PullSecret {
    /// The Secret's name.
    #[serde(default)]
    pub name: String,
}

/// How a package's Pods are run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    /// The object that configures the package's Pods.
    #[schemars(extend("default" = {"name": "default"}))]
    pub runtime_config_ref: Option<RuntimeConfigRef>,
}

/// Names a runtime configuration.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeConfigRef {
    /// Its group and version.
    #[schemars(extend("default" = "pkg.crossplane.io/v1beta1"))]
    pub api_version: Option<String>,
    /// Its kind.
    #[schemars(extend("default" = "DeploymentRuntimeConfig"))]
    pub kind: Option<String>,
    /// Its name.
    pub name: String,
}

/// What is installed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The latest observations, one of each type.
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The name of the newest revision.
    pub current_revision: Option<String>,
    /// The value of spec.package that the newest revision was made from.
    pub current_identifier: Option<String>,
    /// The image after ImageConfigs rewrote it.
    pub resolved_package: Option<String>,
    /// The ImageConfigs that were used.
    pub applied_image_config_refs: Vec<ImageConfigRef>,
}

/// An ImageConfig that was used.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ImageConfigRef {
    /// Its name.
    pub name: String,
    /// What it was used for.
    pub reason: String,
}

/// Which image a revision installs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSpec {
    /// The package's image.
    pub image: String,
    /// Active or Inactive.
    pub desired_state: String,
    /// The revision's number. The lowest are deleted first.
    pub revision: i64,
    /// How to install it.
    #[serde(flatten)]
    pub options: Options,
}

/// The spec of a revision that runs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RevisionSpecWithRuntime {
    /// What every package revision has.
    #[serde(flatten)]
    pub package: RevisionSpec,
    /// How it is run.
    #[serde(flatten)]
    pub runtime: Runtime,
    /// Where its certificates go.
    #[serde(flatten)]
    pub secrets: RuntimeSecrets,
}

/// The Secrets that hold a runtime's certificates.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeSecrets {
    /// The Secret with the certificate that the runtime serves with.
    pub tls_server_secret_name: Option<String>,
    /// The Secret with the certificate that the runtime calls with.
    pub tls_client_secret_name: Option<String>,
}

/// What a revision installed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RevisionStatus {
    /// The latest observations, one of each type.
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The objects that the revision installed.
    pub object_refs: Vec<ObjectRef>,
    /// How many packages it depends on.
    pub found_dependencies: Option<i64>,
    /// How many of those are installed.
    pub installed_dependencies: Option<i64>,
    /// How many of those are installed at a version that does not fit.
    pub invalid_dependencies: Option<i64>,
    /// The image after ImageConfigs rewrote it.
    pub resolved_image: Option<String>,
    /// The ImageConfigs that were used.
    pub applied_image_config_refs: Vec<ImageConfigRef>,
    /// What the package says that it can do.
    pub capabilities: Vec<String>,
}

/// Names a cluster-scoped object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Option<String>,
}

/// The CRD of the package type `T`.
pub(crate) fn definition<T: JsonSchema>(kind: &Kind, plural: &str) -> Definition {
    let columns = vec![
        Column::condition("INSTALLED", "Installed"),
        Column::condition("HEALTHY", "Healthy"),
        Column::text("PACKAGE", ".spec.package"),
        Column::age(),
    ];
    Definition::new(kind, plural, schema::of::<T>(), columns).categories(&["crossplane", "pkg"])
}

/// The CRD of the revision type `T`, which reports on a runtime if it has one.
pub(crate) fn revision_definition<T: JsonSchema>(kind: &Kind, plural: &str) -> Definition {
    let schema = schema::of::<T>();
    let mut columns = vec![Column::condition("HEALTHY", "RevisionHealthy")];
    if schema.pointer("/properties/spec/properties/runtimeConfigRef").is_some() {
        columns.push(Column::condition("RUNTIME", "RuntimeHealthy"));
    }
    columns.extend([
        Column::text("IMAGE", ".spec.image"),
        Column::text("STATE", ".spec.desiredState"),
        Column::age(),
        Column::text("REVISION", ".spec.revision").wide(),
        Column::text("DEP-FOUND", ".status.foundDependencies").wide(),
        Column::text("DEP-INSTALLED", ".status.installedDependencies").wide(),
    ]);
    Definition::new(kind, plural, schema, columns).categories(&["crossplane", "pkgrev"])
}
