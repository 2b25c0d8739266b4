//! What only providers have: definitions of managed resources, and webhooks.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_api::{managed, package::PackageKind::Provider};

use super::*;

const VALIDATING: &str = "ValidatingWebhookConfiguration";

impl Shop<'_> {
    /// A CRD that converts by webhook, and a webhook configuration, as their generators write them.
    pub(super) fn with_webhooks(&self) -> [Value; 2] {
        let client = |path| json!({"service": {"name": "webhook-service", "namespace": "system", "path": path}});
        let mut crd = self.crd("Bucket");
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client("/convert")});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        let webhook = json!({"name": "a.b.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": client("/validate")});
        let metadata = json!({"name": "generated", "creationTimestamp": null});
        [
            crd,
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": VALIDATING, "metadata": metadata, "webhooks": [webhook]}),
        ]
    }

    fn mrd(&self, kind: &str) -> Id {
        managed::kind().named(&id_of(&self.crd(kind)).name)
    }

    /// Waits until both kinds of webhook lead to the provider's Service, and returns what they trust.
    #[track_caller]
    pub(super) fn wired(&self, accept: impl Fn(&Value) -> bool) -> Value {
        let name = format!("crossplane-provider-{}", self.name);
        let configuration = Kind::new("admissionregistration.k8s.io/v1", VALIDATING).named(&name);
        let at = "/webhooks/0/clientConfig";
        let bundle = |it: &Object| it.as_value().pointer(at).unwrap()["caBundle"].clone();
        let bundle = bundle(&self.wait(&configuration, |it| accept(&bundle(it))));
        let client = |path| json!({"caBundle": bundle, "service": {"name": self.name, "namespace": NAMESPACE, "port": 9443, "path": path}});
        self.wait_for(&configuration, at, client("/validate"));
        self.wait_for(&id_of(&self.crd("Bucket")), "/spec/conversion/webhook/clientConfig", client("/convert"));
        bundle
    }
}

#[test]
fn a_provider_is_wired_to_its_webhooks_and_healthy_once_it_runs() {
    let shop = Shop::new(Provider, "wired");
    let [bucket, webhooks] = shop.with_webhooks();
    let revision = shop.push("v1", json!({}), &[bucket, webhooks, shop.crd("ProviderConfig")]);
    shop.install("v1", json!({}));
    shop.unhealthy("Package runtime health is \"False\"");
    shop.owned(&shop.mrd("Bucket"), Some(&revision), &[&shop.id()]);
    shop.owned(&id_of(&shop.crd("ProviderConfig")), Some(&revision), &[&shop.id()]);
    assert_eq!(shop.get(&shop.mrd("ProviderConfig")), None);
    for side in ["Server", "Client"] {
        shop.wait_for(&revision, &format!("/spec/tls{side}SecretName"), format!("wired-tls-{}", side.to_lowercase()));
    }
    shop.make_available(&revision);
    shop.healthy(&revision);

    let before = shop.wired(Value::is_string);
    shop.delete(&Kind::secret().in_namespace(Some(NAMESPACE), "wired-tls-server"));
    shop.wired(|bundle| *bundle != before);
}

#[test]
fn an_upgrade_keeps_what_was_activated_and_the_revision_that_serves() {
    let shop = Shop::new(Provider, "safe");
    let crds = [shop.crd("Used"), shop.crd("Unused")];
    let [first, second, third] =
        ["v1", "v2", "v3"].map(|tag| shop.push(tag, json!({"capabilities": ["SafeStart"]}), &crds));
    shop.install("v1", json!({}));
    let deployment = shop.make_available(&first);
    shop.healthy(&first);
    shop.wait_for(&first, "/status/capabilities", json!(["SafeStart"]));
    shop.wait_for(&shop.mrd("Used"), "/spec/state", "Inactive");
    shop.patch(&shop.mrd("Used"), json!({"spec": {"state": "Active"}}));
    let uid = shop.exists(&id_of(&crds[0])).uid().to_owned();

    // Neither of these ever runs.
    for (tag, revision) in [("v2", &second), ("v3", &third)] {
        shop.install(tag, json!({}));
        shop.condition(revision, "RevisionHealthy", true, "");
        shop.unhealthy(&format!("revision {} still serves", first.name));
    }
    shop.owned(&shop.mrd("Used"), Some(&third), &[&first, &second, &shop.id()]);
    shop.wait_for(&shop.mrd("Used"), "/spec/state", "Active");
    shop.wait_for(&shop.mrd("Unused"), "/spec/state", "Inactive");
    shop.has_revisions(&[(&first, 1, "Inactive"), (&second, 2, "Inactive"), (&third, 3, "Active")]);
    assert!(!shop.exists(&deployment).is_deleting());

    shop.install("v1", json!({}));
    shop.healthy(&first);
    shop.has_revisions(&[(&first, 4, "Active"), (&third, 3, "Inactive")]);
    shop.owned(&shop.mrd("Used"), Some(&first), &[&third, &shop.id()]);
    assert_eq!(shop.exists(&id_of(&crds[0])).uid(), uid);
}

