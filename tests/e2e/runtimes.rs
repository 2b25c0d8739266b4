//! Packages' Deployments, Services and certificates. No kubelet runs here, so the tests play its part.

mod functions;
mod host_network;
mod site;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object, object};
use serde_json::{Value, json};

use self::site::{Pod, Site, account, config, deployment, secret, service};
use crate::harness::{assert_mentions, until};

const CONTAINER: &str = "/spec/template/spec/containers/0";
const RENEWED: &str = "/spec/template/metadata/annotations/flatplane.dev~1certificate-renewed";

fn owners(object: &Object) -> Vec<&str> {
    object.items(&["metadata", "ownerReferences"]).iter().map(|owner| owner["name"].as_str().unwrap()).collect()
}

#[test]
fn a_deployment_follows_its_config_and_is_otherwise_left_alone() {
    let (site, engine) = Site::start("runtime-config", &[]);
    let container = json!({
        "name": "package-runtime",
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "readinessProbe": {"httpGet": {"port": 8081}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch", "readOnly": false}],
    });
    site.configure(
        "default",
        json!({
            "nodeSelector": {"pool": "a"},
            "automountServiceAccountToken": false,
            "containers": [{"name": "sidecar", "image": "example.org/sidecar"}, container],
            "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "0.5Gi"}}],
        }),
    );
    let revision = site.install("Provider", "sql", "v1", "default");
    site.run(&revision.name, Pod::Running);
    site.condition(&revision, "RuntimeHealthy", true, "");
    site.condition(&Kind::new("pkg.crossplane.io/v1", "Provider").named("sql"), "Healthy", true, "");
    site.wait_for(&service("sql"), "/spec/ports/0/targetPort", "webhook");
    site.patch(
        &deployment(&revision.name),
        json!({"spec": {"template": {"metadata": {"annotations": {"theirs": "1"}}}}}),
    );

    engine.stop();
    let engine = site.engine(&[]);
    until(|| engine.reconciles("providerrevision"), |runs| *runs > 0.0);
    engine.wait_until_idle("providerrevision");
    assert_eq!(engine.metrics().sum("flatplane_writes_total", "dry_run=\"false\""), 0.0);

    site.configure("default", json!({"containers": [{"name": "package-runtime"}]}));
    let after = site.wait_for(&deployment(&revision.name), "/spec/template/spec/nodeSelector", Value::Null);
    for gone in ["/spec/template/spec/automountServiceAccountToken", &format!("{CONTAINER}/readinessProbe")] {
        assert_eq!(after.as_value().pointer(gone), None);
    }
    assert_eq!(after.text(&["spec", "template", "metadata", "annotations", "theirs"]), Some("1"));

    // An older Crossplane selected by the name inside the package.
    engine.stop();
    let mut older = Object::new(&after.id());
    older.set(&["spec"], after.get(&["spec"]).unwrap().clone());
    older.set_controller(&site.exists(&revision));
    for labels in [&["spec", "selector", "matchLabels"][..], &["spec", "template", "metadata", "labels"]] {
        older.set(&[labels, &["pkg.crossplane.io/provider"]].concat(), "provider-sql");
    }
    site.delete(&after.id());
    site.apply(&older);
    let _engine = site.engine(&[]);
    site.wait_for(&after.id(), "/spec/selector/matchLabels/pkg.crossplane.io~1provider", "sql");
}

#[test]
fn fixed_names_pass_between_revisions_and_never_to_another_package() {
    let (site, _engine) = Site::start("runtime-names", &[]);
    let named = |name: &str| json!({"metadata": {"name": name}});
    let mut fixed = Object::new(&config("fixed"));
    fixed.set(&["spec"], json!({"deploymentTemplate": named("fixed"), "serviceAccountTemplate": named("fixed")}));
    site.apply(&fixed);
    let old = site.install("Provider", "sql", "v1", "fixed");
    site.run("fixed", Pod::Running);
    site.condition(&old, "RuntimeHealthy", true, "");

    let other = site.install("Provider", "other", "v1", "fixed");
    site.condition(&other, "RuntimeHealthy", false, &format!("is controlled by ProviderRevision {}", old.name));
    assert_eq!(owners(&site.exists(&account("fixed"))), [&*old.name]);
    site.install("Provider", "other", "v1", "default");
    site.exists(&deployment(&other.name));

    let mut stranger = site.exists(&deployment("fixed"));
    stranger.set(&["metadata"], json!({"name": "stranger", "namespace": "crossplane-system"}));
    let stranger = site.apply(&stranger);
    let mut clashing = Object::new(&config("clashing"));
    clashing.set(&["spec", "deploymentTemplate"], named("stranger"));
    site.apply(&clashing);
    let clash = site.install("Function", "clash", "v1", "clashing");
    site.condition(&clash, "RuntimeHealthy", false, "belongs to no package");
    site.assert_alive(&stranger);

    // As Crossplane leaves it, with another manager of its owner and a pull secret from elsewhere.
    let owner = site.exists(&account("fixed")).items(&["metadata", "ownerReferences"]).to_vec();
    let mut left = object! {"apiVersion": "v1", "kind": "ServiceAccount", "imagePullSecrets": [{"name": "added"}]};
    left.set(&["metadata"], json!({"name": "fixed", "namespace": "crossplane-system", "ownerReferences": owner}));
    let (before, serving) = (site.apply(&left), site.exists(&deployment("fixed")));
    let new = site.install("Provider", "sql", "v2", "fixed");
    let passed = site.wait(&account("fixed"), |account| owners(account) == [&*old.name, &*new.name]);
    assert_eq!(&*passed.controller().unwrap().name, &*new.name);
    assert_eq!((passed.uid(), passed.get(&["imagePullSecrets"])), (before.uid(), left.get(&["imagePullSecrets"])));

    site.run(&new.name, Pod::Waiting("CrashLoopBackOff"));
    let message = site.condition(&new, "RuntimeHealthy", false, "CrashLoopBackOff").message;
    assert_mentions(&message, &[&format!("revision {} serves", old.name)]);
    assert_eq!(site.exists(&deployment("fixed")), serving);
    site.serves("sql", &old);

    // Deleting the failed revision takes along nothing that the old Pod needs.
    let (certificate, failed) = (site.exists(&secret("sql-tls-server")), site.exists(&new));
    site.delete_with(&new, "Foreground");
    site.wait(&new, |again| again.uid() != failed.uid());
    for before in [&certificate, &passed] {
        assert_eq!(site.exists(&before.id()).uid(), before.uid());
    }

    site.run(&new.name, Pod::Running);
    site.serves("sql", &new);
    site.wait(&deployment("fixed"), |deployment| owners(deployment) == [&*new.name]);
    site.run("fixed", Pod::Running);
    site.gone(&deployment(&new.name));
    site.condition(&new, "RuntimeHealthy", true, "");
}

#[test]
fn certificates_are_renewed_and_webhooks_trust_the_old_and_the_new() {
    let (site, _engine) = Site::start("runtime-renewal", &["--certificate-lifetime=20s"]);
    let revision = site.install("Provider", "sql", "v1", "default");
    let pem = |object: &Object, path: &str| {
        String::from_utf8(BASE64_STANDARD.decode(object.as_value().pointer(path).unwrap().as_str().unwrap()).unwrap())
            .unwrap()
    };
    let (root, first) = (site.exists(&secret("crossplane-root-ca")), site.exists(&secret("sql-tls-server")));
    assert_eq!(owners(&first), [&*revision.name]);

    let renewed = site.wait(&first.id(), |secret| secret.get(&["data", "tls.crt"]) != first.get(&["data", "tls.crt"]));
    assert_ne!(pem(&renewed, "/data/tls.key"), pem(&first, "/data/tls.key"));
    site.wait(&deployment(&revision.name), |deployment| deployment.as_value().pointer(RENEWED).is_some());

    let new_root = site.wait(&root.id(), |now| now.get(&["data", "tls.crt"]) != root.get(&["data", "tls.crt"]));
    assert_eq!(pem(&new_root, "/data/tls.key"), pem(&root, "/data/tls.key"));
    let hook = Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let read = || {
        let bundle = pem(&site.exists(&hook.named("crossplane-provider-sql")), "/webhooks/0/clientConfig/caBundle");
        (bundle, pem(&site.exists(&root.id()), "/data/tls.crt"))
    };
    until(read, |(bundle, authority)| bundle.contains(authority));
}
