//! What `plan` predicts is what the controller then does. `FLATPLANE_TEST_SEED` and `FLATPLANE_TEST_CASES` vary it.

use std::collections::BTreeMap;

use fastrand::Rng;
use flatplane_object::{Kind, Object};
use flatplane_plan::diff::{Difference, differences};
use serde_json::{Value, json};

use super::*;
use crate::ordering::annotated;

/// By kind and name: the verb, and for an update each field with its two values.
type Changes = BTreeMap<String, (String, Value)>;

/// Some children. A child's name follows from its place, so that no two composites want the same.
fn children(rng: &mut Rng, world: &World, prefix: &str, depth: u8) -> Value {
    let mut all = serde_json::Map::new();
    for key in ["a", "b", "c", "d", "e"] {
        let name = format!("{prefix}-{key}");
        let mut child = match key {
            _ if rng.u8(..4) == 0 => continue,
            "e" if depth > 0 => composite(world, "Part", &name, children(rng, world, &name, depth - 1)).into(),
            // The server gives it a tier.
            "d" => {
                json!({"apiVersion": world.kind("Disk").api_version(), "kind": "Disk", "metadata": {"name": name}, "spec": {"size": rng.u8(1..3)}})
            }
            _ => {
                let data = ["x", "y"].map(|field| rng.bool().then(|| (field, rng.u8(..2).to_string())));
                config_map(&name, data.into_iter().flatten().collect())
            }
        };
        // One that is deleted in the foreground would wait for the garbage collector to learn of its kind.
        if let Some(earlier) = all.keys().next_back().filter(|_| key == "c" || rng.u8(..3) == 0) {
            child = annotated(child, "depends-on", earlier);
        }
        if key == "b" && rng.u8(..3) == 0 {
            child = annotated(child, "deletion-policy", "Orphan");
        }
        all.insert(key.to_owned(), child);
    }
    all.into()
}

/// The Composition of `kind`, with a step that gives each child this number as a label.
fn stamping(world: &World, kind: &str, number: u64) -> Object {
    let stamp = format!(
        "for child in rsp.desired.resources.values():\n    child.resource[\"metadata\"][\"labels\"] = {{\"edition\": \"{number}\"}}\n"
    );
    world.composition(kind, kind, [python("script", MIRROR), python("stamp", &stamp)])
}

/// Waits until each composite of `kind` has another revision than `before`.
fn moved(world: &World, before: &BTreeMap<String, Object>, kind: &str) {
    let revision = |it: &Object| it.get(&["spec", "crossplane", "compositionRevisionRef"]).cloned();
    for composite in before.values().filter(|it| it.kind().name() == kind) {
        world.wait(&composite.id(), |now| revision(now) != revision(composite));
    }
}

fn census(world: &World) -> BTreeMap<String, Object> {
    let kinds = [Kind::new("v1", "ConfigMap"), world.kind("Disk"), world.kind("Part"), world.kind("App")];
    let listed = kinds.iter().flat_map(|kind| {
        let all = world.list(kind, Some(&world.name), "").into_iter().filter(|it| it.name().starts_with("app"));
        all.map(|object| (format!("{} {}", kind.name(), object.name()), object))
    });
    listed.collect()
}

/// The census once every composite has seen its latest spec, is ready, and refers to no more than it desires.
fn settled(world: &World) -> BTreeMap<String, Object> {
    let is_settled = |(name, object): (&String, &Object)| {
        let desired = object.get(&["spec", "children"]).and_then(Value::as_object).map_or(0, |all| all.len());
        let holds = |r#type| {
            object.condition(r#type).is_some_and(|it| it.is_true() && it.observed_generation == object.generation())
        };
        let is_composite = name.starts_with("App") || name.starts_with("Part");
        let is_owned = object.controller().is_none_or(|owner| world.get(&world.id(&owner.kind, &owner.name)).is_some());
        !object.is_deleting()
            && is_owned
            && (!is_composite || (holds("Synced") && holds("Ready") && references(object).count() == desired))
    };
    let mut last = BTreeMap::new();
    eventually(|| {
        let before = std::mem::replace(&mut last, census(world));
        if before == last && last.iter().all(is_settled) {
            Ok(())
        } else {
            Err(last.keys().cloned().collect::<Vec<_>>())
        }
    });
    last
}

fn happened(before: &BTreeMap<String, Object>, after: &BTreeMap<String, Object>) -> Changes {
    let is_told = |it: &Difference<'_>| {
        let path = it.path.to_string();
        ["status", "spec.crossplane", "metadata.ownerReferences"].iter().all(|books| !path.starts_with(books))
            && !path.contains("flatplane.dev/children")
    };
    let change = |name: &String| match (before.get(name), after.get(name)) {
        (Some(before), Some(after)) => {
            assert_eq!(before.uid(), after.uid());
            let found = differences(before, after).into_iter().flat_map(Difference::leaves).filter(is_told);
            let fields: Value = found.map(|it| (it.path.to_string(), json!([it.before, it.after]))).collect();
            let verb = if before.controller().is_some() && after.controller().is_none() { "orphan" } else { "update" };
            (fields != json!({})).then(|| (verb.to_owned(), fields))
        }
        (None, _) => Some(("create".to_owned(), json!({}))),
        (_, None) => Some(("delete".to_owned(), json!({}))),
    };
    before.keys().chain(after.keys()).filter_map(|name| Some((name.clone(), change(name)?))).collect()
}

fn predicted(plan: &Value) -> Changes {
    assert_eq!((&plan["errors"], &plan["waiting"]), (&json!([]), &json!([])), "{plan:#}");
    let change = |it: &Value| {
        let fields = it["fields"].as_array().unwrap().iter().filter(|_| it["verb"] != "create");
        let fields = fields.map(|field| (field["path"].as_str().unwrap(), json!([field["before"], field["after"]])));
        let name = format!("{} {}", it["object"]["kind"].as_str().unwrap(), it["object"]["name"].as_str().unwrap());
        (name, (it["verb"].as_str().unwrap().to_owned(), fields.collect()))
    };
    plan["changes"].as_array().unwrap().iter().map(change).collect()
}

#[test]
fn the_controller_does_what_was_planned() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (seed, cases) = (setting("FLATPLANE_TEST_SEED", 0), setting("FLATPLANE_TEST_CASES", 14));
    let (world, rng) = (world("agreement"), &mut Rng::with_seed(seed));
    world.define_plain("Disk");
    let (mut before, mut verbs) = (BTreeMap::new(), std::collections::BTreeSet::new());
    for case in 0..cases {
        let edit = match (case % 7 == 6).then_some(if case % 2 == 0 { "App" } else { "Part" }) {
            Some(kind) => stamping(&world, kind, case),
            None => composite(&world, "App", "app", children(rng, &world, "app", 2)),
        };
        let mut prediction = predicted(&plan_json(std::slice::from_ref(&edit)));
        assert_eq!(census(&world), before, "the plan wrote something");
        world.apply(&edit);
        if prediction.remove(&format!("Composition {}", edit.name())).is_some() {
            moved(&world, &before, edit.text(&["spec", "compositeTypeRef", "kind"]).unwrap());
        }
        let after = settled(&world);
        assert_eq!(prediction, happened(&before, &after), "case {case} of seed {seed}: {}", edit.as_value());
        verbs.extend(prediction.into_values().map(|(verb, _)| verb));
        before = after;
    }
    assert!(seed != 0 || cases < 14 || verbs.len() == 4, "only {verbs:?} came up");
}
