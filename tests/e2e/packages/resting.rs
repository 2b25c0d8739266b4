//! Installed packages cost no write, whatever becomes of the process or of the registry.

use flatplane_api::package::PackageKind::{Configuration, Function, Provider};

use super::*;
use crate::resting::{wait_for_a_renewal, writes};

#[test]
fn nothing_is_written_at_rest_after_a_restart_or_while_the_registry_is_down() {
    let (plane, mut registry) = (Plane::start("packages-rest"), block_on(Registry::start(Guard::Plain)));
    let first = engine(&plane, &registry, "first", &[]);
    let shop = |kind, name| Shop { plane: plane.clone(), registry: &registry, kind, name };
    let (configuration, provider, function) = (shop(Configuration, "c"), shop(Provider, "p"), shop(Function, "f"));
    for tag in ["v1", "v2"] {
        let revision = configuration.push(tag, json!({}), &[configuration.xrd("App"), configuration.composition(tag)]);
        configuration.install(tag, json!({"commonLabels": {"a": "b"}}));
        configuration.healthy(&revision);
    }
    let mut deployments = Vec::new();
    for (shop, objects) in [(&provider, provider.with_webhooks().to_vec()), (&function, Vec::new())] {
        let revision = shop.push("v1", json!({}), &objects);
        shop.install("v1", json!({}));
        deployments.push(shop.make_available(&revision));
        shop.healthy(&revision);
    }
    let (packages, kube) = ([&configuration, &provider, &function].map(Shop::id), &plane.kube);
    let trusted = provider.wired(Value::is_string);
    let settle = |engine: &Engine| {
        for kind in ["configuration", "provider", "function"] {
            until(|| engine.reconciles(&format!("packages/{kind}revision")), |runs| *runs > 0.0);
        }
        wait_for_a_renewal(kube);
        engine.wait_until_idle("");
    };
    let real_writes = || {
        let mut all = writes(kube);
        all.retain(|labels, _| !labels.contains("dry_run=\"All\""));
        all
    };
    settle(&first);

    // A Deployment's status wakes its revision, which does not look at the package's objects again.
    let looks = || {
        let is_look =
            |labels: &str| labels.contains("\"validatingwebhookconfigurations\"") && labels.contains("\"GET\"");
        let metrics = kube.metrics();
        metrics.series("apiserver_request_total").filter(|(labels, _)| is_look(labels)).map(|(_, n)| n).sum::<f64>()
    };
    // The garbage collector looks too, until it has learnt of the owner's kind.
    let mut count = 0;
    let looks_in_a_wake = || {
        let (before, runs) = (looks(), first.reconciles("packages/providerrevision"));
        assert!(before > 0.0);
        count += 1;
        kube.patch_status(&deployments[0], json!({"collisionCount": count}));
        until(|| first.reconciles("packages/providerrevision"), |now| *now > runs);
        first.wait_until_idle("");
        looks() - before
    };
    until(looks_in_a_wake, |looks| *looks == 0.0);

    let expected = writes(kube);
    settle(&first);
    assert_eq!(writes(kube), expected);
    let expected = real_writes();
    first.stop();
    let second = engine(&plane, &registry, "second", &[]);
    settle(&second);
    assert_eq!(real_writes(), expected);
    second.stop();

    registry.stop();
    let third = engine(&plane, &registry, "third", &[]);
    settle(&third);
    assert_eq!(real_writes(), expected);
    for package in &packages {
        kube.condition(package, "Healthy", true, "");
    }
    // Even without the package, its webhooks follow its certificate.
    kube.delete(&Kind::secret().in_namespace(Some(NAMESPACE), "p-tls-server"));
    Shop { plane: plane.clone(), registry: &registry, kind: Provider, name: "p" }.wired(|bundle| *bundle != trusted);
}
