//! Pipelines that want more than a cluster could hold.

use flatplane_object::Object;
use serde_json::json;

use crate::harness::*;

/// Composes `spec.fan` of the kind that the composite is not, or of its own.
const BREEDER: &str = r#"
kind = {"Hen": "Egg", "Egg": "Hen"}.get(xr["kind"], xr["kind"])
for index in range(int(xr["spec"]["fan"])):
    resource.update(rsp.desired.resources[f"young-{index}"], {"apiVersion": xr["apiVersion"], "kind": kind, "spec": {"fan": xr["spec"]["fan"]}})
"#;

/// Waits until `stopped` composites of these kinds say `why`, and returns how many there are in all.
fn bred(world: &World, kinds: &[&str], stopped: usize, why: &str) -> usize {
    let census = || {
        let all = Vec::from_iter(kinds.iter().flat_map(|kind| world.list(&world.kind(kind), Some(&world.name), "")));
        (all.iter().filter_map(|it| it.condition("Synced")).filter(|it| it.message.contains(why)).count(), all.len())
    };
    until(census, |(count, _)| *count == stopped).1
}

#[test]
fn compositions_that_compose_each_other_without_end_are_stopped_and_named() {
    let world = World::new("endless");
    for kind in ["Hen", "Egg"] {
        world.define(kind, "Namespaced");
        world.compose(kind, [python("script", BREEDER)]);
    }
    let first = world.put(&world.id("Hen", "first"), "spec", json!({"fan": 1})).id();
    for count in 1..=16 {
        until(|| world.list(&world.kind("Egg"), Some(&world.name), "").len(), |eggs| *eggs >= count);
    }
    let why = "Composition \"endless-egg\" seems to compose itself without end: with another Hen, \
               Hen endless/first would have more than 32 levels";
    assert_eq!(bred(&world, &["Hen", "Egg"], 1, why), 32);
    world.delete(&first);
}

#[test]
fn a_composition_that_multiplies_itself_is_stopped_before_it_fills_the_cluster() {
    let world = World::scripted("multiplying", BREEDER);
    let first = world.put(&world.id("App", "first"), "spec", json!({"fan": 32})).id();
    assert_eq!(bred(&world, &["App"], 32, "about 1024 composites on one level, and the limit is 1000"), 33);
    world.delete(&first);
}

#[test]
fn too_many_children_are_refused_before_any_is_written() {
    let script = format!(
        "{MIRROR}\nfor index in range(int(xr['spec'].get('more', 0))): rsp.desired.resources[str(index)].ready = 1"
    );
    let world = World::scripted("crowded", &script);
    world.mirror(json!({"db": config_map("db", json!({}))}));
    let db = world.exists(&world.map("db"));
    let app = world.app(json!({"more": 5001}));
    world.unsynced(&app, "the pipeline wants 5001 resources, and the limit is 5000");
    world.refers_to(&app, &["db"]);
    world.assert_alive(&db);
}

#[test]
fn a_composition_that_composes_its_own_claim_is_stopped_too() {
    let world = World::new("claiming");
    let mut xrd = world.xrd("XBase", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
    world.establish(&xrd);
    let claim =
        "{'apiVersion': xr['apiVersion'], 'kind': 'Base', 'metadata': {'namespace': 'claiming'}, 'spec': {'a': 1}}";
    world.compose("XBase", [python("script", &format!("resource.update(rsp.desired.resources['next'], {claim})"))]);
    let first = world.put(&world.kind("XBase").named("first"), "spec", json!({})).id();
    let composites = || world.list(&world.kind("XBase"), None, "");
    (1..=17).for_each(|count| drop(until(composites, |all| all.len() >= count)));
    let is_stopped = |it: &Object| it.condition("Synced").is_some_and(|it| it.message.contains("more than 32 levels"));
    assert_eq!(until(composites, |all| all.iter().any(is_stopped)).len(), 17);
    world.delete(&first);
}

#[test]
fn templates_that_would_fill_the_memory_are_refused_within_a_cap_and_delete_nothing() {
    let plane = Plane::start("greedy");
    let (engine, world) = (plane.engine(&[]), World::on(&plane, "greedy"));
    world.define("App", "Namespaced");
    world.function("templates", "xpkg.crossplane.io/crossplane-contrib/function-go-templating:v0.12.2", json!({}));
    let compose = |text: &str| {
        let input = json!({"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}});
        world.compose("App", [step("template", "templates", input)])
    };
    compose(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: db\n  annotations:\n    {{ setResourceNameAnnotation \"db\" }}",
    );
    let app = world.put(&world.id("App", "app"), "spec", json!({})).id();
    let (db, peak) = (world.exists(&world.map("db")), engine.process.memory("VmHWM"));
    for (text, limit) in [
        (r#"{{ $s := "a" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}"#, "longer than 16 MiB"),
        ("{{ until 1000000000000 }}", "more than 1000000 items"),
        (r#"{{ $l := list }}{{ range 9999 }}{{ $l = append $l (repeat 999 (repeat 9999 "a")) }}{{ end }}"#, "256 MiB"),
        (r#"{{ define "t" }}{{ template "t" }}{{ end }}{{ template "t" }}"#, "maximum template depth"),
        (r#"a: [{{ repeat 2000 (repeat 1000 "[],") }}]"#, "more than 1000000 values"),
    ] {
        compose(text);
        world.unsynced(&app, limit);
        world.assert_alive(&db);
    }
    let growth = engine.process.memory("VmHWM") - peak;
    assert!(growth < 512.0, "{growth} MiB");
}
