//! A function's Service.

use flatplane_api::serverless::function::Spec;
use flatplane_object::{Object, is_zero, object};
use serde_json::{Value, json};

use super::{generated, pin, selector, withhold_labels};
use crate::{
    Problem, Rights, Wanted,
    bundle::{Patches, locked_out},
    overlay::{overlay, override_with, without_nulls},
    reach,
};

const PORT: u64 = 8080;
const PORT_NAME: &str = "http-function-port";
const PORTS: &[&str] = &["spec", "ports"];

/// Fails with why no function can have this name.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_label = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let why = "its Service is named after it, so use up to 63 of a-z, 0-9 and -, with a letter first";
    if is_label { Ok(()) } else { Err(format!("the name {name:?} will not do: {why}")) }
}

/// The port that the spec asks for, or the usual one.
pub(crate) fn asked_port(spec: &Spec) -> u64 {
    let first = spec.service.as_ref().and_then(|service| service.get("ports")?.get(0)?.get("port")?.as_u64());
    first.filter(|port| *port != 0).unwrap_or(PORT)
}

/// The port that the function listens on.
pub(crate) fn target_port(service: &Object) -> u64 {
    let number = |field| service.items(PORTS).first()?.get(field)?.as_u64();
    number("targetPort").or(number("port")).unwrap_or(PORT)
}

pub(super) fn service(
    function: &Object,
    spec: &Spec,
    patches: &Patches,
    ignored: &mut Vec<Problem>,
) -> Result<Wanted, Problem> {
    let mut top = Object::from_value(without_nulls(&json!(spec.service))).unwrap_or_default();
    // The first port is the function's, whatever it is called. Kubeless writes zeros for what is not set.
    let mut ports = top.items(&["ports"]).to_vec();
    ports.iter_mut().filter_map(Value::as_object_mut).for_each(|port| port.retain(|_, field| !is_zero(field)));
    let own = ports.first_mut().and_then(Value::as_object_mut);
    let name = own.map_or(PORT_NAME.into(), |own| own.entry("name").or_insert(PORT_NAME.into()).clone());
    top.set_or_remove(&["ports"], Some(ports).filter(|ports| !ports.is_empty()));

    let mut service = generated(function, "v1", "Service");
    service
        .set(&["spec"], json!({"type": "ClusterIP", "ports": [{"name": PORT_NAME, "protocol": "TCP", "port": PORT}]}));
    withhold_labels(&mut service, function, &patches.locks);
    patches.layers.iter().for_each(|layer| overlay(&mut service, layer));
    edit_own_port(&mut service, |port| port.set(&["name"], name));
    ignored.extend(locked_out("spec.service", override_with(&mut service, &object! {"spec": top}, &patches.locks)));

    let target = target_port(&service);
    edit_own_port(&mut service, |port| port.set(&["targetPort"], target));
    service.set(&["spec", "selector"], json!(selector(function.name())));
    pin(&mut service, function, "v1", "Service")?;
    let rights = reach::of_service(&top).map_or(Rights::Ours, Rights::Author);
    Ok(Wanted { rights, ..Wanted::new(service, "spec.service") })
}

fn edit_own_port(service: &mut Object, edit: impl FnOnce(&mut Object)) {
    let mut ports = service.items(PORTS).to_vec();
    if let Some(first) = ports.first_mut() {
        let mut port = Object::from_value(first.take()).unwrap_or_default();
        edit(&mut port);
        *first = port.into();
    }
    service.set(PORTS, ports);
}
