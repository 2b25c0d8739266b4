//! Registry credentials from image pull secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use flatplane_oci::Keychain;
use flatplane_plan::Reader;

const KEYS: [&str; 2] = [".dockerconfigjson", ".dockercfg"];

/// The names in a package's or a revision's `packagePullSecrets`.
pub fn names(package: &Object) -> impl Iterator<Item = &str> {
    package.items(&["spec", "packagePullSecrets"]).iter().filter_map(|secret| secret.get("name")?.as_str())
}

/// The logins in the Secrets of these names; of two for one host, the earlier. As for a Pod, one that is missing is
/// passed over.
pub async fn keychain(reader: &dyn Reader, namespace: &str, names: &[&str]) -> Result<Keychain, String> {
    let mut keychain = Keychain::default();
    for name in names.iter().rev() {
        let id = Kind::secret().in_namespace(Some(namespace), name);
        let unusable = |why: &dyn std::fmt::Display| format!("cannot use the pull secret {id}: {why}");
        let Some(secret) = reader.get(&id).await.map_err(|error| unusable(&error))? else { continue };
        let config = KEYS.iter().find_map(|key| BASE64_STANDARD.decode(secret.text(&["data", key])?).ok());
        let config = config.ok_or_else(|| unusable(&"it has no key .dockerconfigjson"))?;
        keychain.merge(&Keychain::from_docker_config(&config).map_err(|error| unusable(&error))?);
    }
    Ok(keychain)
}
