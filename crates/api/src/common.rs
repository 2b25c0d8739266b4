//! Small types that several kinds share.

use flatplane_object::{Condition, Kind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::schema;

/// Names a type of object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TypeRef {
    /// The type's group and version.
    pub api_version: String,
    /// The type's kind.
    pub kind: String,
}

/// Names an object whose type is implied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The object's name.
    pub name: String,
}

/// What was last observed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Status {
    /// The latest observations, one of each type.
    #[serde(default)]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// Makes `owner` the controller, named at its stored version `kind` whichever version it was read at.
pub(crate) fn set_controller(object: &mut Object, owner: &Object, kind: &Kind) {
    let mut stored = Object::new(&kind.named(owner.name()));
    stored.set(&["metadata", "uid"], owner.uid());
    object.set_controller(&stored);
}

/// Reads `null` as an empty value, as Go does. The API server drops such nulls, but files have them.
pub(crate) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
