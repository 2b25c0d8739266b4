//! Who gets secret values, and what is written without them.

use std::{fs, path::Path};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Object};
use serde_json::json;

use super::scene::*;
use crate::harness::*;

/// An earlier step, which copies its credential into a Secret, a ConfigMap and the context.
const EARLIER: &str = r#"
token = req.credentials["cloud"].credential_data.data["token"].decode()
for key, kind, field in [("early", "Secret", "stringData"), ("copy", "ConfigMap", "data")]:
    child = {"apiVersion": "v1", "kind": kind, "metadata": {"name": key}, field: {"token": token}}
    resource.update(rsp.desired.resources[key], child)
    rsp.desired.resources[key].ready = fnv1.READY_TRUE
rsp.context["token"] = token
"#;
const TOKEN: &str = "token = req.credentials['cloud'].credential_data.data['token'].decode()";

fn b64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// A composite whose usual function keeps the credential in a Secret, and whose laptop's derives other data from it.
fn scene(name: &str) -> (Scene, Id) {
    let scene = Scene::of(World::new(name));
    scene.define("App", "Namespaced");
    scene.put(&scene.core("Secret", "cloud"), "stringData", json!({"token": "hush-one"}));
    let mut steps = [python("earlier", EARLIER), python("script", EITHER)];
    for step in &mut steps {
        let secret = json!({"namespace": name, "name": "cloud"});
        step["credentials"] = json!([{"name": "cloud", "source": "Secret", "secretRef": secret}]);
    }
    scene.function("earlier", "example.org/earlier:v1", insecure_endpoint(scene.plane.python.address()));
    steps[0]["functionRef"]["name"] = json!("earlier");
    scene.compose("App", steps);
    let usual = format!("{TOKEN}\nwant('s', 'Secret', stringData={{'t': token}})");
    let laptop = format!(
        "keep({:?})\n{TOKEN}\nwant('s', 'Secret', stringData={{'t': token[::-1]}})\n\
         want('url', data={{'u': 'db://' + token}})\nwant('plain')",
        scene.path("requests")
    );
    let app = scene.begin(json!({"usual": usual, "laptop": laptop}));
    (scene, app)
}

fn all_text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| all_text(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    }
}

#[track_caller]
fn assert_withheld(scene: &Scene) {
    let text = ["requests", "calls"].map(|name| all_text(&scene.dir.join(name))).concat();
    assert!(text.contains("flatplane-withheld") && !text.contains("hush") && !text.contains("aHVz"), "{text}");
}

#[test]
fn secrets_are_withheld_and_nothing_is_written_from_the_placeholder() {
    let (scene, app) = scene("withheld");
    let secret = scene.exists(&scene.core("Secret", "app-s"));
    let client = scene.intercept("--all --record calls");
    scene.exists(&scene.map("app-plain"));
    let output = client.says("held ConfigMap withheld/app-url: it is made from a withheld value");
    assert_mentions(&output, &["step script (secrets withheld): 5 desired", "held Secret withheld/app-s: "]);
    scene.answered_by(&app, "laptop");

    // What the laptop only passes on is still written, with its real values, but no Secret changes.
    let early = scene.exists(&scene.core("Secret", "early"));
    scene.put(&scene.core("Secret", "cloud"), "stringData", json!({"token": "hush-two"}));
    scene.wait_for(&scene.map("copy"), "/data/token", "hush-two");
    client.says("held Secret withheld/early: ");
    assert_eq!(scene.exists(&early.id()), early);
    assert_eq!(scene.exists(&secret.id()), secret);
    assert_eq!(scene.get(&scene.map("app-url")), None);
    end(client);
    scene.wait_for(&early.id(), "/data/token", b64("hush-two"));
    assert_withheld(&scene);
}

#[test]
fn with_secrets_takes_the_right_to_read_every_one_of_them() {
    let (scene, _) = scene("entitled");
    let may_get =
        |names| json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": names}]);
    scene.become_user(may_get(json!(["early", "app-s"])));
    let client = scene.intercept("--all --with-secrets --record calls");
    client.says("secrets are withheld despite --with-secrets: entitled may not get Secret entitled/cloud");
    client.says("held Secret entitled/app-s");
    assert_withheld(&scene);

    // A copy of the Intercept in another's name is refused.
    let user = Kube::new(&fs::read_to_string(scene.dir.join("kubeconfig")).unwrap());
    let real = scene.exists(&intercept_of(&client));
    for (field, value) in [("username", json!("admin")), ("groups", json!(["system:masters"]))] {
        let mut forged = Object::new(&real.kind().named("forged"));
        forged.set_or_remove(&["spec"], real.get(&["spec"]).cloned());
        forged.set(&["spec", "terms", "owner", field], value);
        assert_mentions(&user.refusal(&forged), &["only its owner can make or renew an Intercept"]);
    }
    end(client);

    scene.become_user(may_get(json!(["early", "app-s", "cloud"])));
    let _client = scene.intercept("--all --with-secrets");
    scene.wait_for(&scene.core("Secret", "app-s"), "/data/t", b64("eno-hsuh"));
    scene.wait_for(&scene.map("app-url"), "/data/u", "db://hush-one");
}

#[test]
fn connection_details_take_the_right_to_read_their_secret_before_it_exists() {
    let scene = Scene::of(World::new("unborn"));
    scene.define("App", "LegacyCluster");
    let earlier = "rsp.desired.composite.connection_details['password'] = b'hush-new'";
    let mut steps = [python("earlier", earlier), python("script", EITHER)];
    scene.function("unborn", "example.org/unborn:v1", insecure_endpoint(scene.plane.python.address()));
    steps[0]["functionRef"]["name"] = json!("unborn");
    scene.compose("App", steps);
    scene.become_user(json!([]));
    let client = eventually(|| {
        let client =
            scene.command(&format!("python --to {} --for app.unborn.test/app --with-secrets", scene.laptop.address()));
        // Discovery lags behind a new kind.
        let output = until(|| client.output(), |output| output.contains("error") || output.contains("Ctrl-C"));
        if output.contains("Ctrl-C") { Ok(client) } else { Err(output) }
    });

    let secret = json!({"namespace": "unborn", "name": "details"});
    let laptop = format!("keep({:?})", scene.path("requests"));
    let app = scene.kind("App").named("app");
    scene.composite(&app, json!({"laptop": laptop, "writeConnectionSecretToRef": secret}));
    scene.wait_for(&scene.core("Secret", "details"), "/data/password", b64("hush-new"));
    client.says("unborn may not get Secret unborn/details");
    let sent = all_text(&scene.dir.join("requests"));
    assert!(sent.contains("flatplane-withheld") && !sent.contains("hush"), "{sent}");
}

#[test]
fn a_composition_cannot_have_the_engine_make_an_intercept() {
    let scene = Scene::of(World::new("by-proxy"));
    scene.define("App", "Cluster");
    scene.compose("App", [python("script", MIRROR)]);
    // Here the engine and the client are one user, so the admission policy accepts the copy.
    let client = scene.intercept("--all --with-secrets");
    let real = scene.exists(&intercept_of(&client));
    let mut copy = Object::new(&real.kind().named("by-proxy"));
    copy.set_or_remove(&["spec"], real.get(&["spec"]).cloned());
    let app = scene.composite(&scene.kind("App").named("app"), json!({"children": {"copy": copy}}));
    let refused = scene.wait_for(&copy.id(), "/status/state", "Refused");
    assert_mentions(refused.text(&["status", "message"]).unwrap(), &["App \"app\" controls it"]);
    scene.delete(&app);
}
