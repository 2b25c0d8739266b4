//! A function's HorizontalPodAutoscaler, which Kubeless's manifests have in a version that Kubernetes has dropped.

use flatplane_api::serverless::function::Spec;
use flatplane_object::{Object, is_zero, object};
use serde_json::{Value, json};

use super::{generated, pin, withhold_labels};
use crate::{
    Problem, Rights, Wanted,
    bundle::{Stack, locked_out},
    overlay::{overlay, override_with, without_nulls},
    reach,
};

const API_VERSION: &str = "autoscaling/v2";
const KIND: &str = "HorizontalPodAutoscaler";
const FIELD: &str = "spec.horizontalPodAutoscaler";

/// The autoscaler that the spec asks for. If a Bundle makes one of the same name, the spec overrides that instead.
pub(super) fn add(
    function: &Object,
    spec: &Spec,
    stack: &mut Stack,
    ignored: &mut Vec<Problem>,
) -> Result<Option<Wanted>, Problem> {
    let mut top = Object::from_value(without_nulls(&json!(spec.horizontal_pod_autoscaler))).unwrap_or_default();
    top.remove(&["spec", "scaleTargetRef"]);
    // Kubeless writes an empty one into every manifest.
    if top.get(&["spec"]).and_then(Value::as_object).is_none_or(|fields| fields.values().all(is_zero)) {
        return Ok(None);
    }
    let mut metrics: Vec<Value> = top.items(&["spec", "metrics"]).iter().map(modern).collect();
    if let Some(percent) = top.remove(&["spec", "targetCPUUtilizationPercentage"]) {
        metrics.push(modern(
            &json!({"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": percent}}),
        ));
    }
    top.set_or_remove(&["spec", "metrics"], Some(metrics).filter(|metrics| !metrics.is_empty()));

    let mut own = generated(function, API_VERSION, KIND);
    let bundled = stack.objects.iter().position(|it| it.wanted.object.id().same_object(&own.id()));
    let locks = bundled.map(|index| stack.objects.remove(index)).map_or(Vec::new(), |bundled| {
        withhold_labels(&mut own, function, &bundled.locks);
        overlay(&mut own, &bundled.wanted.object);
        bundled.locks
    });
    ignored.extend(locked_out(FIELD, override_with(&mut own, &top, &locks)));
    own.set(
        &["spec", "scaleTargetRef"],
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": function.name()}),
    );
    pin(&mut own, function, API_VERSION, KIND)?;
    let rights = reach::of_annotations(&top).map_or(Rights::Ours, Rights::Author);
    Ok(Some(Wanted { rights, late: true, key: Some("horizontalPodAutoscaler".to_owned()), ..Wanted::new(own, FIELD) }))
}

/// Whether `object` sets the replicas of the Deployment `name`, as an autoscaler or KEDA's ScaledObject does.
pub(super) fn scales(object: &Object, name: &str) -> bool {
    let target = |field| object.text(&["spec", "scaleTargetRef", field]);
    target("name") == Some(name) && target("kind").is_none_or(|kind| kind == "Deployment")
}

/// A metric of autoscaling/v2beta1 as v2 has it. One that is in v2 already stays as it is.
fn modern(metric: &Value) -> Value {
    let mut metric = Object::from_value(metric.clone()).unwrap_or_default();
    for source in ["resource", "containerResource", "pods", "object", "external"] {
        let mut take = |field| metric.remove(&[source, field]);
        let name = take("metricName");
        let selector = name.as_ref().and_then(|_| take("selector").or_else(|| take("metricSelector")));
        let described = name.as_ref().filter(|_| source == "object").and_then(|_| take("target"));
        let targets = [
            ("Utilization", "averageUtilization", take("targetAverageUtilization")),
            ("AverageValue", "averageValue", take("targetAverageValue").or_else(|| take("averageValue"))),
            ("Value", "value", take("targetValue")),
        ];
        let target =
            targets.into_iter().find_map(|(r#type, field, value)| Some(json!({"type": r#type, field: value?})));
        let identity = name.map(|name| json!({"name": name, "selector": selector}));
        if target.is_some() || identity.is_some() {
            overlay(
                &mut metric,
                &object! {source: {"metric": identity, "describedObject": described, "target": target}},
            );
        }
    }
    metric.into()
}
