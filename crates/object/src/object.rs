//! A Kubernetes object as opaque JSON, with accessors for its metadata.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Id, Kind, Labels};

/// A JSON object. Its keys are sorted, as Go prints them.
pub type Map = serde_json::Map<String, Value>;

/// Any Kubernetes object. No field is dropped or checked: a missing or mistyped one reads as absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Map")]
pub struct Object(Value);

/// An entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
    pub block_owner_deletion: bool,
}

/// An object does not have the shape of the type it was read as.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{path}: {message}")]
pub struct DecodeError {
    /// The field at fault.
    pub path: String,
    /// What is wrong with it.
    pub message: String,
}

impl Default for Object {
    fn default() -> Self {
        Map::new().into()
    }
}

impl From<Map> for Object {
    fn from(map: Map) -> Self {
        Self(Value::Object(map))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        object.0
    }
}

/// Builds an [`Object`] with the syntax of [`serde_json::json!`].
#[macro_export]
macro_rules! object {
    ($($body:tt)*) => { $crate::Object::from_value(::serde_json::json!({ $($body)* })).unwrap_or_default() };
}

impl Object {
    /// An object with only the type, namespace and name of `id`.
    pub fn new(id: &Id) -> Self {
        let mut object = Self::default();
        object.set(&["apiVersion"], id.kind.api_version());
        object.set(&["kind"], id.kind.name());
        object.set(&["metadata", "name"], &*id.name);
        if let Some(namespace) = &id.namespace {
            object.set(&["metadata", "namespace"], &**namespace);
        }
        object
    }

    /// `value`, if it is a JSON object.
    pub fn from_value(value: Value) -> Option<Self> {
        value.is_object().then_some(Self(value))
    }

    /// The whole object.
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    /// The top-level fields, to change.
    pub fn fields_mut(&mut self) -> &mut Map {
        as_map(&mut self.0)
    }