#[test]
fn a_revision_keeps_its_certificate_and_its_webhooks_while_it_or_its_successor_is_stuck() {
    let (plane, registry) = (Plane::start("packages-stuck"), block_on(Registry::start(Guard::Plain)));
    let _engine = engine(&plane, &registry, "first", &["--certificate-lifetime=20s"]);
    let shop = Shop { plane, registry: &registry, kind: Provider, name: "stuck" };
    let too_new = json!({"crossplane": {"version": ">=v99"}});
    let old = shop.push("v1", too_new.clone(), &shop.with_webhooks());
    shop.install("v1", json!({"ignoreCrossplaneConstraints": true}));
    let deployment = shop.make_available(&old);
    shop.healthy(&old);

    // The revision itself, a successor that never gets as far as the Secrets, and one that takes them but no object.
    let absent = json!([{"provider": format!("{}/absent", registry.host()), "version": ">=1"}]);
    for (tag, spec, why) in [
        ("v1", too_new.clone(), "incompatible Crossplane version"),
        ("v2", too_new, "incompatible Crossplane version"),
        ("v3", json!({"dependsOn": absent}), "missing dependencies"),
    ] {
        let revision = shop.push(tag, spec, &shop.with_webhooks());
        shop.install(tag, json!({}));
        shop.wait_for(&shop.id(), "/status/currentRevision", &*revision.name);
        shop.unhealthy(why);
        let before = shop.exists(&Kind::secret().in_namespace(Some(NAMESPACE), "stuck-tls-server"));
        let renewed = shop.wait(&before.id(), |now| now.get(&["data", "tls.crt"]) != before.get(&["data", "tls.crt"]));
        let pem = |text: &Value| String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap();
        shop.wired(|bundle| pem(bundle).starts_with(&pem(&renewed.as_value()["data"]["tls.crt"])));
        let path = ["spec", "template", "metadata", "annotations", "flatplane.dev/certificate-renewed"];
        shop.wait(&deployment, |now| now.text(&path) >= renewed.annotation(path[4]));
    }
}

#[test]
fn an_external_runtime_brings_the_certificate_and_the_verdict() {
    let (plane, registry) = (Plane::start("packages-external"), block_on(Registry::start(Guard::Plain)));
    let flags = [
        "--package-runtime=Provider=External;Function=Deployment",
        "--enable-custom-to-managed-resource-conversion=false",
        "--enable-signature-verification",
        "--xpkg-cache-dir=/nowhere",
        "--max-concurrent-package-establishers=3",
    ];
    let engine = engine(&plane, &registry, "first", &flags);
    let shop = Shop { plane, registry: &registry, kind: Provider, name: "external" };
    // More than are handled at once.
    let objects: Vec<_> =
        ('a'..='w').map(|letter| shop.crd(&format!("Kind{letter}"))).chain(shop.with_webhooks()).collect();
    let revision = shop.push("v1", json!({}), &objects);
    shop.install("v1", json!({}));
    shop.unhealthy("status.tlsServerSecretName");

    let mut secret = Object::new(&Kind::secret().in_namespace(Some(NAMESPACE), "theirs"));
    let authority =
        flatplane_serve::certificates::Authority::new("test", flatplane_serve::certificates::Algorithm::P256);
    secret.set(&["stringData", "tls.crt"], &*authority.unwrap().certificate());
    let secret = shop.apply(&secret);
    shop.patch_status(&revision, json!({"tlsServerSecretName": "theirs"}));
    shop.wired(|bundle| Some(bundle) == secret.get(&["data", "tls.crt"]));
    shop.owned(&id_of(&shop.crd("Bucket")), Some(&revision), &[&shop.id()]);
    shop.unhealthy("the external runtime must set the condition RuntimeHealthy");

    let mut live = shop.exists(&revision);
    let installed = live.items(&["status", "objectRefs"]).iter().filter(|object| object["uid"].is_string());
    assert_eq!(installed.count(), objects.len());
    assert_eq!(live.get(&["spec", "tlsServerSecretName"]), None);
    live.put_condition(json!({"type": "RuntimeHealthy", "status": "True", "reason": "Up", "lastTransitionTime": "2020-01-01T00:00:00Z"}));
    shop.patch_status(&revision, live.as_value()["status"].clone());
    shop.healthy(&revision);
    assert_eq!(shop.list(&Kind::new("apps/v1", "Deployment"), Some(NAMESPACE), ""), []);

    // What the external runtime made for a revision is its own to remove.
    let mut theirs = Object::new(&Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), "theirs"));
    let (labels, pod) = (json!({"a": "b"}), json!({"containers": [{"name": "a", "image": "a"}]}));
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    theirs.set(&["spec"], json!({"selector": {"matchLabels": labels}, "template": template}));
    theirs.set_controller(&live);
    shop.apply(&theirs);
    shop.push("v2", json!({}), &[]);
    shop.install("v2", json!({"revisionActivationPolicy": "Manual"}));
    shop.wait_for(&revision, "/spec/desiredState", "Inactive");
    shop.condition(&revision, "RevisionHealthy", true, "");
    engine.wait_until_idle("providerrevision");
    assert!(shop.get(&theirs.id()).is_some());
}

