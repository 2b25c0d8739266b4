//! Revisions, history and ownership, which are the same for every kind of package.

use flatplane_api::{lock, package::PackageKind::Configuration};

use super::*;

const STEP: &str = "/spec/pipeline/0/step";

#[test]
fn a_configuration_is_installed_repaired_and_removed() {
    let shop = Shop::new(Configuration, "simple");
    let (xrd, composition, stray) = (shop.xrd("App"), shop.composition("one"), shop.crd("Stray"));
    let revision = shop.push("v1", json!({}), &[xrd.clone(), composition.clone(), stray.clone()]);
    shop.install("v1", json!({"commonLabels": {"team": "a"}, "commonAnnotations": {"note": "b"}}));
    shop.healthy(&revision);
    let (xrd, composition) = (id_of(&xrd), id_of(&composition));

    assert_eq!(shop.condition(&shop.id(), "Installed", true, "").reason, "ActivePackageRevision");
    for field in ["currentIdentifier", "resolvedPackage"] {
        shop.wait_for(&shop.id(), &format!("/status/{field}"), shop.image("v1"));
    }
    let live = shop.exists(&revision);
    assert!(live.has_finalizer("revision.pkg.crossplane.io"));
    assert_eq!((live.label("maker"), live.annotation("release")), (Some("us"), Some("v1")));
    let references = [&xrd, &composition].map(|id| {
        let uid = shop.owned(id, Some(&revision), &[&shop.id()]);
        json!({"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "name": &*id.name, "uid": uid})
    });
    assert_eq!(live.items(&["status", "objectRefs"]), references);
    let live = shop.exists(&xrd);
    assert_eq!((live.label("team"), live.annotation("note")), (Some("a"), Some("b")));
    shop.event(&shop.id(), "Normal InstallPackageRevision Successfully installed");
    shop.event(&revision, "Warning LintPackage CustomResourceDefinition strays.simple.test is not installed");
    assert_eq!(shop.get(&id_of(&stray)), None);

    shop.install("v1", json!({}));
    shop.wait_for(&xrd, "/metadata/labels", Value::Null);
    shop.delete(&composition);
    shop.exists(&composition);

    // While its revision is paused, an object can be edited.
    shop.patch(&revision, json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}));
    assert_eq!(shop.condition(&revision, "Synced", false, "paused").reason, "ReconcilePaused");
    shop.patch(&composition, json!({"spec": shop.composition("edited")["spec"]}));
    shop.patch(&revision, json!({"metadata": {"annotations": {"crossplane.io/paused": null}}}));
    shop.wait_for(&composition, STEP, "one");
    assert_eq!(shop.exists(&revision).condition("Synced"), None);

    let is_locked =
        || shop.exists(&lock::kind().named("lock")).items(&["packages"]).iter().any(|it| it["name"] == *revision.name);
    assert!(is_locked());
    shop.delete(&shop.id());
    for id in [&revision, &composition, &xrd] {
        shop.gone(id);
    }
    assert!(!is_locked());
}

#[test]
fn upgrades_rollbacks_and_history_delete_no_object() {
    let shop = Shop::new(Configuration, "history");
    let (kept, dropped, package) = (shop.xrd("App"), shop.xrd("Database"), shop.id());
    let first = shop.push("v1", json!({}), &[kept.clone(), dropped.clone(), shop.composition("one")]);
    let second = shop.push("v2", json!({}), &[kept.clone(), shop.composition("two")]);
    let third = shop.push("v3", json!({}), &[kept.clone(), shop.composition("three")]);
    let (kept, dropped, composition) = (id_of(&kept), id_of(&dropped), id_of(&shop.composition("")));
    shop.install("v1", json!({}));
    let uids = [&kept, &dropped].map(|id| shop.owned(id, Some(&first), &[&package]));

    shop.install("v2", json!({}));
    shop.healthy(&second);
    assert_eq!(shop.exists(&composition).as_value().pointer(STEP).unwrap(), "two");
    shop.owned(&kept, Some(&second), &[&first, &package]);
    shop.owned(&dropped, None, &[&first, &package]);

    shop.install("v1", json!({}));
    shop.healthy(&first);
    assert_eq!(shop.exists(&composition).as_value().pointer(STEP).unwrap(), "one");
    shop.has_revisions(&[(&first, 3, "Active"), (&second, 2, "Inactive")]);
    shop.owned(&dropped, Some(&first), &[&package]);

    for (tag, revision) in [("v2", &second), ("v3", &third)] {
        shop.install(tag, json!({}));
        shop.healthy(revision);
    }
    shop.has_revisions(&[(&second, 4, "Inactive"), (&third, 5, "Active")]);
    // The garbage collector has seen the first revision go once it has taken it off these.
    assert_eq!([shop.owned(&kept, Some(&third), &[&second, &package]), shop.owned(&dropped, None, &[&package])], uids);

    let deleted = shop.exists(&third);
    shop.delete(&third);
    let again = shop.wait(&third, |it| it.uid() != deleted.uid());
    assert_eq!(shop.wait(&kept, |it| it.is_controlled_by(&again)).uid(), uids[0]);
}

