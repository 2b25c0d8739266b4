//! Claims: namespaced stand-ins for legacy composites.

use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use crate::harness::*;

/// One child, whose status says whether it is ready, and what to tell the claim.
const SCRIPT: &str = r#"
namespace = xr["apiVersion"].split(".")[0]
instance = {"apiVersion": xr["apiVersion"], "kind": "Instance", "metadata": {"namespace": namespace, "name": xr["metadata"]["name"]},
            "spec": {"size": xr["spec"].get("size", 1)}}
resource.update(rsp.desired.resources["instance"], instance)
seen = resource.struct_to_dict(req.observed.resources["instance"].resource).get("status", {})
if "address" in seen:
    rsp.desired.resources["instance"].ready = fnv1.READY_TRUE
    rsp.desired.composite.connection_details["address"] = seen["address"].encode()
    show(address=seen["address"])
    rsp.results.append(fnv1.Result(severity=fnv1.SEVERITY_WARNING, message="for both", target=fnv1.TARGET_COMPOSITE_AND_CLAIM))
for type, target in [("Shared", fnv1.TARGET_COMPOSITE_AND_CLAIM), ("Private", fnv1.TARGET_COMPOSITE)]:
    rsp.conditions.append(fnv1.Condition(type=type, status=fnv1.STATUS_CONDITION_TRUE, reason="Yes", target=target))
"#;

fn offering(world: &World) -> Object {
    let mut xrd = world.xrd("XBase", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
    xrd
}

/// A world with the claim `Base`, and its XRD.
fn scene(name: &str) -> (World, Id) {
    let world = World::new(name);
    world.define_plain("Instance");
    let xrd = world.establish(&offering(&world));
    assert_eq!(world.condition(&xrd, "Offered", true, "").reason, "WatchingCompositeResourceClaim");
    let mut composition = world.composition("base", "XBase", [python("script", SCRIPT)]);
    composition.set(&["spec", "writeConnectionSecretsToNamespace"], name);
    world.apply(&composition);
    (world, xrd)
}

/// Applies a claim, and returns it with its composite and its child once they exist.
#[track_caller]
fn claim(world: &World, name: &str, spec: Value) -> (Id, Id, Id) {
    let claim = world.put(&world.id("Base", name), "spec", spec).id();
    let name = ["spec", "resourceRef", "name"];
    let bound = world.wait(&claim, |claim| claim.text(&name).is_some());
    let name = bound.text(&name).unwrap();
    (claim, world.exists(&world.kind("XBase").named(name)).id(), world.exists(&world.id("Instance", name)).id())
}

fn hold(world: &World, id: &Id, finalizers: Value) {
    world.patch(id, json!({"metadata": {"finalizers": finalizers}}));
}

#[test]
fn a_childs_change_reaches_its_claim_and_its_secret() {
    let (world, _) = scene("claim-flow");
    let (claim, composite, child) =
        claim(&world, "db", json!({"size": 2, "writeConnectionSecretToRef": {"name": "mine"}}));
    assert_eq!(world.condition(&claim, "Ready", false, "waiting for composite").reason, "Waiting");
    world.wait_for(&child, "/spec/size", 2);
    world.wait_for(&child, "/metadata/labels/crossplane.io~1claim-name", "db");
    let reference =
        json!({"apiVersion": "claim-flow.test/v1", "kind": "Base", "name": "db", "namespace": "claim-flow"});
    world.wait_for(&composite, "/spec/claimRef", reference);

    for (address, encoded) in [("first", "Zmlyc3Q="), ("second", "c2Vjb25k")] {
        world.patch_status(&child, json!({"address": address}));
        let live = world.wait_for(&claim, "/status/out/address", address);
        assert!(world.wait_for(&world.core("Secret", "mine"), "/data/address", encoded).is_controlled_by(&live));
    }
    let ready = world.ready(&claim);
    assert_eq!(ready.text(&["spec", "compositionRef", "name"]), Some("claim-flow-base"));
    assert_eq!((ready.condition("Shared").is_some(), ready.condition("Private")), (true, None));
    world.event(&claim, "for both");

    // With nothing to change, being woken writes nothing.
    world.engine().wait_until_idle("claim-flow.test");
    let before = [&claim, &composite].map(|id| world.exists(id));
    let runs = world.engine().reconciles("claim/xbases.claim-flow.test");
    world.patch(&world.core("Secret", "mine"), json!({"metadata": {"labels": {"woken": "yes"}}}));
    until(|| world.engine().reconciles("claim/xbases.claim-flow.test"), |now| *now > runs);
    world.engine().wait_until_idle("claim-flow.test");
    assert_eq!([&claim, &composite].map(|id| world.exists(id)), before);

    world.delete(&claim);
    [claim, composite, child, world.core("Secret", "mine")].iter().for_each(|id| world.gone(id));
}

#[test]
fn a_field_that_leaves_the_claim_leaves_the_composite() {
    let (world, _) = scene("claim-fields");
    let (id, composite, child) = claim(&world, "db", json!({"size": 2, "resourceRefs": [{"name": "theirs"}]}));
    let metadata = json!({"labels": {"team": "a", "app.kubernetes.io/name": "b"}});
    world.patch(&id, json!({"metadata": metadata}));
    let labelled = world.wait_for(&composite, "/metadata/labels/team", "a");
    assert!(!labelled.labels().contains_key("app.kubernetes.io/name"));
    world.refers_to(&composite, &[&child.name]);

    world.patch(&id, json!({"metadata": {"labels": null}, "spec": {"size": null}}));
    world.wait(&composite, |it| it.get(&["spec", "size"]).is_none() && !it.labels().contains_key("team"));
    world.patch(&composite, json!({"metadata": {"annotations": {"crossplane.io/external-name": "outside"}}}));
    world.wait_for(&id, "/metadata/annotations/crossplane.io~1external-name", "outside");

    // As after `kubectl replace`: the claim finds its composite again, and makes no second one.
    world.patch(&id, json!({"spec": {"resourceRef": null}}));
    world.wait_for(&id, "/spec/resourceRef/name", &*composite.name);
    assert_eq!(world.list(&world.kind("XBase"), None, "").len(), 1);
}

#[test]
fn the_delete_policy_says_whether_a_claim_outlasts_its_children() {
    let (world, _) = scene("claim-policies");
    for policy in ["Background", "Foreground"] {
        let (claim, composite, child) = claim(&world, &policy.to_lowercase(), json!({"compositeDeletePolicy": policy}));
        hold(&world, &child, json!(["test.test/hold"]));
        world.delete(&claim);
        world.wait(&child, Object::is_deleting);
        if policy == "Foreground" {
            assert_eq!(world.condition(&claim, "Ready", false, "").reason, "Deleting");
            assert!(world.exists(&composite).is_deleting());
        } else {
            world.gone(&claim);
        }
        hold(&world, &child, Value::Null);
        [child, composite, claim].iter().for_each(|id| world.gone(id));
    }
}

#[test]
fn a_claim_neither_takes_nor_deletes_what_is_anothers() {
    let (world, _) = scene("claim-rivals");
    let theirs = world.put(&world.core("Secret", "theirs"), "stringData", json!({"key": "hush"}));
    let (first, composite, child) = claim(&world, "first", json!({"writeConnectionSecretToRef": {"name": "theirs"}}));
    world.patch_status(&child, json!({"address": "a"}));
    world.unsynced(&first, "connection secret");
    assert_eq!(world.exists(&theirs.id()), theirs);

    let before = world.exists(&composite);
    let reference = json!({"apiVersion": "claim-rivals.test/v1", "kind": "XBase", "name": &*composite.name});
    let second = world.put(&world.id("Base", "second"), "spec", json!({"size": 9, "resourceRef": reference})).id();
    world.unsynced(&second, "bound to claim \"first\"");
    hold(&world, &second, json!(["finalizer.apiextensions.crossplane.io"]));
    world.delete(&second);
    world.gone(&second);
    world.assert_alive(&before);
    assert_eq!(world.exists(&composite).get(&["spec", "size"]), None);

    world.patch(&first, json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}));
    world.unsynced(&first, "paused");
    world.delete(&first);
    world.wait(&first, Object::is_deleting);
    world.engine().wait_until_idle("claim-rivals.test");
    world.assert_alive(&before);
}

