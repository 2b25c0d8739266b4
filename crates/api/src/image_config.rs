//! ImageConfig: settings for the packages whose images begin alike, and the choice among them.

use std::sync::Arc;

use flatplane_object::{Kind, Object};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    crd::{Column, Definition},
    package::{ImageConfigRef, PullSecret, RuntimeConfigRef},
    schema::{self, rule},
};

/// The reason in `appliedImageConfigRefs` for a rewrite.
pub const REWRITE: &str = "RewriteImage";
/// The reason for a pull secret.
pub const PULL_SECRET: &str = "SetImagePullSecret";
/// The reason for a check of signatures.
pub const VERIFY: &str = "VerifyImage";
/// The reason for a runtime configuration.
pub const RUNTIME: &str = "ConfigureRuntime";

/// ImageConfig, at its stored version.
pub fn kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1beta1", "ImageConfig")
}

/// Settings for the packages whose images begin with a prefix. For each setting, the longest prefix wins.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct ImageConfig {
    /// The images, and their settings.
    spec: Option<Spec>,
}

/// The images, and their settings.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The images that it is for.
    #[schemars(extend("x-kubernetes-validations" = [
        rule("size(self) > 0", "matchImages should have at least one element."),
    ]))]
    match_images: Vec<Match>,
    /// How to reach their registry.
    registry: Option<Registry>,
    /// Pulls them from elsewhere. The other settings are matched against the new name.
    rewrite_image: Option<Rewrite>,
    /// How they are run.
    runtime: Option<Runtime>,
    /// Who must have signed them.
    verification: Option<Verification>,
}

/// Some images.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct Match {
    /// How they are matched.
    #[schemars(extend("default" = "Prefix", "enum" = ["Prefix"]))]
    #[expect(dead_code, reason = "it has one value")]
    r#type: Option<String>,
    /// What they begin with, as the package spells it.
    prefix: String,
}

/// How to reach a registry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct Registry {
    /// Its credentials.
    authentication: Option<Authentication>,
}

/// Credentials.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Authentication {
    /// A pull secret in the control plane's namespace.
    pull_secret_ref: PullSecret,
}

/// Another place for images.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct Rewrite {
    /// Takes the place of the longest prefix that matched.
    prefix: String,
}

/// How packages are run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Runtime {
    /// Takes the place of each package's own runtimeConfigRef.
    config_ref: Option<RuntimeConfigRef>,
}

/// Who must have signed an image.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Verification {
    /// The kind of signature.
    #[schemars(extend("enum" = ["Cosign"]))]
    pub provider: String,
    /// The rules for cosign's signatures.
    pub cosign: Option<Cosign>,
}

/// The rules for cosign's signatures.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Cosign {
    /// One of these must have signed.
    pub authorities: Vec<Authority>,
}

/// A signer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Authority {
    /// Its name in messages.
    pub name: String,
    /// Its public key.
    pub key: Option<Key>,
    /// Its identity. Flatplane cannot check this, so an authority without a key never passes.
    pub keyless: Option<Keyless>,
    /// If there are any, it must have attested to one of them, in place of signing.
    #[serde(default)]
    pub attestations: Vec<Attestation>,
}

/// A public key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    /// Where it is, as PEM.
    pub secret_ref: SecretKey,
    /// The hash that was signed: sha256, sha384 or sha512.
    #[schemars(extend("default" = "sha256"))]
    pub hash_algorithm: String,
}

/// A key of a Secret in the control plane's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key.
    pub key: String,
}

/// A signer that is known by a certificate.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Keyless {
    /// Whom the certificate may name.
    pub identities: Vec<Identity>,
    /// Do without proof that the certificate was logged.
    #[serde(rename = "insecureIgnoreSCT")]
    pub insecure_ignore_sct: Option<bool>,
}

/// Whom a certificate names.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Who vouched for the signer.
    pub issuer: Option<String>,
    /// The same, as a regular expression.
    pub issuer_reg_exp: Option<String>,
    /// The signer.
    pub subject: Option<String>,
    /// The same, as a regular expression.
    pub subject_reg_exp: Option<String>,
}

