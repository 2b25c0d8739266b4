//! A cron trigger's CronJob.

use flatplane_api::serverless::trigger::{CronJobTrigger, CronSpec};
use flatplane_object::{Condition, Kind, Labels, Object, condition::Status, object};
use flatplane_plan::Reader;
use serde_json::{Value, json};

use super::{OVERRIDE, Target, generated, given, overridden, read_override};
use crate::{
    Problem, Rights, Settings, Wanted, author,
    children::is_owned,
    function::{USER, confinement, literal, literal_env},
    overlay::{overlay, without_nulls},
    reach, short_hash,
};

const PROGRAM: &str = include_str!("../../../../runtimes/call.py");
/// The program's exit code once a handler may have run. To start it again would run that handler twice.
const FAILED: u8 = 3;
const CONTAINER: &str = "trigger";
const JOB: &[&str] = &["spec", "jobTemplate"];
const TEMPLATE: &[&str] = &["spec", "jobTemplate", "spec", "template"];
const CONTAINERS: &[&str] = &["spec", "jobTemplate", "spec", "template", "spec", "containers"];
/// Kubernetes adds eleven characters to name a Job.
const LONGEST_NAME: usize = 52;
/// Linux starts no program with a variable of 128 KiB.
const LONGEST_PAYLOAD: usize = 127 * 1024;
/// What a Job gets beyond the function's timeout: to pull its image, and to try again after an outage.
const SPARE_SECONDS: u32 = 120;
const HARMLESS: [&str; 8] = [
    "concurrencyPolicy",
    "failedJobsHistoryLimit",
    "jobTemplate",
    "schedule",
    "startingDeadlineSeconds",
    "successfulJobsHistoryLimit",
    "suspend",
    "timeZone",
];
const HARMLESS_IN_JOB: [&str; 5] =
    ["activeDeadlineSeconds", "backoffLimit", "podFailurePolicy", "template", "ttlSecondsAfterFinished"];

pub(super) async fn expand(
    trigger: &Object,
    target: &Target,
    reader: &dyn Reader,
    settings: &Settings,
) -> Result<Wanted, Problem> {
    let spec = trigger.decode::<CronJobTrigger>().map_err(Problem::invalid)?.spec;
    let schedule = given(&spec.schedule)
        .ok_or_else(|| Problem::invalid("spec.schedule is empty; write one such as \"0 * * * *\" or @hourly"))?;
    let kind = Kind::new("batch/v1", "CronJob");
    // Kubeless named it after the function. One that it made goes on, so that nothing fires twice.
    let earlier = reader.get(&kind.in_namespace(trigger.namespace(), &format!("trigger-{}", target.name()))).await?;
    let name = earlier.filter(|it| is_owned(it, trigger)).map_or_else(|| name(trigger), |it| it.name().to_owned());

    let mut labels: Labels = target.function.labels().into_iter().chain(trigger.labels()).collect();
    // With this one, the function's Service would send calls to the caller.
    labels.remove("function");
    labels.insert("created-by".to_owned(), "kubeless".to_owned());
    let give_up = json!({"containerName": CONTAINER, "operator": "In", "values": [FAILED]});
    let job = json!({
        "activeDeadlineSeconds": target.timeout().saturating_add(SPARE_SECONDS),
        "podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": give_up}]},
        "template": {"metadata": {"labels": labels}, "spec": pod(&spec, target, &settings.helper_image)?},
    });
    let own = json!({
        "schedule": schedule, "timeZone": given(&spec.time_zone), "jobTemplate": {"spec": job},
        "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1,
    });
    let mut cron_job = generated(trigger, &kind, &name);
    cron_job.set(&["spec"], without_nulls(&own));

    let top = overrides(trigger, &spec);
    let rights = rights(&top, &cron_job);
    let origin = if spec.r#override.is_some() { OVERRIDE } else { "spec" };
    Ok(Wanted { rights, ..Wanted::new(overridden(cron_job, &top, trigger)?, origin) })
}

fn name(trigger: &Object) -> String {
    let name = trigger.name();
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let hash = short_hash(&name.into());
    let start = format!("{name:.0$}", LONGEST_NAME - hash.len() - 1);
    format!("{}-{hash}", start.trim_end_matches('.'))
}

fn pod(spec: &CronSpec, target: &Target, image: &str) -> Result<Value, Problem> {
    let payload = Some(&spec.payload).filter(|payload| !payload.is_null()).map(Value::to_string);
    if let Some(size) = payload.as_ref().map(String::len).filter(|size| *size > LONGEST_PAYLOAD) {
        return Err(Problem::invalid(format!("spec.payload has {size} bytes as JSON; the most is {LONGEST_PAYLOAD}")));
    }
    let variables = [("CALL_ADDRESS", Some(target.address())), ("CALL_PAYLOAD", payload)];
    let mut env = literal_env(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
    env.push(json!({"name": "POD_UID", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.uid"}}}));
    let mut container = object! {
        "name": CONTAINER, "image": image, "command": ["python3", "-c"], "args": [literal(PROGRAM)], "env": env,
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": confinement(), "terminationMessagePolicy": "FallbackToLogsOnError",
    };
    container.set(&["securityContext", "readOnlyRootFilesystem"], true);
    let user = json!({"runAsUser": USER, "runAsGroup": USER, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    Ok(json!({
        "containers": [container], "securityContext": user, "restartPolicy": "Never",
        "automountServiceAccountToken": false, "enableServiceLinks": false,
    }))
}

/// What the trigger says of its CronJob, its own annotations included. A container with no name is ours.
fn overrides(trigger: &Object, spec: &CronSpec) -> Object {
    let mut top = Object::default();
    for (key, value) in author::passed_on(trigger) {
        top.set(&["metadata", "annotations", &key], value.as_str());
        top.set(&[TEMPLATE, &["metadata", "annotations", &key]].concat(), value);
    }
    overlay(&mut top, &read_override(&spec.r#override));
    let mut containers = top.items(CONTAINERS).to_vec();
    for container in containers.iter_mut().filter_map(Value::as_object_mut) {
        container.entry("name").or_insert(CONTAINER.into());
    }
    if !containers.is_empty() {
        top.set(CONTAINERS, containers);
    }
    top
}

/// The right to a schedule is no right to run code, so of the container only its resources are free.
fn rights(top: &Object, base: &Object) -> Rights {
    let part = |of: &Object, path| of.get(path).cloned().and_then(Object::from_value).unwrap_or_default();
    let beyond_pod = reach::of_object(top, &HARMLESS).or_else(|| reach::of_object(&part(top, JOB), &HARMLESS_IN_JOB));
    if let Some(why) = beyond_pod {
        return Rights::Author(why);
    }
    let is_free = |container: &Value| {
        container.get("name").is_some_and(|name| name == CONTAINER)
            && reach::other_field(container, &["imagePullPolicy", "name", "resources"], None).is_none()
    };
    let mut pod = part(top, TEMPLATE);
    if top.items(CONTAINERS).iter().all(is_free) {
        pod.remove(&["spec", "containers"]);
    }
    reach::of_pod(&pod, &part(base, TEMPLATE), &[]).map_or(Rights::Ours, |why| Rights::AuthorsPod(TEMPLATE, why))
}

pub(super) fn readiness(cron_job: &Object) -> Condition {
    if cron_job.get(&["spec", "suspend"]) == Some(&Value::Bool(true)) {
        return Problem::new("Suspended", format!("{} is suspended", cron_job.id())).not_ready();
    }
    Condition::new("Ready", Status::True, "Scheduled")
}
