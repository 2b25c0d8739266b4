//! Keeps changing definitions, compositions, composites and packages, and checks that the engine holds no more at the end than at the start.

use std::{
    env, fs,
    time::{Duration, Instant},
};

use flatplane_api::package::PackageKind::Configuration;
use flatplane_object::{Id, Kind};
use flatplane_test_support::registry::{Guard, Registry};
use serde_json::json;

use crate::{harness::*, kcl, packages::Shop};

const COMPOSITES: usize = 12;
/// The bytes added to each template and to each KCL result, so that their caches are full within the first quarter.
const BALLAST: (usize, usize) = (200_000, 10_000);
const MEASURES: [&str; 6] = ["Memory (MiB)", "Tasks", "Watches", "Objects kept", "File descriptors", "Metric series"];

/// Makes, edits, breaks and removes things, each under a name that no round before has used. Those of kinds and
/// Functions come round again, since their metrics stay.
fn round(world: &World, registry: &Registry, number: usize) {
    let again = number % 3;
    let (kind, child) = (format!("App{again}"), format!("Part{number}"));
    let definitions = [world.define_plain(&child), world.define(&kind, "Namespaced")];
    let (package, contrib) = (format!("soak-{number}"), "xpkg.crossplane.io/crossplane-contrib");
    let functions = [
        world.function(
            &format!("remote-{again}"),
            &format!("example.org/remote-{again}:v1"),
            insecure_endpoint(world.plane.python.address()),
        ),
        world.function("templates", &format!("{contrib}/function-go-templating:v0.12.2"), json!({})),
        world.function("patches", &format!("{contrib}/function-patch-and-transform:v0.10.8"), json!({})),
        world.function("programs", kcl::PACKAGE, json!({})),
    ];
    let compose = |edition: usize| {
        let mut script =
            python("script", &format!("{MIRROR}\nif xr['spec'].get('fails'): response.fatal(rsp, 'round {number}')"));
        script["functionRef"]["name"] = json!(*functions[0].name);
        let text = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{annotations: {{ {{{{ setResourceNameAnnotation \"s\" }}}}, \
             gotemplating.fn.crossplane.io/ready: 'True' }}}}, stringData: {{v: 'secret-{number}-{edition}'}}}}"
        );
        let text = format!("{{{{/* {} */}}}}{text}", "x".repeat(BALLAST.0));
        let input = json!({"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}});
        let base = config_map("", json!({"v": format!("{number}-{edition}")}));
        let resources = json!([{"name": "p", "base": base, "readinessChecks": [{"type": "None"}]}]);
        let patches = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
        let mut random = fastrand::Rng::with_seed((number * 3 + edition) as u64);
        let ballast = String::from_iter((0..BALLAST.1).map(|_| random.alphanumeric()));
        let source = format!("ballast = '{ballast}'\n_name = option('params').oxr.metadata.name\nitems = []");
        let program = json!({"apiVersion": "krm.kcl.dev/v1alpha1", "kind": "KCLInput", "spec": {"source": source}});
        let builtins = [("templates", input), ("patches", patches), ("programs", program)];
        world.compose(&kind, [script].into_iter().chain(builtins.map(|(name, input)| step(name, name, input))))
    };
    let put = |index: usize, size: usize| {
        let part = json!({"apiVersion": world.kind(&child).api_version(), "kind": child, "spec": {"size": size}});
        let children = json!({"part": part, format!("map-{size}"): config_map("", json!({}))});
        world.put(&world.id(&kind, &format!("app-{number}-{index}")), "spec", json!({"children": children})).id()
    };
    let mut apps = Vec::new();
    for edition in 0..3 {
        compose(edition);
        apps = Vec::from_iter((0..COMPOSITES).map(|index| put(index, edition)));
        apps.iter().for_each(|app| drop(world.ready(app)));
    }
    world.unsynced(&world.patch(&apps[0], json!({"spec": {"fails": true}})).id(), "fatal");

    let shop = Shop::on(&world.plane, registry, Configuration, &package);
    for tag in ["v1", "v2"] {
        let revision = shop.push(tag, json!({}), &[shop.composition(tag)]);
        shop.install(tag, json!({}));
        shop.healthy(&revision);
    }

    // The garbage collector would take half a minute to learn of the new kinds.
    let children: Vec<Id> = apps.iter().flat_map(|app| Vec::from_iter(references(&world.exists(app)))).collect();
    let others = [compose(2), shop.id(), functions[0].clone()];
    for group in [&apps[..], &children, &others, &definitions] {
        group.iter().for_each(|id| world.try_delete(id));
        group.iter().for_each(|id| world.gone(id));
    }
    world.gone(&Kind::crd().named(&definitions[1].name));
}

fn measure(engine: &Engine) -> [f64; MEASURES.len()] {
    engine.wait_until_idle("");
    let (metrics, process) = (engine.metrics(), format!("/proc/{}", engine.process.id()));
    [
        engine.process.memory("RssAnon"),
        metrics.sum("flatplane_tasks", ""),
        metrics.sum("engine_watches_started_total", "") - metrics.sum("engine_watches_stopped_total", ""),
        metrics.sum("flatplane_store_objects", ""),
        fs::read_dir(format!("{process}/fd")).unwrap().count() as f64,
        metrics.0.lines().filter(|line| !line.starts_with('#')).count() as f64,
    ]
}

#[test]
#[ignore = "it takes 20 minutes: run scripts/soak"]
fn nothing_grows_while_the_inputs_change() {
    let minutes = env::var("FLATPLANE_TEST_MINUTES").map_or(20, |text| text.parse().unwrap());
    let (plane, registry) = (Plane::start("soak"), block_on(Registry::start(Guard::Plain)));
    let engine = plane.engine_with(&["--insecure-registry", registry.host()], &own_cache(&plane.dir));
    let (world, began, mut samples) = (World::on(&plane, "soak"), Instant::now(), Vec::new());
    while began.elapsed() < Duration::from_secs(60 * minutes) || samples.len() < 12 {
        round(&world, &registry, samples.len());
        samples.push(measure(&engine));
        eprintln!("{:4} s: {:.1?}", began.elapsed().as_secs(), samples.last().unwrap());
    }

    println!("\n{} rounds and {} reconciles. The median of each quarter:\n", samples.len(), engine.reconciles(""));
    println!("| Measure | First | Second | Third | Fourth |\n|---|---|---|---|---|");
    let mut grown = Vec::new();
    for (index, name) in MEASURES.into_iter().enumerate() {
        let medians = Vec::from_iter(samples.chunks_exact(samples.len() / 4).take(4).map(|quarter| {
            let mut values = Vec::from_iter(quarter.iter().map(|sample| sample[index]));
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        }));
        println!("| {name} | {} |", Vec::from_iter(medians.iter().map(|it| format!("{it:.0}"))).join(" | "));
        // The first quarter fills caches and pools.
        grown.extend((medians[3] > medians[1] * 1.1 + 2.0).then_some(name));
    }
    assert_eq!(grown, [""; 0]);
}
