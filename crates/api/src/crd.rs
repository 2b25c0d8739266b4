//! The parts of a CustomResourceDefinition, which print as the API server stores them: defaults in, zero values out.

use flatplane_object::{Kind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::nullable;

/// What a type is called.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Names {
    /// The kind, in CamelCase.
    pub kind: String,
    /// The lower-case plural, used in URLs.
    pub plural: String,
    /// The lower-case singular. The default is the kind in lower case.
    pub singular: Option<String>,
    /// The kind of a list. The default is the kind followed by `List`.
    pub list_kind: Option<String>,
    /// Abbreviations that kubectl accepts.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub short_names: Vec<String>,
    /// Groups of types that kubectl lists together.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub categories: Vec<String>,
}

/// A column of `kubectl get`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    /// The heading.
    pub name: String,
    /// The OpenAPI type of the value.
    pub r#type: String,
    /// Where the value is in the object.
    pub json_path: String,
    /// The OpenAPI format of the value.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    pub format: String,
    /// What the column shows.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    pub description: String,
    /// Above 0, the column is shown only in wide output.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    pub priority: i32,
}

/// Where the scale subresource finds its fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scale {
    /// The path of the desired number of replicas.
    pub spec_replicas_path: String,
    /// The path of the observed number of replicas.
    pub status_replicas_path: String,
    /// The path of the replicas' label selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector_path: Option<String>,
}

/// How objects are converted between versions.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversion {
    /// `None` changes only the apiVersion; `Webhook` calls a server.
    pub strategy: String,
    /// The server to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
}

/// A conversion webhook.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// How to reach it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_config: Option<ClientConfig>,
    /// The versions of ConversionReview that it understands, the preferred one first.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub conversion_review_versions: Vec<String>,
}

/// Where a webhook is, by URL or by Service.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    /// Its HTTPS URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceRef>,
    /// The PEM certificates that its own is checked against, in base64.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    #[schemars(extend("format" = "byte"))]
    pub ca_bundle: String,
}

/// A port of a Service.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServiceRef {
    /// The Service's namespace.
    pub namespace: String,
    /// The Service's name.
    pub name: String,
    /// The URL path to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The port. The default is 443.
    pub port: Option<i32>,
}

/// A CRD's spec.
#[derive(Debug, Serialize)]
pub(crate) struct Definition {
    pub(crate) group: String,
    pub(crate) names: Names,
    pub(crate) scope: Scope,
    pub(crate) versions: Vec<Version>,
    pub(crate) conversion: Option<Conversion>,
}

#[derive(Debug, Serialize)]
pub(crate) enum Scope {
    Cluster,
    Namespaced,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Version {
    pub(crate) name: String,
    pub(crate) served: bool,
    pub(crate) storage: bool,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) deprecated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deprecation_warning: Option<String>,
    pub(crate) schema: Value,
    pub(crate) subresources: Value,
    pub(crate) additional_printer_columns: Vec<Column>,
}

impl Definition {
    /// A cluster-scoped type, stored at `kind`'s version. It has a status subresource if it has a status.
    pub(crate) fn new(kind: &Kind, plural: &str, schema: Value, columns: Vec<Column>) -> Self {
        let has_status = schema.pointer("/properties/status").is_some();
        let stored = Version {
            name: kind.version().into(),
            served: true,
            storage: true,
            deprecated: false,
            deprecation_warning: None,
            schema: json!({"openAPIV3Schema": schema}),
            subresources: if has_status { json!({"status": {}}) } else { json!({}) },
            additional_printer_columns: columns,
        };
        Self {
            group: kind.group().into(),
            names: Names { kind: kind.name().into(), plural: plural.into(), ..Names::default() },
            scope: Scope::Cluster,
            versions: vec![stored],
            conversion: None,
        }
    }

    pub(crate) fn namespaced(self) -> Self {
        Self { scope: Scope::Namespaced, ..self }
    }

    pub(crate) fn categories(mut self, categories: &[&str]) -> Self {
        self.names.categories = categories.iter().map(|&name| name.into()).collect();
        self
    }

    pub(crate) fn short_names(mut self, names: &[&str]) -> Self {
        self.names.short_names = names.iter().map(|&name| name.into()).collect();
        self
    }

    /// Serves the stored version under another name too, with its own schema if one is given.
    pub(crate) fn also_served_as(mut self, name: &str, schema: Option<Value>) -> Self {
        if let Some(stored) = self.versions.first().cloned() {
            let schema = schema.map_or(stored.schema, |schema| json!({"openAPIV3Schema": schema}));
            self.versions.push(Version { name: name.into(), storage: false, schema, ..stored });
        }
        self
    }

    pub(crate) fn deprecate(mut self, name: &str, warning: &str) -> Self {
        for version in self.versions.iter_mut().filter(|version| version.name == name) {
            version.deprecated = true;
            version.deprecation_warning = Some(warning.into());
        }
        self
    }

    /// The whole CRD, with the defaults that the API server would fill in.
    pub(crate) fn into_object(mut self) -> Object {
        let Names { kind, singular, list_kind, .. } = &mut self.names;
        *singular = singular.take().filter(|name| !name.is_empty()).or_else(|| Some(kind.to_lowercase()));
        *list_kind = list_kind.take().filter(|name| !name.is_empty()).or_else(|| Some(format!("{kind}List")));
        let conversion = self.conversion.get_or_insert_with(|| Conversion { strategy: "None".into(), webhook: None });
        if let Some(Webhook { client_config: Some(ClientConfig { service: Some(service), .. }), .. }) =
            &mut conversion.webhook
        {
            service.port.get_or_insert(443);
        }
        let mut crd = Object::new(&Kind::crd().named(&format!("{}.{}", self.names.plural, self.group)));
        crd.set(&["spec"], json!(self));
        crd
    }
}

impl Column {
    pub(crate) fn text(name: &str, json_path: &str) -> Self {
        Self { name: name.into(), r#type: "string".into(), json_path: json_path.into(), ..Self::default() }
    }

    pub(crate) fn condition(name: &str, condition: &str) -> Self {
        Self::text(name, &format!(".status.conditions[?(@.type=='{condition}')].status"))
    }

    pub(crate) fn age() -> Self {
        Self { r#type: "date".into(), ..Self::text("AGE", ".metadata.creationTimestamp") }
    }

    pub(crate) fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }
}

/// Whether Go's `omitempty` leaves the value out.
pub(crate) fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