#[test]
fn a_claim_binds_the_free_composite_that_it_names() {
    let (world, _) = scene("claim-free");
    let free = world.composite(&world.kind("XBase").named("free"), json!({}));
    let child = world.exists(&world.id("Instance", "free"));
    let reference = json!({"apiVersion": "claim-free.test/v1", "kind": "XBase", "name": "free"});
    claim(&world, "db", json!({"size": 4, "resourceRef": reference}));
    world.wait_for(&free, "/spec/claimRef/name", "db");
    assert_eq!(world.wait_for(&child.id(), "/spec/size", 4).uid(), child.uid());
}

#[test]
fn deleting_an_xrd_ends_its_claims_first() {
    let (world, xrd) = scene("claim-xrd");
    let (claim, composite, child) = claim(&world, "db", json!({"compositeDeletePolicy": "Foreground"}));
    hold(&world, &child, json!(["test.test/hold"]));
    world.delete(&xrd);
    assert_eq!(world.condition(&xrd, "Offered", false, "").reason, "TerminatingCompositeResourceClaim");
    world.wait(&child, Object::is_deleting);
    assert!([&claim, &composite].iter().all(|id| world.exists(id).is_deleting()));
    hold(&world, &child, Value::Null);
    world.gone(&xrd);
    ["bases", "xbases"].iter().for_each(|plural| world.gone(&Kind::crd().named(&format!("{plural}.claim-xrd.test"))));
}

#[test]
fn claims_outlast_their_names_in_the_xrd() {
    let (world, xrd) = scene("claim-names");
    let (claim, _, child) = claim(&world, "db", json!({}));
    world.patch(&xrd, json!({"spec": {"claimNames": null}}));
    world.condition(&xrd, "Offered", false, "cannot render composite resource claim");
    world.patch(&claim, json!({"spec": {"size": 5}}));
    world.wait_for(&child, "/spec/size", 5);

    world.delete(&Kind::crd().named("bases.claim-names.test"));
    world.gone(&child);
    let finalizer = "offered.apiextensions.crossplane.io";
    world.wait(&xrd, |xrd| xrd.condition("Offered").is_none() && !xrd.has_finalizer(finalizer));
    world.condition(&xrd, "Established", true, "");
}
