//! `flatplane trace`.

mod composites;
mod packages;
mod printing;
mod watching;

use std::{path::Path, process::Command};

use flatplane_object::Id;
use serde_json::{Value, json};

use crate::harness::*;

/// Desires whatever is in `spec.children`. A child is ready once its `Ready` holds, or if its key starts with `ok`.
const SCRIPT: &str = r#"
for key, child in xr["spec"].get("children", {}).items():
    resource.update(rsp.desired.resources[key], child)
    seen = req.observed.resources[key].resource if key in req.observed.resources else None
    if seen is not None and (key.startswith("ok") or resource.get_condition(seen, "Ready").status == "True"):
        rsp.desired.resources[key].ready = fnv1.READY_TRUE
"#;

/// Runs `trace` with the kubeconfig in `dir`. Returns its output, or else its complaint.
fn try_trace(dir: &Path, args: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    let output = command.current_dir(dir).args(["trace", "--kubeconfig=kubeconfig"]).args(args.split(' ')).output();
    let output = output.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Waits until `trace` prints `part`. Discovery learns of a kind a moment after it is established.
#[track_caller]
fn trace(dir: &Path, args: &str, part: &str) -> String {
    eventually(|| try_trace(dir, args).and_then(|text| if text.contains(part) { Ok(text) } else { Err(text) }))
}

/// The first column of a table, without its heading.
fn names(output: &str) -> Vec<&str> {
    let rows = output.lines().skip(1).take_while(|line| !line.is_empty());
    rows.map(|row| &row[..row.find('/').and_then(|at| Some(at + row[at..].find("  ")?)).unwrap()]).collect()
}

/// What follows the table.
fn verdict(output: &str) -> &str {
    output.split_once("\n\n").unwrap().1
}

fn child(id: &Id, spec: Value) -> Value {
    let mut child = flatplane_object::Object::new(id);
    child.set(&["spec"], spec);
    child.into()
}

fn set_ready(world: &World, id: &Id, status: &str, reason: &str, message: &str) {
    world.exists(id);
    let condition = json!({"type": "Ready", "status": status, "reason": reason, "message": message});
    world.patch_status(id, json!({"conditions": [condition]}));
}
