//! The contents of the Secrets and ConfigMaps that a Pod refers to.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::Kind;
use flatplane_plan::Reader;

use crate::template::Named;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Store {
    Secret,
    ConfigMap,
}

pub(crate) struct Sources<'a> {
    reader: &'a dyn Reader,
    namespace: &'a str,
    /// Every line of every Secret that was read, to be kept out of messages.
    pub(crate) secrets: BTreeSet<String>,
}

impl Store {
    /// Whichever of the two is given.
    pub(crate) fn either<'a>(secret: &'a Option<Named>, config_map: &'a Option<Named>) -> Option<(Self, &'a Named)> {
        secret.as_ref().map(|named| (Self::Secret, named)).or(config_map.as_ref().map(|named| (Self::ConfigMap, named)))
    }

    fn kind(self) -> Kind {
        Kind::new("v1", if self == Self::Secret { "Secret" } else { "ConfigMap" })
    }

    pub(crate) fn lacks(self, named: &Named, key: &str) -> String {
        format!("{} {:?} has no key {key:?}", self.kind().name(), named.name)
    }
}

impl<'a> Sources<'a> {
    pub(crate) fn new(reader: &'a dyn Reader, namespace: &'a str) -> Self {
        Self { reader, namespace, secrets: BTreeSet::new() }
    }

    /// Nothing, for one that is optional and missing.
    pub(crate) async fn read(&mut self, store: Store, named: &Named) -> Result<BTreeMap<String, Vec<u8>>, String> {
        let id = store.kind().in_namespace(Some(self.namespace), &named.name);
        let Some(object) = self.reader.get(&id).await.map_err(|error| format!("cannot read {id}: {error}"))? else {
            let missing = format!("there is no {} {:?} in {}", id.kind.name(), named.name, self.namespace);
            return if named.optional { Ok(BTreeMap::new()) } else { Err(missing) };
        };
        let (plain, encoded) = if store == Store::Secret { ("stringData", "data") } else { ("data", "binaryData") };
        let decode = |(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?));
        let mut data: BTreeMap<_, _> = object.strings(&[encoded]).into_iter().filter_map(decode).collect();
        data.extend(object.strings(&[plain]).into_iter().map(|(key, text)| (key, text.into_bytes())));
        if store == Store::Secret {
            let lines = data.values().filter_map(|bytes| str::from_utf8(bytes).ok()).flat_map(str::lines);
            self.secrets.extend(lines.map(str::to_owned));
        }
        Ok(data)
    }
}