#[test]
fn a_provider_is_in_use_while_it_has_managed_resources() {
    let (plane, registry) = (Plane::start("protection"), block_on(Registry::start(Guard::Plain)));
    let flag = "--enable-provider-deletion-protection";
    let mut refused =
        Process::start(&plane.dir, &["core", "start", "--kubeconfig=kubeconfig", flag, "--enable-usages=false"]);
    assert_eq!(refused.exit().code(), Some(1));
    assert_mentions(&refused.output(), &["requires usages to be enabled"]);

    let first = engine(&plane, &registry, "cache", &[flag]);
    let shop = Shop { plane: plane.clone(), registry: &registry, kind: Provider, name: "guarded" };
    let crd = shop.crd("Bucket");
    let revision = shop.push("v1", json!({}), std::slice::from_ref(&crd));
    shop.install("v1", json!({}));
    shop.make_available(&revision);
    shop.healthy(&revision);
    shop.condition(&shop.mrd("Bucket"), "Established", true, "");
    let usages = || shop.list(&flatplane_api::usage::cluster_kind(), None, "");
    assert_eq!(usages(), []);

    let (spec, namespace) = (&crd["spec"], (crd["spec"]["scope"] == "Namespaced").then_some("default"));
    let [group, version] = [&spec["group"], &spec["versions"][0]["name"]].map(|text| text.as_str().unwrap());
    let kind = Kind::new(&format!("{group}/{version}"), "Bucket");
    let [a, b] = ["a", "b"].map(|name| shop.apply(&Object::new(&kind.in_namespace(namespace, name))).id());
    let usage = until(usages, |all| all.len() == 1).remove(0);
    shop.condition(&usage.id(), "Ready", true, "");
    assert_eq!((usage.name().len(), usage.label("crossplane.io/provider-protection")), (72, Some("true")));
    assert_eq!(shop.exists(&shop.id()).label("crossplane.io/in-use"), Some("true"));
    shop.delete(&a);
    crate::resting::wait_for_a_renewal(&shop);
    let before = shop.exists(&usage.id());
    first.stop();

    let second = engine(&plane, &registry, "cache", &[flag]);
    until(|| second.reconciles("protection/"), |runs| *runs > 0.0);
    assert_eq!((shop.exists(&usage.id()), before.uid()), (before.clone(), usage.uid()));
    shop.delete(&b);
    shop.gone(&usage.id());
    assert_eq!(shop.exists(&shop.id()).label("crossplane.io/in-use"), None);
}

/// A write that fails so leaves the revision in doubt, which its package lists.
#[test]
fn a_revision_whose_status_meets_a_webhook_that_is_down_backs_off() {
    let shop = Shop::new(Provider, "doubted");
    let revision = shop.push("v1", json!({}), &[]);
    shop.install("v1", json!({}));
    shop.condition(&revision, "RuntimeHealthy", false, "");

    let deployment = shop.exists(&Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), &revision.name));
    let label = ("pkg.crossplane.io/package", shop.name);
    DownWebhook::new(&shop, revision.kind.group(), "providerrevisions/status", label).assert_back_off(|number| {
        let unavailable = json!({"type": "Available", "status": "False", "message": number.to_string()});
        shop.patch_status(
            &deployment.id(),
            json!({"observedGeneration": deployment.generation(), "conditions": [unavailable]}),
        );
    });
    shop.make_available(&revision);
    shop.healthy(&revision);
}
