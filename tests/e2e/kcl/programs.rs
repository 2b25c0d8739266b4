//! Evaluating programs, the bad ones too.

use std::{fs, path::Path};

use flatplane_object::Kind;
use serde_json::json;

use super::{PACKAGE, kcl, showing};
use crate::{harness::*, render::case::*};

#[test]
fn the_example_renders_and_composes() {
    let (example, root) = (Path::new(EXAMPLES).join("kcl"), scratch("kcl-example"));
    let files = ["tenant.yaml", "composition.yaml", "functions.yaml"];
    let output = flatplane()
        .arg("render")
        .args(files)
        .arg("--converge")
        .current_dir(&example)
        .envs(own_cache(&root))
        .output()
        .unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["name: blue-web", "name: blue-data", "accounts: 2"]);

    let up = Process::start(&root, &["up", "-f", example.to_str().unwrap()]);
    up.says("Ctrl-C stops everything");
    let kube = Kube::new(&fs::read_to_string(root.join(".flatplane/kubeconfig")).unwrap());
    let tenant = Kind::new("example.org/v1", "Tenant").in_namespace(Some("default"), "blue");
    kube.wait_for(&tenant, "/status/accounts", 2);
    kube.condition(&tenant, "Ready", true, "");
    kube.patch(&tenant, json!({"spec": {"teams": ["web"]}}));
    kube.gone(&Kind::new("v1", "ServiceAccount").in_namespace(Some("default"), "blue-data"));
    kube.wait_for(&tenant, "/status/accounts", 1);
}

/// Field fault 14: one slow program holds up no other.
#[test]
fn a_program_that_loops_recurses_or_eats_memory_fails_its_own_composite_and_no_other() {
    let plane = Plane::start("kcl-faults");
    let engine = plane.engine(&["--kcl-timeout=20s", "--kcl-memory-limit=256Mi", "--kcl-workers=2"]);
    let world = World::on(&plane, "faults").with_kcl();
    let prelude = "_many = range(9999)\n_text = 'a' * 1000000\n_f = lambda n: int -> int { _f(n + 1) }";
    let program = |value: &str| kcl(json!({"source": showing(prelude, value)}));
    let good = world.run("good", program("option('params').oxr.spec.n"));
    let victim = world.run("victim", program("0"));
    world.shows(&victim, "0");
    let child = world.exists(&world.map("victim"));

    let endless = "all a in _many { all b in _many { _text.count('aa') > 0 } }";
    let loops = ["loop-a", "loop-b", "loop-c"].map(|name| world.run(name, program(endless)));
    let calls = |metrics: &Metrics, end| metrics.sum(&format!("function_run_function_{end}_total"), "kcl");
    until(|| engine.metrics(), |now| calls(now, "request") - calls(now, "response") >= 3.0);
    for n in 0..3 {
        world.patch(&good, json!({"spec": {"n": n}}));
        world.shows(&good, &n.to_string());
    }
    assert_eq!(engine.metrics().sum("function_run_function_response_total", "Fatal"), 0.0, "the loops still run");

    for (value, complaint) in [
        ("_f(0)", "recursed too deeply"),
        ("len(['x' * 1000000 + str(n) for n in range(100000)])", "more than 256 MiB of memory"),
        ("option('params').oxr.spec.absent + 1", "prog.k:9"),
    ] {
        world.run("victim", program(value));
        world.unsynced(&victim, complaint);
        world.assert_alive(&child);
    }
    world.unsynced(&loops[0], "did not end within 20s");
    world.patch(&good, json!({"spec": {"n": "last"}}));
    world.shows(&good, "last");
}

