//! The trees of claims and composites.

use flatplane_object::Object;
use serde_json::{Value, json};

use super::{SCRIPT, child, names, set_ready, trace, try_trace, verdict};
use crate::harness::*;

#[test]
fn a_claims_tree_ends_with_the_deepest_reason_and_shows_no_secret() {
    let world = World::new("trace");
    let (dir, mut xrd) = (&world.plane.dir, world.xrd("XShop", "LegacyCluster"));
    xrd.set(&["spec", "claimNames"], json!({"kind": "Shop", "plural": "shops", "shortNames": ["trshop"]}));
    world.define_plain("Disk");
    world.define("Base", "Namespaced");
    world.condition(&world.establish(&xrd), "Offered", true, "");
    world.compose("XShop", [python("script", SCRIPT)]);
    world.compose("Base", [python("script", SCRIPT)]);
    let (disk, mut secret) = (world.id("Disk", "data"), Object::new(&world.core("Secret", "login")));
    secret.set(&["stringData"], json!({"password": "hunter-two", "pin": "q7x"}));
    let inner = json!({"disk": child(&disk, json!({})), "ok-login": secret, "plain": config_map("plain", json!({}))});
    let children = json!({"base": child(&world.id("Base", "db"), json!({"children": inner}))});
    let spec = json!({"children": children, "writeConnectionSecretToRef": {"name": "details"}});
    let claim = world.put(&world.id("Shop", "web"), "spec", spec).id();
    set_ready(&world, &disk, "False", "Stuck", "cannot log in with hunter-two");
    world.condition(&world.id("Base", "db"), "Ready", false, "Unready resources: disk, plain");
    let composite = world.exists(&claim).text(&["spec", "resourceRef", "name"]).unwrap().to_owned();
    world.condition(&world.kind("XShop").named(&composite), "Ready", false, "base");

    let output = trace(dir, "trshop web -n trace -s", "Stuck");
    let expected = [
        "Shop/web (trace)",
        &format!("├─ XShop/{composite}"),
        "│  └─ Base/db (trace)",
        "│     ├─ Disk/data (trace)",
        "│     ├─ ConfigMap/plain (trace)",
        "│     └─ Secret/login (trace)",
        "└─ Secret/details (trace)",
    ];
    assert_eq!(names(&output), expected, "{output}");
    assert_mentions(&output, &["SYNCED   READY   STATUS\n", "Missing: it does not exist"]);
    let reason = "Shop/web (trace) is not ready:\n  Disk/data (trace): Stuck: cannot log in with <redacted>\n";
    assert_eq!(verdict(&output), reason);
    assert_mentions(&trace(dir, "SHOPS.v1.trace.test/web -n trace -o wide", "RESOURCE"), &["ok-login"]);

    for format in ["wide", "json", "yaml", "dot", "mermaid"] {
        let output = trace(dir, &format!("shop.trace.test/web -n trace -s -o {format}"), "login");
        assert!(!["hunter-two", "aHVudGVyLXR3bw", "q7x", "cTd4"].iter().any(|it| output.contains(it)), "{output}");
    }
    let list: Value = serde_json::from_str(&trace(dir, "shops.trace.test -n trace -s -o json", "")).unwrap();
    let below = &list["items"][0]["children"];
    assert_eq!(below[0]["children"][0]["children"][2]["object"]["data"]["pin"], "<redacted>");
    assert_eq!(below[1]["error"]["ErrStatus"]["reason"], "NotFound");

    // Only now is the plain child, which has no conditions, the best that there is.
    set_ready(&world, &disk, "True", "Available", "");
    trace(dir, "trshop/web -n trace", "\n  ConfigMap/plain (trace): its composite says that it is not ready");
}