#[test]
fn a_failed_upgrade_writes_nothing_and_names_what_serves() {
    let shop = Shop::new(Configuration, "failing");
    let good = shop.push("v1", json!({}), &[shop.composition("one")]);
    let composition = id_of(&shop.composition(""));
    shop.install("v1", json!({}));
    shop.healthy(&good);
    let before = shop.exists(&composition);

    let (new, mut invalid) = (shop.composition("two"), shop.xrd("Invalid"));
    invalid["spec"]["scope"] = json!("Everywhere");
    // More than are written at once, so that the fault is not met until some could have been written.
    let mut many: Vec<_> = ('a'..='l').map(|letter| shop.xrd(&format!("Kind{letter}"))).collect();
    many.extend([new.clone(), invalid]);
    shop.push_text("garbled", "{not yaml");
    shop.push_text("provider", "{apiVersion: meta.pkg.crossplane.io/v1, kind: Provider, metadata: {name: a}}");
    let old = shop.push("old", json!({"crossplane": {"version": "<v1.0.0"}}), std::slice::from_ref(&new));
    shop.push("invalid", json!({}), &many);
    shop.push("twice", json!({}), &[new.clone(), shop.composition("three")]);
    let needs =
        json!({"dependsOn": [{"configuration": format!("{}/absent", shop.registry.host()), "version": ">=v1"}]});
    let needy = shop.push("needy", needs, &[new]);
    for (tag, why) in [
        ("absent", "does not exist"),
        ("garbled", "cannot unpack package: package.yaml"),
        ("provider", "is a Provider, not a Configuration"),
        ("old", "incompatible Crossplane version"),
        ("invalid", "cannot establish control of CompositeResourceDefinition invalids.failing.test"),
        ("twice", "two different ones of this name"),
        ("needy", "missing dependencies"),
    ] {
        shop.install(tag, json!({}));
        assert_mentions(&shop.unhealthy(why), &[&format!("revision {} still serves", good.name)]);
        assert_eq!(shop.exists(&composition), before, "{tag}");
    }
    assert_eq!(shop.get(&id_of(&many[0])), None);
    assert!(shop.get(&good).is_some());

    shop.install("needy", json!({"skipDependencyResolution": true}));
    shop.healthy(&needy);
    shop.install("old", json!({"ignoreCrossplaneConstraints": true}));
    shop.healthy(&old);
    assert_eq!(shop.wait_for(&composition, STEP, "two").uid(), before.uid());
}

#[test]
fn a_manual_revision_waits_to_be_activated() {
    let shop = Shop::new(Configuration, "manual");
    let [first, second] = ["one", "two"].map(|tag| shop.push(tag, json!({}), &[shop.composition(tag)]));
    let (composition, manual) = (id_of(&shop.composition("")), json!({"revisionActivationPolicy": "Manual"}));
    let activate = |revision| shop.patch(revision, json!({"spec": {"desiredState": "Active"}}));
    shop.install("one", manual.clone());
    shop.healthy(&first);
    shop.condition(&shop.id(), "Installed", false, "Package is inactive");
    assert_eq!(shop.get(&composition), None);
    activate(&first);
    shop.owned(&composition, Some(&first), &[&shop.id()]);

    shop.install("two", manual);
    shop.has_revisions(&[(&first, 1, "Inactive"), (&second, 2, "Inactive")]);
    shop.owned(&composition, None, &[&first, &shop.id()]);
    shop.wait_for(&composition, STEP, "one");
    activate(&second);
    shop.wait_for(&composition, STEP, "two");
    shop.condition(&shop.id(), "Installed", true, "");
}