/// A signed statement about an image.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attestation {
    /// Its name in messages.
    pub name: String,
    /// Its type: a URI, or one of cosign's short names.
    pub predicate_type: String,
}

/// What the ImageConfigs say of one image.
#[derive(Clone, Debug)]
pub struct Located {
    /// The image after any rewrite.
    pub resolved: String,
    /// The ImageConfigs that bear on pulling it, for [`REWRITE`], [`PULL_SECRET`] and [`VERIFY`] in that order.
    pub applied: Vec<ImageConfigRef>,
    /// A pull secret to use after the package's own.
    pub pull_secret: Option<String>,
    /// Who must have signed it.
    pub verification: Option<Verification>,
    /// What takes the place of the package's runtime configuration, after the entry that reports it.
    pub runtime_config: Option<(ImageConfigRef, RuntimeConfigRef)>,
}

/// An ImageConfig that matches and cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the ImageConfig {name} is not valid: {why}")]
pub struct Invalid {
    name: String,
    why: String,
}

/// Chooses among all ImageConfigs. Of two with prefixes of one length, the earlier wins.
pub fn locate(configs: &[Arc<Object>], image: &str) -> Result<Located, Invalid> {
    let mut applied = Vec::new();
    let resolved = match best(configs, image, REWRITE, |spec| spec.rewrite_image.clone())? {
        None => image.to_owned(),
        Some(Choice { by, value, .. }) if value.prefix.is_empty() => {
            return Err(Invalid { name: by.name, why: "spec.rewriteImage.prefix is empty".to_owned() });
        }
        Some(Choice { by, value, rest }) => {
            applied.push(by);
            value.prefix + rest
        }
    };
    let secret = |spec: &Spec| {
        let secret = &spec.registry.as_ref()?.authentication.as_ref()?.pull_secret_ref;
        Some(secret.name.clone()).filter(|name| !name.is_empty())
    };
    let pull_secret = best(configs, &resolved, PULL_SECRET, secret)?.map(|choice| choice.note(&mut applied));
    let verification = best(configs, &resolved, VERIFY, |spec| spec.verification.clone())?;
    let verification = verification.map(|choice| choice.note(&mut applied));
    let runtime = best(configs, &resolved, RUNTIME, |spec| spec.runtime.clone())?;
    let runtime_config = runtime.and_then(|Choice { by, value, .. }| Some((by, value.config_ref?)));
    Ok(Located { resolved, applied, pull_secret, verification, runtime_config })
}

struct Choice<'a, T> {
    by: ImageConfigRef,
    value: T,
    /// The image, less the prefix.
    rest: &'a str,
}

impl<T> Choice<'_, T> {
    fn note(self, applied: &mut Vec<ImageConfigRef>) -> T {
        applied.push(self.by);
        self.value
    }
}

fn best<'a, T>(
    configs: &[Arc<Object>],
    image: &'a str,
    reason: &str,
    setting: impl Fn(&Spec) -> Option<T>,
) -> Result<Option<Choice<'a, T>>, Invalid> {
    let mut best: Option<Choice<T>> = None;
    for config in configs {
        let name = || config.name().to_owned();
        // One that cannot be read may hold a rule for signatures, so it is not passed over.
        let read = config.decode::<ImageConfig>().map_err(|error| Invalid { name: name(), why: error.to_string() })?;
        let Some(spec) = read.spec else { continue };
        let rests = spec.match_images.iter().filter_map(|images| image.strip_prefix(&images.prefix));
        // An empty prefix matches nothing.
        let to_beat = best.as_ref().map_or(image, |choice| choice.rest).len();
        if let Some(rest) = rests.min_by_key(|rest| rest.len()).filter(|rest| rest.len() < to_beat)
            && let Some(value) = setting(&spec)
        {
            best = Some(Choice { by: ImageConfigRef { name: name(), reason: reason.to_owned() }, value, rest });
        }
    }
    Ok(best)
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "imageconfigs", schema::of::<ImageConfig>(), vec![Column::age()])
        .categories(&["crossplane"])
}