#[test]
fn cycles_end_and_what_is_missing_deleting_or_waiting_shows() {
    let world = World::new("trace-odd");
    let dir = &world.plane.dir;
    // No controller runs for this kind, so references and conditions stay as they are written.
    let mut crd = world.exists(&world.define_plain("Knot")).as_value().clone();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    world.patch(&flatplane_object::Kind::crd().named("knots.trace-odd.test"), json!({"spec": crd["spec"]}));
    let knot = |name: &str, refs: Value| {
        let mut knot = Object::new(&world.id("Knot", name));
        knot.set(&["spec", "resourceRefs"], refs);
        eventually(|| world.try_apply(&knot)).id()
    };
    let to = |version: &str, name: &str| json!({"apiVersion": format!("trace-odd.test/{version}"), "kind": "Knot", "name": name});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "plain"});
    world.put(&world.map("plain"), "data", json!({}));
    let a = knot("a", json!([to("v0", "b"), map, to("v1", "")]));
    let b = knot("b", json!([to("v1", "a")]));
    set_ready(&world, &b, "True", "Available", "");
    let waiting = json!({"type": "flatplane.dev/Waiting", "status": "True", "message": "app waits for db"});
    world
        .patch_status(&a, json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Creating"}, waiting]}));

    let output = trace(dir, "knot a -n trace-odd", "Creating");
    let expected = [
        "Knot/a (trace-odd)",
        "├─ Knot/b (trace-odd)",
        "│  └─ Knot/a (trace-odd) (see above)",
        "└─ ConfigMap/plain (trace-odd)",
    ];
    assert_eq!(names(&output), expected, "{output}");
    assert_eq!(verdict(&output), "Knot/a (trace-odd) is not ready:\n  Waiting: app waits for db\n");

    world.patch(&b, json!({"metadata": {"finalizers": ["example.org/backup"]}}));
    world.delete(&b);
    let output = trace(dir, "knot a -n trace-odd", "\n  Knot/b (trace-odd): Deleting: waits for example.org/backup\n");
    assert!(output.ends_with("\n  Knot/a (trace-odd): Waiting: app waits for db\n"), "{output}");
    world.patch(&b, json!({"metadata": {"finalizers": []}}));
    trace(dir, "knot a -n trace-odd", "\n  Knot/b (trace-odd): Missing: it does not exist\n");
    knot("a", json!([{"apiVersion": "nowhere.test/v1", "kind": "Thing", "name": "x"}]));
    trace(dir, "knot a -n trace-odd", "\n  Thing/x (trace-odd): Missing: the cluster has no kind Thing");
}

#[test]
fn a_kind_is_found_as_by_kubectl_and_a_mistake_is_explained() {
    let (world, other) = (World::new("trace-kinds"), World::new("trace-twin"));
    let dir = &world.plane.dir;
    world.define_plain("Twin");
    other.define_plain("Twin");
    other.put(&other.id("Twin", "one"), "spec", json!({}));
    world.put(&world.map("plain"), "data", json!({}));
    trace(dir, "twins.trace-kinds.test -n trace-kinds -o json", "\"items\": []");
    trace(dir, "twin one -n trace-twin -o dot", "ApiVersion: trace-twin.test/v1");
    trace(dir, "twin.trace-tw/one -n trace-twin", "Twin/one (trace-twin) has no Ready condition.");
    trace(dir, "cm.v1./plain -n trace-kinds", "ConfigMap/plain");
    for (args, complaint) in [
        ("twin", "twin.trace-twin.test"),
        ("twin.v9.trace-twin.test one", "no kind called"),
        ("cm plain", "there is no ConfigMap \"plain\" in the namespace default"),
        ("cm/plain plain", "write KIND NAME"),
        ("cm plain --as nobody", "is forbidden"),
    ] {
        assert_mentions(&try_trace(dir, args).unwrap_err(), &[complaint]);
    }

    let mut kubeconfig = yaml(&std::fs::read_to_string(dir.join("kubeconfig")).unwrap()).as_value().clone();
    let mut context = kubeconfig["contexts"][0].clone();
    (context["name"], context["context"]["namespace"]) = (json!("mine"), json!("trace-kinds"));
    kubeconfig["contexts"].as_array_mut().unwrap().push(context);
    let own = scratch("trace-kinds");
    std::fs::write(own.join("kubeconfig"), kubeconfig.to_string()).unwrap();
    trace(&own, "cm plain -c mine", "ConfigMap/plain (trace-kinds)");
}
