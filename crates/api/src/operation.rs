//! Operation, CronOperation and WatchOperation: a pipeline that runs once, and what makes them.

use flatplane_object::{Kind, Labels, Object};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    common::{NameRef, Status},
    composition::Step,
    crd::{Column, Definition},
    schema::{self, rule},
};

const API_VERSION: &str = "ops.crossplane.io/v1alpha1";

/// Operation.
pub fn kind() -> Kind {
    Kind::new(API_VERSION, "Operation")
}

/// CronOperation.
pub fn cron_kind() -> Kind {
    Kind::new(API_VERSION, "CronOperation")
}

/// WatchOperation.
pub fn watch_kind() -> Kind {
    Kind::new(API_VERSION, "WatchOperation")
}

/// Runs a pipeline once, and applies what it desires.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Operation {
    /// What to run.
    pub spec: Spec,
    /// What has come of it.
    #[serde(default)]
    pub status: Progress,
}

/// An Operation's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// How it runs. Pipeline is the only mode.
    #[schemars(extend("default" = "Pipeline", "enum" = ["Pipeline"]))]
    pub mode: String,
    /// The functions to run, in order.
    #[schemars(length(min = 1, max = 99))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["step"]))]
    pub pipeline: Vec<Step>,
    /// After how many failures it gives up. The default is 5.
    pub retry_limit: Option<i64>,
}

/// An Operation's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Whether it has succeeded.
    #[serde(flatten)]
    pub status: Status,
    /// How often it has failed.
    pub failures: Option<i64>,
    /// The steps that had an output.
    #[serde(default)]
    pub pipeline: Vec<StepOutput>,
    /// The objects that it has applied.
    #[serde(default)]
    pub applied_resource_refs: Vec<Applied>,
}

/// What one step put out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct StepOutput {
    /// The step's name.
    pub step: String,
    /// Its output.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub output: Option<Object>,
}

/// Names an object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// What the specs of CronOperations and WatchOperations share.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    /// Each Operation.
    pub operation_template: Template,
    /// What happens when an Operation is due while another runs.
    #[schemars(extend("default" = "Allow"))]
    pub concurrency_policy: Option<Concurrency>,
    /// How many Operations that succeeded are kept.
    #[schemars(extend("default" = 3))]
    pub successful_history_limit: Option<i32>,
    /// How many Operations that failed are kept.
    #[schemars(extend("default" = 1))]
    pub failed_history_limit: Option<i32>,
}

/// An Operation to be made.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Template {
    /// Its metadata, of which the API server keeps nothing.
    #[serde(default)]
    #[schemars(with = "Option<Nothing>")]
    pub metadata: Option<Object>,
    /// Its spec.
    pub spec: Spec,
}

#[derive(JsonSchema)]
struct Nothing {}

/// What happens when an Operation is due while another runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Concurrency {
    /// Both run.
    Allow,
    /// It waits.
    Forbid,
    /// The other is deleted.
    Replace,
}

/// The status of a CronOperation.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct History {
    #[serde(flatten)]
    status: Status,
    /// When the last Operation was made.
    #[schemars(extend("format" = "date-time"))]
    last_schedule_time: Option<String>,
    /// When an Operation last succeeded.
    #[schemars(extend("format" = "date-time"))]
    last_successful_time: Option<String>,
    /// The Operations that have not ended.
    running_operation_refs: Option<Vec<NameRef>>,
}

/// Makes an Operation on a schedule.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CronOperation {
    /// What to run, and when.
    pub spec: CronSpec,
    /// What has run.
    #[schemars(with = "Option<History>")]
    pub status: Option<Object>,
}

/// A CronOperation's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronSpec {
    /// What to run.
    #[serde(flatten)]
    pub series: Series,
    /// When, in cron's five fields.
    pub schedule: String,
    /// How late an Operation may start, in seconds.
    pub starting_deadline_seconds: Option<i64>,
}

/// Makes an Operation when an object changes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct WatchOperation {
    /// What to run, and for which objects.
    pub spec: WatchSpec,
    /// What has run.
    #[schemars(with = "Option<History>")]
    pub status: Option<Object>,
}

/// A WatchOperation's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct WatchSpec {
    /// What to run.
    #[serde(flatten)]
    pub series: Series,
    /// The objects to watch.
    pub watch: Watch,
}

/// Chooses objects.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Watch {
    /// Their group and version.
    #[schemars(extend("x-kubernetes-validations" = [rule("self == oldSelf", "apiVersion is immutable")]))]
    pub api_version: String,
    /// Their kind.
    #[schemars(extend("x-kubernetes-validations" = [rule("self == oldSelf", "kind is immutable")]))]
    pub kind: String,
    /// The labels that they must have.
    #[serde(default)]
    pub match_labels: Labels,
    /// The namespace to look in, or all.
    pub namespace: Option<String>,
}

pub(crate) fn definitions() -> [Definition; 3] {
    let typed = |r#type: &str, name, path| Column { r#type: r#type.into(), ..Column::text(name, path) };
    let synced = || Column::condition("SYNCED", "Synced");
    let times = || {
        [
            typed("date", "LAST SCHEDULE", ".status.lastScheduleTime"),
            typed("date", "LAST SUCCESS", ".status.lastSuccessfulTime"),
        ]
    };
    let define = |kind: Kind, plural, short, schema: Object, mut columns: Vec<Column>| {
        columns.push(Column::age());
        Definition::new(&kind, plural, schema.into(), columns).categories(&["crossplane"]).short_names(&[short])
    };
    let template = ["properties", "spec", "properties", "operationTemplate"];
    let own = vec![synced(), Column::condition("SUCCEEDED", "Succeeded")];
    let cron = [Column::text("SCHEDULE", ".spec.schedule"), synced(), Column::condition("SCHEDULING", "Scheduling")];
    let watch = [
        Column::text("KIND", ".spec.watch.kind"),
        typed("integer", "COUNT", ".status.watchingResources"),
        synced(),
        Column::condition("WATCHING", "Watching"),
    ];
    let mut watching = without_credentials_rule(schema::of::<WatchOperation>(), &template);
    let count = json!({"type": "integer", "format": "int64", "description": "How many objects are watched."});
    watching.set(&["properties", "status", "properties", "watchingResources"], count);
    let scheduled = without_credentials_rule(schema::of::<CronOperation>(), &template);
    [
        define(kind(), "operations", "ops", without_credentials_rule(schema::of::<Operation>(), &[]), own),
        define(cron_kind(), "cronoperations", "cronops", scheduled, cron.into_iter().chain(times()).collect()),
        define(watch_kind(), "watchoperations", "watchops", watching, watch.into_iter().chain(times()).collect()),
    ]
}

/// Unlike a Composition's, the steps of the Operation `at` this path may have credentials from nowhere.
fn without_credentials_rule(schema: Value, at: &[&str]) -> Object {
    let mut schema = Object::from_value(schema).unwrap_or_default();
    let step = ["properties", "spec", "properties", "pipeline", "items"];
    schema.remove(&[at, &step, &["properties", "credentials", "items", "x-kubernetes-validations"]].concat());
    schema
}
