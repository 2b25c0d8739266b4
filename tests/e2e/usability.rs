//! Help, completions and traces.

use std::{
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, routing::post};
use serde_json::json;

use crate::harness::*;

fn output(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_flatplane")).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_command_has_an_example_of_itself() {
    let (mut paths, mut lacking, mut count) = (vec![Vec::<String>::new()], Vec::new(), 0);
    while let Some(path) = paths.pop() {
        let help = output(&path.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
        let Some((_, commands)) = help.split_once("Commands:\n") else {
            let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
            lacking.extend(Some(path.join(" ")).filter(|command| !examples.contains(command)));
            count += 1;
            continue;
        };
        let rows = commands.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
        let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help");
        paths.extend(names.map(|name| [&path[..], &[name.to_owned()]].concat()));
    }
    assert_eq!(lacking, [""; 0]);
    assert!(count > 40, "only {count} commands were found");
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = scratch("completion").join("flatplane.bash");
    std::fs::write(&script, output(&["completion", "bash"])).unwrap();
    for (words, expected) in [("flatplane pau", "pause"), ("flatplane plan --deta", "--detailed-exitcode")] {
        let ask = r#". "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _flatplane flatplane "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}""#;
        let offered = Command::new("bash").args(["-c", ask]).arg(&script).arg(words).output().unwrap();
        assert_eq!(String::from_utf8(offered.stdout).unwrap().trim(), expected);
    }
    assert_mentions(&output(&["completion", "zsh"]), &["#compdef flatplane"]);
}

#[test]
fn a_reconcile_is_a_trace_with_its_steps_and_writes_and_trace_why_tells_of_it() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, sink) = (listener.local_addr().unwrap(), received.clone());
    let collect = move |body: Bytes| async move { sink.lock().unwrap().extend_from_slice(&body) };
    block_on(async {
        drop(tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(collect))).into_future()))
    });

    let plane = Plane::start("telemetry");
    let engine = plane.engine_with(&[], &[("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}"))]);
    let world = World::on(&plane, "telemetry");
    world.define("App", "Namespaced");
    world.compose("App", [python("the-step", MIRROR)]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "correct horse"}});
    world.mirror(json!({"map": config_map("a", json!({})), "key": secret}));
    world.delete(&world.map("a"));
    world.exists(&world.map("a"));

    let kubeconfig = plane.dir.join("kubeconfig");
    let why =
        || output(&["trace", "app/app", "-n", "telemetry", "--why", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    let told = until(why, |told| told.contains("ConfigMap telemetry/a went"));
    assert_mentions(
        &told,
        &["Last reconciles of App/app (telemetry)", "steps: the-step ", "wrote: apply ConfigMap telemetry/a"],
    );
    assert_eq!(world.list(&flatplane_api::inquiry::kind(), None, ""), []);

    // What is left is sent when the engine stops.
    engine.stop();
    let spans = String::from_utf8_lossy(&received.lock().unwrap()).into_owned();
    assert_mentions(&spans, &["flatplane", "reconcile", "App telemetry/app", "the-step", "ConfigMap telemetry/a"]);
    assert!(!spans.contains("correct horse"));
}