#[test]
fn a_program_reaches_neither_the_engines_files_nor_its_environment() {
    let plane = Plane::start("kcl-confined");
    let (token, modules) = (plane.dir.join("serviceaccount/token"), plane.dir.join("modules"));
    for (path, text) in [(&token, "marker-of-the-token".to_owned()), (&modules.join("main.k"), showing("", "'local'"))]
    {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let flags = ["--kcl-source-dir=modules", "--source-recheck-interval=200ms"];
    let engine = plane.engine_with(&flags, &[("PLANTED", "marker-of-the-environment".to_owned())]);
    let world = World::on(&plane, "confined").with_kcl();
    let inline = |value: &str| kcl(json!({"source": showing("import file", value)}));

    let app = world.run("app", inline("'${file.read_env(\"PLANTED\")}${option(\"env\")}'"));
    world.shows(&app, "Undefined{}");
    for (step, complaint) in [
        (inline(&format!("file.read({token:?})")), "Permission denied"),
        (kcl(json!({"source": token})), "--kcl-source-dir"),
        (inline("file.read('/proc/self/environ')"), "/proc/self/environ"),
        (kcl(json!({"source": "a = 1", "config": {"settings": [token]}})), "--kcl-source-dir"),
        (inline(&format!("file.write({token:?}, 'x')")), "Failed to create file"),
        (kcl(json!({"source": modules.join("../serviceaccount/token")})), "--kcl-source-dir"),
    ] {
        world.run("app", step);
        assert!(!world.unsynced(&app, complaint).contains("marker-of"));
    }
    assert_eq!(fs::read_to_string(&token).unwrap(), "marker-of-the-token");

    // What the operator allows is read, and an edit of it is noticed.
    world.run("app", kcl(json!({"source": modules.join("main.k")})));
    world.shows(&app, "local");
    fs::write(modules.join("main.k"), showing("", "'edited'")).unwrap();
    world.shows(&app, "edited");
    assert!(!engine.process.output().contains("marker-of"));
}

/// Field faults 14 and 15: nothing is compiled or converted again for a change that the program cannot see.
#[test]
fn a_program_is_evaluated_again_only_for_what_it_can_see_or_if_it_reads_the_clock() {
    let plane = Plane::start("kcl-memo");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "memo").with_kcl();
    let settled = || {
        engine.wait_until_idle("composite/");
        ["flatplane_kcl_evaluations_total", "flatplane_kcl_reused_results_total"]
            .map(|name| engine.metrics().sum(name, ""))
    };
    let poke = |name: &str, n: usize| {
        let before = engine.reconciles("composite/");
        world.patch(&world.map(name), json!({"data": {"large": n.to_string().repeat(500_000)}}));
        until(|| engine.reconciles("composite/"), |now| *now > before);
    };

    let app = world.run("pure", kcl(json!({"source": showing("", "'same'")})));
    world.shows(&app, "same");
    poke("pure", 0);
    let [evaluated, reused] = settled();
    (1..4).for_each(|n| poke("pure", n));
    let after = settled();
    assert!(after[0] == evaluated && after[1] >= reused + 3.0, "{evaluated} and {reused}, then {after:?}");

    let app = world.run("clock", kcl(json!({"source": showing("import datetime", "datetime.ticks() > 0")})));
    world.shows(&app, "True");
    let [evaluated, _] = settled();
    (1..4).for_each(|n| poke("clock", n));
    assert!(settled()[0] >= evaluated + 3.0);
}

#[test]
fn without_the_library_the_function_says_so_and_recovers_when_it_is_there() {
    let plane = Plane::start("kcl-library");
    let named = plane.dir.join("libkcl.so");
    let _engine = plane.engine_with(&[], &[("FLATPLANE_KCL_LIBRARY", named.display().to_string())]);
    let world = World::on(&plane, "library").with_kcl();
    let (function, app) =
        (world.function("kcl", PACKAGE, json!({})), world.run("app", kcl(json!({"source": showing("", "1")}))));
    world.condition(&function, "Healthy", false, "FLATPLANE_KCL_LIBRARY must name KCL's shared library");
    world.unsynced(&app, "FLATPLANE_KCL_LIBRARY");

    std::os::unix::fs::symlink(&*KCL_LIBRARY, named).unwrap();
    world.condition(
        &function,
        "Healthy",
        true,
        "built in, as function-kcl v0.12.2, with the KCL of FLATPLANE_KCL_LIBRARY",
    );
    world.shows(&app, "1");
}
