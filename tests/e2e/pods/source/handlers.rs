//! Handlers in each language, their rollouts, their budget, and their authors.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use flatplane_object::{Kind, Object, object};
use serde_json::json;

use super::release::*;
use crate::{harness::*, intercepts::scene::acting_as, pods::node::*};

/// Makes a wheel, and an archive with a handler that needs it, and serves both.
const PUBLISH: &str = r#"
import http.server, sys, zipfile
with zipfile.ZipFile("greeting-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("greeting.py", "WORD = 'Hej'")
    wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
    wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("greeting-1.0.dist-info/RECORD", "")
with zipfile.ZipFile("source.zip", "w") as source:
    source.writestr("m.py", "import greeting\ndef h(event, context):\n    return greeting.WORD + ' ' + event['data']['name']\n")
server = http.server.ThreadingHTTPServer((sys.argv[1], 0), http.server.SimpleHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()
"#;

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn python_comes_from_a_url_with_a_dependency_and_says_when_that_fails() {
    let world = scene("python");
    let mut server = Command::new("python3");
    server.args(["-c", PUBLISH, &NODE.to_string()]).current_dir(folder()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = server.spawn().unwrap();
    let url =
        format!("http://{NODE}:{}", BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    let spec = |deps: &str| {
        let env = [("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", &url), ("PIP_TRUSTED_HOST", &NODE.to_string())]
            .map(|(name, value)| json!({"name": name, "value": value}));
        json!({
            "function": format!("{url}/source.zip"), "function-content-type": "url+zip", "deps": deps,
            "deployment": {"spec": {"template": {"spec": {"containers": [{"env": env}]}}}},
        })
    };
    let function = world.serve(spec("greeting==1.0"));
    let call = || world.flatplane(&["function", "call", "f", "--data", r#"{"name": "Ada"}"#]).unwrap();
    assert_eq!(call().trim(), "Hej Ada");

    world.apply(&world.source_function(spec("no-such-package")));
    let ready = world.condition(&function, "Ready", false, "no-such-package");
    assert_eq!(ready.reason, "InstallFailed");
    assert_mentions(&ready.message, &["An earlier version still serves"]);
    assert_eq!(call().trim(), "Hej Ada");
    world.delete(&function);
    server.kill().unwrap();
    server.wait().unwrap();
}

fn is_deployed_and_called(language: &str, runtime: &str, file: &str, source: &str) {
    let (world, path) = (scene(language), folder().join(file));
    use_image(language);
    fs::write(&path, source).unwrap();
    let flags = ["--runtime", runtime, "--handler", "m.Greet", "--from-file", path.to_str().unwrap()];
    world.flatplane(&[&["function", "deploy", "f"], &flags[..]].concat()).unwrap();
    let function = world.source_function(json!({})).id();
    // A compiler's first run on a busy machine can outlast one wait.
    world.wait(&function, |function| function.condition("Ready").is_some());
    run("kubectl", &["-n", language, "wait", "functions.kubeless.io/f", "--for=condition=Ready", "--timeout=400s"]);
    let answer = eventually(|| world.flatplane(&["function", "call", "f", "--data", "Ada"]));
    assert_eq!(answer.trim(), format!("Greet Ada on {runtime}"));
    until(|| world.flatplane(&["function", "logs", "f"]).unwrap(), |log| log.contains("greeted"));
    world.flatplane(&["function", "delete", "f"]).unwrap();
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn node_js_is_deployed_and_called() {
    let source = "module.exports = {Greet: async (event, context) => {
        console.log('greeted');
        return `${context['function-name']} ${event.data} on ${context.runtime}`;
    }};";
    is_deployed_and_called("nodejs", "nodejs14", "m.js", source);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn go_is_deployed_and_called() {
    let source = r#"package kubeless
        import "github.com/kubeless/kubeless/pkg/functions"
        func Greet(event functions.Event, context functions.Context) (string, error) {
            println("greeted")
            return context.FunctionName + " " + event.Data + " on " + context.Runtime, nil
        }"#;
    is_deployed_and_called("go", "go1.14", "m.go", source);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_change_of_code_fails_no_request_and_the_budget_refuses_an_eviction() {
    let world = scene("rolling");
    let version = |number: u8| {
        let source = format!("import time\ndef h(event, context):\n    time.sleep(0.2)\n    return '{number}'");
        json!({"function": source, "podDisruptionBudget": {"minAvailable": 1}})
    };
    let function = world.serve(version(1));
    let pods = || world.list(&Kind::new("v1", "Pod"), Some("rolling"), "");
    let old = world.core("Pod", pods()[0].name());

    let done = AtomicBool::new(false);
    let answers = std::thread::scope(|scope| {
        let call =
            || std::iter::from_fn(|| (!done.load(Ordering::Relaxed)).then(|| world.post("/", Some("")))).collect();
        let callers: [_; 2] = std::array::from_fn(|_| scope.spawn(call));
        // Also if a wait fails, or the callers would keep the test from ending.
        let rolled = scope.spawn(|| (world.serve(version(2)), world.gone(&old))).join();
        done.store(true, Ordering::Relaxed);
        rolled.unwrap();
        callers.map(|caller| -> Vec<_> { caller.join().unwrap() }).concat()
    });
    assert_eq!(std::collections::BTreeSet::from_iter(answers), [Ok("1".to_owned()), Ok("2".to_owned())].into());

    world.wait_for(&world.here("policy/v1", "PodDisruptionBudget", "f"), "/status/currentHealthy", 1);
    let (name, file) = (pods()[0].name().to_owned(), folder().join("eviction.json"));
    fs::write(&file, json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}).to_string())
        .unwrap();
    let url = format!("/api/v1/namespaces/rolling/pods/{name}/eviction");
    let refusal = kubectl(&["create", "--raw", &url, "--filename", file.to_str().unwrap()]).unwrap_err();
    assert_mentions(&refusal, &["would violate the pod's disruption budget"]);
    world.delete(&function);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn an_author_with_no_other_rights_gains_none() {
    let world = scene("humble");
    let bind = |name: &str, role: &str, subject: &str| {
        run("kubectl", &["-n", "humble", "create", "rolebinding", name, "--clusterrole", role, subject]);
    };
    bind("author", "source-function-author", "--user=author");
    bind("default", "admin", "--serviceaccount=humble:default");
    world.put(&world.core("Secret", "vault"), "stringData", json!({"key": "hush"}));
    let author = Kube::new(&acting_as(&kubectl(&["config", "view", "--raw"]).unwrap(), "author"));

    let source = "import os\ndef h(event, context):\n    return f'{os.getuid()} {os.path.exists(\"/var/run/secrets\")} {os.getenv(\"key\")}'";
    let with = |more: serde_json::Value| {
        let mut function = world.source_function(more);
        function.set(&["spec", "function"], source);
        eventually(|| author.try_apply(&function)).id()
    };
    let function = with(json!({}));
    world.condition(&function, "Ready", true, "");
    let deployed = world.exists(&world.deployment());

    let pod = |spec| json!({"deployment": {"spec": {"template": {"spec": spec}}}});
    let binding = object! {
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "author"}],
    };
    for more in [
        pod(json!({"automountServiceAccountToken": true})),
        pod(json!({"containers": [{"envFrom": [{"secretRef": {"name": "vault"}}]}]})),
        pod(json!({"hostPID": true, "containers": [{"securityContext": {"runAsUser": 0}}]})),
        json!({"extraResources": [binding]}),
    ] {
        with(more);
        assert_eq!(world.condition(&function, "Synced", false, "User \"author\" cannot").reason, "Forbidden");
    }
    assert_eq!(world.exists(&world.deployment()).generation(), deployed.generation());
    assert_eq!(eventually(|| world.post("/", Some(""))), "1000 False None");
    assert_mentions(&author.refusal(&Object::new(&world.core("Secret", "mine"))), &["forbidden"]);

    // The same spec works for someone who has the rights, by the controller's own account, which alone impersonates.
    world.patch(&function, json!({"metadata": {"annotations": {"flatplane.dev/author": "me"}}}));
    world.exists(&world.here("rbac.authorization.k8s.io/v1", "RoleBinding", "f"));
    for account in [format!("{SYSTEM}:crossplane"), format!("{SYSTEM}:rbac-manager"), format!("{HOME}:source")] {
        kubectl(&["auth", "can-i", "impersonate", "users", &format!("--as=system:serviceaccount:{account}")])
            .unwrap_err();
    }
    world.delete(&function);
}
