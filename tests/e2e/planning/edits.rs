//! Each kind of edit, and each way to print its plan.

use flatplane_api::{environment, function};
use flatplane_object::{Kind, Object, object};
use serde_json::{Value, json};

use super::*;
use crate::ordering::annotated;

/// Each change as `verb Kind name`.
fn headings(plan: &Value) -> Vec<String> {
    let words = |it: &Value| {
        [&it["verb"], &it["object"]["kind"], &it["object"]["name"]].map(|word| word.as_str().unwrap().to_owned())
    };
    plan["changes"].as_array().unwrap().iter().map(|change| words(change).join(" ")).collect()
}

#[test]
fn a_compositions_edit_shows_for_each_composite_that_follows_it() {
    let world = world("recipe");
    let script = |data: &str, more: &str| {
        let one = format!(
            r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": xr["metadata"]["name"] + "-" + key}}, "data": {data}}}"#
        );
        format!("for key in [\"main\", {more}]:\n    resource.update(rsp.desired.resources[key], {one})\n")
    };
    world.compose("App", [python("script", &script(r#"{"v": "1", "dropped": "```"}"#, "\"old\""))]);
    for (name, policy) in [("follows", "Automatic"), ("stays", "Manual")] {
        world.composite(&world.id("App", name), json!({"crossplane": {"compositionUpdatePolicy": policy}}));
        world.wait_for(&world.map(&format!("{name}-old")), "/data/v", "1");
    }
    let same =
        world.composition("App", "App", [python("script", &script(r#"{"v": "1", "dropped": "```"}"#, "\"old\""))]);
    assert_eq!(plan(&[same], &["--detailed-exitcode"]), (0, "No changes.\n".to_owned()));

    let edited = [world.composition("App", "App", [python("script", &script(r#"{"v": "2"}"#, "\"new\""))])];
    let expected = [
        "delete ConfigMap follows-old",
        "create ConfigMap follows-new",
        "update Composition recipe-app",
        "update ConfigMap follows-main",
    ];
    assert_eq!(headings(&plan_json(&edited)), expected);
    let (status, text) = plan(&edited, &["--detailed-exitcode"]);
    assert!(
        status == 2 && text.starts_with("- delete ConfigMap recipe/follows-old\n  \"old\" of App recipe/follows\n"),
        "{text}"
    );
    assert_mentions(
        &text,
        &["~ data.v: \"1\" → \"2\"", "- data.dropped", "Plan: 1 to delete, 1 to create, 2 to update."],
    );
    let (status, markdown) = plan(&edited, &["-o", "markdown"]);
    assert_eq!(status, 0);
    assert_mentions(&markdown, &["````diff\n- delete ConfigMap", "\n!     data.v", "\n````\n"]);
    assert!(!world.exists(&world.map("follows-old")).is_deleting());
    assert_eq!(
        world
            .list(&flatplane_api::revision::kind(), None, "labelSelector=crossplane.io/composition-name=recipe-app")
            .len(),
        2
    );
}

#[test]
fn refusals_waits_and_secrets_are_shown_as_such() {
    let world = world("refused");
    world.define_plain("Disk");
    let disk = |size: u32| json!({"apiVersion": "refused.test/v1", "kind": "Disk", "metadata": {"name": "disk"}, "spec": {"size": size}});
    let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": value}});
    let db = annotated(config_map("db", json!({})), "deletion-policy", "Approve");
    world.ready(
        &world
            .apply(&composite(
                &world,
                "App",
                "app",
                json!({"disk": disk(1), "key": secret("an old password"), "db": db}),
            ))
            .id(),
    );

    let (status, text) = plan(
        &[composite(&world, "App", "app", json!({"disk": disk(101), "key": secret("a new password"), "db": db}))],
        &[],
    );
    assert_eq!(status, 1);
    assert_mentions(&text, &["Errors\n  App refused/app: ", "less than or equal to 100", "~ data.key: \"<redacted>\""]);
    assert!(!text.contains("password") && !text.contains("tier"), "{text}");

    let (status, text) = plan(&[composite(&world, "App", "app", json!({"disk": disk(1)}))], &[]);
    assert_eq!(status, 0);
    assert_mentions(&text, &["Waiting\n  App refused/app: deletion: Deleting db", "approve-deletion="]);

    // A deletion that is put off is not left unsaid.
    let children = json!({"disk": disk(1), "db": db, "late": {"apiVersion": "refused.test/v1", "kind": "Unknown"}});
    let text = plan(&[composite(&world, "App", "app", children)], &[]).1;
    assert_mentions(&text, &["key: Secret refused/key is deleted once late is applied"]);

    // The value that a file replaces is as secret as the new one.
    let plain = |value: &str| object! {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "plain", "namespace": "refused"}, "stringData": {"key": value}};
    let reader = |value: &str| object! {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "copy", "namespace": "refused"}, "data": {"url": format!("db://{value}@host")}};
    [plain("an old passphrase"), reader("an old passphrase")].iter().for_each(|object| _ = world.apply(object));
    let text = plan(&[plain("a new passphrase"), reader("a new passphrase")], &[]).1;
    assert!(text.contains("data.url") && !text.contains("passphrase"), "{text}");

    let (status, text) = plan(&[], &["--detailed-exitcode", "--output=xml"]);
    assert!(status == 1 && text.contains("invalid value 'xml'"), "{text}");
    let mut invalid = composite(&world, "App", "app", json!({}));
    invalid.set(&["spec", "crossplane", "compositionUpdatePolicy"], "Sometimes");
    for (object, why) in [(invalid, "Unsupported value"), (Object::new(&world.id("Nothing", "a")), "has no kind")] {
        let (status, text) = plan(&[object], &[]);
        assert_eq!(status, 1);
        assert_mentions(&text, &["error: ", ".yaml:", why]);
    }
}

#[test]
fn a_claim_a_function_and_an_environment_are_followed_to_the_children() {
    let world = world("inputs");
    let mut xrd = world.xrd("XBase", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
    world.condition(&world.establish(&xrd), "Offered", true, "");
    let asks = r#"
response.require_resources(rsp, "env", "apiextensions.crossplane.io/v1beta1", "EnvironmentConfig", match_name="inputs")
zone = "".join(env["data"]["zone"] for env in request.get_required_resources(req, "env"))
data = {"zone": zone, "size": xr["spec"]["size"], "unit": xr["spec"].get("unit", "")}
resource.update(rsp.desired.resources["map"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "base", "namespace": "inputs"}, "data": data})
"#;
    let ready = |version: &str| {
        let mut function = Object::new(&function::kind().named("inputs-ready"));
        function
            .set(&["spec", "package"], format!("xpkg.crossplane.io/crossplane-contrib/function-auto-ready:{version}"));
        function
    };
    let gated = r#"
if rsp.desired.resources["map"].ready == fnv1.READY_TRUE:
    resource.update(rsp.desired.resources["late"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "late", "namespace": "inputs"}})
"#;
    world.apply(&ready("v0.5.0"));
    world.compose(
        "XBase",
        [python("script", asks), step("readiness", "inputs-ready", Value::Null), python("gate", gated)],
    );
    let environment = |zone: &str| {
        let mut config = Object::new(&environment::kind().named("inputs"));
        config.set(&["data", "zone"], zone);
        config
    };
    world.apply(&environment("north"));
    // As kubectl leaves it.
    let claim = |spec: Value| object! {"apiVersion": "inputs.test/v1", "kind": "Base", "metadata": {"name": "db"}, "spec": spec};
    let mut applied = claim(json!({"size": "1", "unit": "GB"}));
    applied.set(&["metadata"], json!({"name": "db", "namespace": "inputs", "labels": {"team": "a"}}));
    let copy = applied.as_value().to_string();
    applied.set(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"], copy);
    eventually(|| world.create(&applied));
    world.wait_for(&world.map("base"), "/data/zone", "north");

    let text = plan(&[claim(json!({"size": "2"}))], &["-n", "inputs"]).1;
    assert_mentions(
        &text,
        &["update Base inputs/db", "update XBase db-", "- spec.unit", "~ data.unit: \"GB\" → \"\"", "~ data.size"],
    );
    assert_mentions(&text, &["- metadata.labels"]);
    assert_eq!(
        headings(&plan_json(&[environment("south")])),
        ["update EnvironmentConfig inputs", "update ConfigMap base"]
    );
    // The later release calls a ConfigMap ready.
    assert_eq!(headings(&plan_json(&[ready("v0.7.0")])), ["create ConfigMap late", "update Function inputs-ready"]);
    let mut pinning = world.exists(&flatplane_api::composition::kind().named("inputs-xbase"));
    pinning.set(&["metadata", "annotations", flatplane_api::pin::ANNOTATION], "readiness=v0.7.0");
    let both = plan_json(&[ready("v0.7.0"), pinning]);
    assert_eq!((&both["errors"], headings(&both)[0].as_str()), (&json!([]), "create ConfigMap late"));
    assert_eq!(world.list(&Kind::new("v1", "ConfigMap"), Some("inputs"), "fieldSelector=metadata.name=late"), []);
}
