//! Intercept and InterceptMessage: a function's calls on their way to a developer's machine. Both are Flatplane's own.

use flatplane_object::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    crd::{Column, Definition},
    schema,
};

const API_VERSION: &str = "flatplane.dev/v1alpha1";
/// The plural of Intercept.
pub const PLURAL: &str = "intercepts";
/// The plural of InterceptMessage.
pub const MESSAGE_PLURAL: &str = "interceptmessages";
/// On a message, the name of its intercept.
pub const LABEL: &str = "flatplane.dev/intercept";

/// Intercept, at its stored version.
pub fn kind() -> Kind {
    Kind::new(API_VERSION, "Intercept")
}

/// InterceptMessage, at its stored version.
pub fn message_kind() -> Kind {
    Kind::new(API_VERSION, "InterceptMessage")
}

/// Sends a function's calls for some composites to `flatplane intercept`, which makes and renews it. Delete it to end
/// that.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Intercept {
    /// Which calls, and for whom.
    pub spec: Spec,
    /// What the engine makes of it.
    pub status: Option<Status>,
}

/// An intercept's spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// What is fixed for as long as it lasts.
    #[schemars(extend("x-kubernetes-validations" = [schema::immutable()]))]
    pub terms: Terms,
    /// When it ends unless it is renewed, by its owner's clock. The engine goes by when it last saw this change.
    #[schemars(extend("format" = "date-time"))]
    pub expires: String,
    /// How often the owner's function has started again. Each time, the chosen composites are reconciled.
    #[serde(default)]
    pub restarts: i32,
}

/// What an intercept asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// The name of the Function.
    pub function: String,
    /// The composites whose calls are meant: those that match every field. With none, all.
    pub composites: Choice,
    /// Who made it. An admission policy lets nobody else make or renew it in that name.
    pub owner: Owner,
    /// The X25519 key to which messages are sealed, in base64.
    pub public_key: String,
    /// Send copies of the calls, which the usual function still answers.
    #[serde(default)]
    pub record_only: bool,
    /// Send secret values too, where the owner may read them.
    #[serde(default)]
    pub with_secrets: bool,
    /// Delete the children that the owner's function leaves out.
    #[serde(default)]
    pub allow_delete: bool,
}

/// Some composites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    /// Their API group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Their kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Their namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Their name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A label selector, as kubectl takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
}

/// A user, as the API server knows them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// Their name.
    pub username: String,
    /// Their groups.
    #[serde(default)]
    pub groups: Vec<String>,
}

/// An intercept's status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Active or Refused.
    pub state: State,
    /// Why it is refused, or how many composites it began with.
    pub message: String,
}

/// Whether an intercept takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    /// It does.
    Active,
    /// It does not.
    Refused,
}

/// A call or a notice from the engine to the owner of an Intercept. It lasts until it is answered or read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Message {
    /// What the engine says, sealed to the intercept's key, in base64.
    pub sealed: String,
    /// Whether it waits for an answer. If not, its reader deletes it.
    #[serde(default)]
    pub awaited: bool,
    /// The answer, sealed to a key that came with the call, in base64.
    pub answer: Option<String>,
}

pub(crate) fn definition() -> Definition {
    let term = |name, field: &str| Column::text(name, &format!(".spec.terms.{field}"));
    let flag = |name, field| Column { r#type: "boolean".into(), ..term(name, field) }.wide();
    let columns = vec![
        term("FUNCTION", "function"),
        term("OWNER", "owner.username"),
        Column::text("STATE", ".status.state"),
        Column::text("EXPIRES", ".spec.expires"),
        Column::age(),
        term("KIND", "composites.kind").wide(),
        term("NAMESPACE", "composites.namespace").wide(),
        term("COMPOSITE", "composites.name").wide(),
        term("SELECTOR", "composites.selector").wide(),
        flag("RECORD-ONLY", "recordOnly"),
        flag("SECRETS", "withSecrets"),
        flag("DELETES", "allowDelete"),
    ];
    let mut schema = schema::of::<Intercept>();
    schema.as_object_mut().map(|root| root.insert("required".into(), json!(["spec"])));
    Definition::new(&kind(), PLURAL, schema, columns)
}

pub(crate) fn message_definition() -> Definition {
    Definition::new(&message_kind(), MESSAGE_PLURAL, schema::of::<Message>(), vec![Column::age()])
}