#[test]
fn a_revision_belongs_to_a_digest_and_not_to_a_tag() {
    let shop = Shop::new(Configuration, "tags");
    let text = |step| {
        let meta = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Configuration, metadata: {name: a}}";
        format!("{meta}\n---\n{}", shop.composition(step))
    };
    let [first, _] = ["v1", "stable"].map(|tag| shop.push_text(tag, &text("one")));
    for tag in ["v1", "stable"] {
        shop.install(tag, json!({"packagePullPolicy": "Always"}));
        shop.wait_for(&first, "/status/resolvedImage", shop.image(tag));
        shop.healthy(&first);
        shop.has_revisions(&[(&first, 1, "Active")]);
    }

    // The package is paused, so no revision is made for the new digest, and the old one must not take its content.
    shop.patch(&shop.id(), json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}));
    shop.condition(&shop.id(), "Synced", false, "paused");
    let second = shop.push_text("stable", &text("two"));
    let mut round = 0;
    let edit = || {
        round += 1;
        let generation =
            shop.patch(&first, json!({"spec": {"commonLabels": {"round": round.to_string()}}})).generation();
        let seen = |it: &Object| it.condition("RevisionHealthy").unwrap();
        seen(&shop.wait(&first, |it| seen(it).observed_generation == generation)).message
    };
    until(edit, |message| message.contains("has moved to another digest"));
    shop.wait_for(&id_of(&shop.composition("")), STEP, "one");
    shop.patch(&shop.id(), json!({"metadata": {"annotations": {"crossplane.io/paused": null}}}));
    shop.healthy(&second);

    shop.healthy(&shop.push_text("stable", &text("three")));
}

#[test]
fn another_packages_object_is_not_taken() {
    let (holder, rival) = (Shop::new(Configuration, "holder"), Shop::new(Configuration, "rival"));
    let held = holder.push("v1", json!({}), &[holder.composition("holder")]);
    let mut same = rival.composition("rival");
    same["metadata"]["name"] = json!("holder");
    let failed = rival.push("v1", json!({}), &[rival.xrd("App"), same.clone()]);
    let harmless = rival.push("v2", json!({}), &[]);
    holder.install("v1", json!({}));
    holder.healthy(&held);
    let before = holder.exists(&id_of(&same));

    rival.install("v1", json!({}));
    rival.unhealthy(&format!("already controlled by ConfigurationRevision {}", held.name));
    rival.install("v2", json!({}));
    rival.healthy(&harmless);
    rival.condition(&failed, "RevisionHealthy", true, "");
    assert_eq!(rival.get(&id_of(&rival.xrd("App"))), None);
    assert_eq!(holder.exists(&id_of(&same)), before);
    holder.healthy(&held);
}

#[test]
fn a_package_can_be_made_again_under_its_name() {
    let shop = Shop::new(Configuration, "again");
    let [first, second] = ["one", "two"].map(|tag| shop.push(tag, json!({}), &[shop.composition(tag)]));
    let composition = id_of(&shop.composition(""));
    // While the garbage collector is still learning of new kinds, it may delete what it was told to orphan.
    shop.install("one", json!({}));
    shop.healthy(&first);
    shop.delete(&shop.id());
    [&first, &composition].into_iter().for_each(|id| shop.gone(id));

    shop.install("one", json!({}));
    let uid = shop.owned(&composition, Some(&first), &[&shop.id()]);

    // What was orphaned is adopted.
    shop.delete_with(&shop.id(), "Orphan");
    shop.gone(&shop.id());
    shop.install("two", json!({}));
    shop.healthy(&second);
    assert_eq!(shop.owned(&composition, Some(&second), &[&first, &shop.id()]), uid);

    // What is on its way out is not.
    shop.delete(&first);
    shop.patch(&second, json!({"metadata": {"finalizers": ["revision.pkg.crossplane.io", "test/held"]}}));
    shop.delete(&shop.id());
    let package = shop.install("two", json!({}));
    shop.unhealthy("waiting for the earlier ConfigurationRevision");
    shop.wait_for(&second, "/metadata/finalizers", json!(["test/held"]));
    shop.patch(&second, json!({"metadata": {"finalizers": null}}));
    shop.healthy(&second);
    assert!(shop.exists(&second).is_controlled_by(&package));
    assert_ne!(shop.owned(&composition, Some(&second), &[&shop.id()]), uid);
}
