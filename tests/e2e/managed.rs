//! ManagedResourceDefinitions and the policies that activate them.

use flatplane_api::{activation, managed};
use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use crate::harness::*;

fn definition(world: &World, of: &Kind, kind: &str) -> Object {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema});
    let mut definition = Object::new(&of.named(&format!("{plural}.{}", world.group())));
    let (names, versions) = (json!({"kind": kind, "plural": plural}), [version("v1beta1"), version("v1")]);
    definition
        .set(&["spec"], json!({"group": world.group(), "names": names, "scope": "Namespaced", "versions": versions}));
    definition
}

fn active(world: &World, kind: &str) -> Object {
    let mut mrd = definition(world, &managed::kind(), kind);
    mrd.set(&["spec", "state"], "Active");
    mrd
}

fn policy(world: &World, patterns: Value) -> Id {
    let mut policy = Object::new(&activation::kind().named(&world.name));
    policy.set(&["spec", "activate"], patterns);
    world.apply(&policy).id()
}

fn crd(mrd: &Id) -> Id {
    Kind::crd().named(&mrd.name)
}

#[test]
fn a_policy_activates_what_it_matches_for_good() {
    let world = World::new("activation");
    let define = |kind| world.apply(&definition(&world, &managed::kind(), kind)).id();
    let (bucket, queue) = (define("Bucket"), define("Queue"));
    assert_eq!(world.condition(&bucket, "Established", false, "").reason, "InactiveManagedResource");
    assert_eq!(world.get(&crd(&bucket)), None);

    let id = policy(&world, json!(["b*.activation.test"]));
    world.condition(&bucket, "Established", true, "");
    let later = define("Bin");
    world.wait_for(&id, "/status/activated", json!([*later.name, *bucket.name]));
    world.condition(&id, "Healthy", true, "");
    world.wait_for(&queue, "/spec/state", "Inactive");

    policy(&world, json!(["[q", "queues.activation.test"]));
    let narrowed = world.wait_for(&id, "/status/activated", json!([*queue.name]));
    assert_mentions(&narrowed.condition("Healthy").unwrap().message, &["\"[q\" is malformed"]);
    world.delete(&id);
    world.condition(&queue, "Established", true, "");
    world.wait_for(&bucket, "/spec/state", "Active");
}

#[test]
fn the_crd_follows_its_definition_and_shares_its_controller() {
    let world = World::new("definition");
    let owner = world.apply(&Object::new(&Kind::new("v1", "Namespace").named("definition")));
    let mut mrd = active(&world, "Disk");
    mrd.set_controller(&owner);
    mrd.set(&["spec", "connectionDetails"], json!([{"name": "url", "description": "Where it is."}]));
    let mrd = world.apply(&mrd);
    world.condition(&mrd.id(), "Established", true, "");
    let made = world.wait_for(&crd(&mrd.id()), "/spec/versions/0/name", "v1");
    assert!(made.is_controlled_by(&owner));
    assert_eq!(made.items(&["metadata", "ownerReferences"])[0]["uid"], mrd.uid());

    world.patch(&made.id(), json!({"spec": {"versions": [made.items(&["spec", "versions"])[0]]}}));
    world.wait_for(&made.id(), "/spec/versions/1/name", "v1beta1");

    // The server refuses a CRD with no stored version. The one that there is stays.
    world.patch(&mrd.id(), json!({"spec": {"versions": [{"name": "v2", "served": true, "storage": false}]}}));
    world.condition(&mrd.id(), "Established", false, "cannot apply CustomResourceDefinition");
    assert_eq!(world.wait_for(&made.id(), "/spec/versions/1/name", "v1beta1").uid(), made.uid());
}

#[test]
fn an_earlier_crd_is_taken_over_unless_another_controls_it() {
    let world = World::new("earlier");
    let earlier = world.apply(&definition(&world, &Kind::crd(), "Disk"));
    let mrd = world.apply(&active(&world, "Disk"));
    world.condition(&mrd.id(), "Established", true, "");
    let taken = world.wait(&earlier.id(), |crd| {
        let entries = crd.items(&["metadata", "managedFields"]).iter().filter(|entry| entry["subresource"].is_null());
        entries.map(|entry| &entry["manager"]).eq([&json!("apiextensions.crossplane.io/managed")])
    });
    assert_eq!(
        (taken.uid(), &taken.items(&["metadata", "ownerReferences"])[0]["uid"]),
        (earlier.uid(), &json!(mrd.uid()))
    );

    world.define("App", "Namespaced");
    let rival = world.apply(&active(&world, "App")).id();
    world.condition(&rival, "Established", false, "is controlled by CompositeResourceDefinition");
}