    /// Reads the object as a typed one.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        serde_path_to_error::deserialize(&self.0)
            .map_err(|error| DecodeError { path: error.path().to_string(), message: error.into_inner().to_string() })
    }

    /// The value under these keys.
    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.0, |value, key| value.get(key))
    }

    /// The string under these keys, unless it is empty.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.as_str().filter(|text| !text.is_empty())
    }

    /// The items of the list under these keys.
    pub fn items(&self, path: &[&str]) -> &[Value] {
        self.get(path).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The string values of the map under these keys.
    pub fn strings(&self, path: &[&str]) -> Labels {
        let entries = self.get(path).and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    }

    /// Sets the value under these keys. Whatever on the way is not a JSON object becomes one.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        if let Some((last, parents)) = path.split_last() {
            let parent = parents.iter().fold(&mut self.0, |at, key| as_map(at).entry(*key).or_insert(Value::Null));
            as_map(parent).insert((*last).to_owned(), value.into());
        }
    }

    /// Sets the value under these keys, or removes it if there is none.
    pub fn set_or_remove(&mut self, path: &[&str], value: Option<impl Into<Value>>) {
        match value {
            Some(value) => self.set(path, value),
            None => drop(self.remove(path)),
        }
    }

    /// Removes and returns the value under these keys.
    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(&mut self.0, |at, key| at.get_mut(key))?.as_object_mut()?.remove(*last)
    }

    /// Its `apiVersion` and `kind`, each empty if missing.
    pub fn kind(&self) -> Kind {
        Kind::new(self.text(&["apiVersion"]).unwrap_or_default(), self.text(&["kind"]).unwrap_or_default())
    }

    /// Its type, namespace and name.
    pub fn id(&self) -> Id {
        self.kind().in_namespace(self.namespace(), self.name())
    }

    /// Its name, empty if missing.
    pub fn name(&self) -> &str {
        self.text(&["metadata", "name"]).unwrap_or_default()
    }

    /// Its namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.text(&["metadata", "namespace"])
    }

    /// Its UID, empty if missing.
    pub fn uid(&self) -> &str {
        self.text(&["metadata", "uid"]).unwrap_or_default()
    }

    /// Its resourceVersion, empty if missing.
    pub fn resource_version(&self) -> &str {
        self.text(&["metadata", "resourceVersion"]).unwrap_or_default()
    }

    /// Its generation.
    pub fn generation(&self) -> Option<i64> {
        self.get(&["metadata", "generation"])?.as_i64()
    }

    /// Whether it has been deleted and waits for its finalizers.
    pub fn is_deleting(&self) -> bool {
        self.text(&["metadata", "deletionTimestamp"]).is_some()
    }

    /// Whether it is annotated to be left alone.
    pub fn is_paused(&self) -> bool {
        self.annotation("crossplane.io/paused") == Some("true")
    }

    /// A label's value, unless it is empty.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.text(&["metadata", "labels", key])
    }

    /// All of its labels.
    pub fn labels(&self) -> Labels {
        self.strings(&["metadata", "labels"])
    }

    /// An annotation's value, unless it is empty.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.text(&["metadata", "annotations", key])
    }

    /// Whether it has this finalizer.
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.items(&["metadata", "finalizers"]).iter().any(|item| item == finalizer)
    }

    /// Adds the finalizer if it is missing.
    pub fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            let mut finalizers = self.items(&["metadata", "finalizers"]).to_vec();
            finalizers.push(finalizer.into());
            self.set(&["metadata", "finalizers"], finalizers);
        }
    }

    /// Removes the finalizer.
    pub fn remove_finalizer(&mut self, finalizer: &str) {
        let mut finalizers = self.items(&["metadata", "finalizers"]).to_vec();
        finalizers.retain(|item| item != finalizer);
        self.set(&["metadata", "finalizers"], finalizers);
    }

    /// The owner that controls it.
    pub fn controller(&self) -> Option<OwnerReference> {
        let mut owners = self.items(&["metadata", "ownerReferences"]).iter();
        let controller = owners.find(|owner| owner.get("controller") == Some(&Value::Bool(true)))?;
        // A controller that cannot be read is still somebody else.
        Some(OwnerReference::deserialize(controller).unwrap_or_default())
    }

    /// Whether `owner` controls it.
    pub fn is_controlled_by(&self, owner: &Self) -> bool {
        self.controller().is_some_and(|controller| controller.uid == owner.uid())
    }

    /// The owner that controls it, if that is not `owner`.
    pub fn other_controller(&self, owner: &Self) -> Option<OwnerReference> {
        self.controller().filter(|controller| controller.uid != owner.uid())
    }

    /// Adds a reference to `owner` that neither controls nor blocks, unless it has one of any kind.
    pub fn add_owner(&mut self, owner: &Self) {
        let mut owners = self.items(&["metadata", "ownerReferences"]).to_vec();
        if !owners.iter().any(|known| known.get("uid").is_some_and(|uid| uid == owner.uid())) {
            let (kind, name, uid) = (owner.kind(), owner.name(), owner.uid());
            owners.push(
                serde_json::json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "uid": uid}),
            );
            self.set(&["metadata", "ownerReferences"], owners);
        }
    }

    /// Makes `owner` its controller, in place of any other reference to `owner`. The caller checks
    /// [`Self::other_controller`] first.
    pub fn set_controller(&mut self, owner: &Self) {
        let kind = owner.kind();
        let reference = serde_json::json!({
            "apiVersion": kind.api_version(),
            "kind": kind.name(),
            "name": owner.name(),
            "uid": owner.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        });
        let mut owners = self.items(&["metadata", "ownerReferences"]).to_vec();
        match owners.iter_mut().find(|existing| existing.get("uid").is_some_and(|uid| uid == owner.uid())) {
            Some(existing) => *existing = reference,
            None => owners.push(reference),
        }
        self.set(&["metadata", "ownerReferences"], owners);
    }
}

/// Whether `value` is empty, as Go's `omitempty` has it.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn as_map(value: &mut Value) -> &mut Map {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            as_map(other)
        }
    }
}
