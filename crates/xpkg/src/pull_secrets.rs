//! Registry credentials from image pull secrets. As for a Pod, a Secret that is missing is passed over.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Kind, Object};
use flatplane_oci::{Keychain, Logins};
use flatplane_plan::Reader;

use crate::{Error, Result};

const KEYS: [&str; 2] = [".dockerconfigjson", ".dockercfg"];

/// The names in a package's or a revision's `packagePullSecrets`.
pub fn names(package: &Object) -> impl Iterator<Item = &str> {
    listed(package, &["spec", "packagePullSecrets"])
}

pub(crate) fn listed<'a>(object: &'a Object, path: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
    object.items(path).iter().filter_map(|secret| secret.get("name")?.as_str()).filter(|name| !name.is_empty())
}

/// The logins in the Secrets of these names, by exact host; of two for one host, the earlier.
pub async fn keychain(reader: &dyn Reader, namespace: &str, names: &[&str]) -> Result<Keychain, String> {
    let mut keychain = Keychain::default();
    for name in names.iter().rev() {
        let add = |json: &[u8]| Keychain::from_docker_config(json).map(|more| keychain.merge(&more));
        read(reader, namespace, name, add).await.map_err(|error| error.to_string())?;
    }
    Ok(keychain)
}

/// The logins in the Secrets of these names, to be matched to an image.
pub async fn logins(reader: &dyn Reader, namespace: &str, names: &[&str]) -> Result<Logins> {
    let mut logins = Logins::default();
    for name in names {
        read(reader, namespace, name, |json| logins.add(json)).await?;
    }
    Ok(logins)
}

pub(crate) async fn read(
    reader: &dyn Reader,
    namespace: &str,
    name: &str,
    add: impl FnOnce(&[u8]) -> flatplane_oci::Result<()>,
) -> Result<()> {
    let id = secret(namespace, name);
    let unusable = |why: String| Error::PullSecret { secret: id.to_string(), why };
    let Some(secret) = reader.get(&id).await? else { return Ok(()) };
    let config = KEYS.iter().find_map(|key| value(&secret, key));
    add(&config.ok_or_else(|| unusable("it has no key .dockerconfigjson".to_owned()))?)
        .map_err(|error| unusable(error.to_string()))
}

pub(crate) fn secret(namespace: &str, name: &str) -> Id {
    Kind::secret().in_namespace(Some(namespace), name)
}

pub(crate) fn value(secret: &Object, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.text(&["data", key])?).ok()
}
