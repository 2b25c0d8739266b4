//! HTTP triggers.

use std::fs;

use flatplane_object::{Id, Kind, Object, object, yaml::read_objects};
use serde_json::{Value, json};

use crate::{harness::DownWebhook, render::case::EXAMPLES, serverless::site::*};

const NGINX: &str = "nginx.ingress.kubernetes.io";
const GATEWAY: &str = "gateway.networking.k8s.io/v1";

fn ingress(site: &Site) -> Id {
    site.here("networking.k8s.io/v1", "Ingress", "t")
}

/// The trigger `t`, at a host of this site's own unless `more` has another.
fn trigger(site: &Site, more: Value) -> Object {
    let mut trigger = site.trigger("HTTPTrigger", "t", more);
    if trigger.get(&["spec", "host-name"]).is_none() {
        trigger.set(&["spec", "host-name"], format!("{}.test", site.name));
    }
    trigger
}

/// Defines another project's kind, with no schema.
fn define(site: &Site, api_version: &str, name: &str) {
    let (kind, plural) = (Kind::new(api_version, name), format!("{}s", name.to_lowercase()));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": kind.version(), "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let mut crd = Object::new(&Kind::crd().named(&format!("{plural}.{}", kind.group())));
    crd.set(&["metadata", "annotations", "api-approved.kubernetes.io"], "unapproved, for a test");
    let names = json!({"kind": name, "plural": plural});
    crd.set(&["spec"], json!({"group": kind.group(), "scope": "Namespaced", "names": names, "versions": [version]}));
    site.establish(&crd);
}

#[test]
fn the_example_is_exposed_and_scheduled() {
    let site = site("trigger-example");
    let text =
        ["triggers", "hello"].map(|name| fs::read_to_string(format!("{EXAMPLES}/serverless/{name}.yaml")).unwrap());
    let objects = read_objects(text.join("---\n").as_bytes()).unwrap().into_iter().map(|mut document| {
        document.object.set(&["metadata", "namespace"], site.name.as_str());
        site.apply(&document.object).id()
    });
    let [http, cron, _] = objects.collect::<Vec<_>>().try_into().unwrap();
    assert_eq!([http, cron].map(|id| site.condition(&id, "Ready", true, "").reason), ["Exposed", "Scheduled"]);
}

#[test]
fn an_ingress_is_kubelesss_and_follows_its_function() {
    let site = site("ingress");
    let spec = json!({"gateway": "nginx", "path": "echo", "tls": true, "tls-secret": "", "basic-auth-secret": "users", "cors-enable": true});
    let mut first = trigger(&site, spec);
    first.set(&["metadata", "annotations", &format!("{NGINX}/cors-allow-methods")], "GET");
    first.set(&["metadata", "finalizers"], vec!["kubeless.io/httptrigger"]);
    let id = site.apply(&first).id();
    site.not_ready(&id, "FunctionMissing", "ingress/f");

    let function = site.deploy(json!({}));
    site.condition(&id, "Ready", true, "");
    let made = site.exists(&ingress(&site));
    assert!(made.is_controlled_by(&site.exists(&id)));
    let backend = json!({"service": {"name": "f", "port": {"number": 8080}}});
    let path = json!({"path": "/echo", "pathType": "ImplementationSpecific", "backend": backend});
    let expected = json!({
        "ingressClassName": "nginx", "rules": [{"host": "ingress.test", "http": {"paths": [path]}}],
        "tls": [{"hosts": ["ingress.test"], "secretName": "t-tls"}],
    });
    assert_eq!(made.get(&["spec"]), Some(&expected));
    let annotations = made.strings(&["metadata", "annotations"]).into_iter();
    assert_eq!(
        annotations.map(|(key, value)| format!("{key}={value}").replace(NGINX, "")).collect::<Vec<_>>().join(" "),
        "kubernetes.io/tls-acme=true /auth-secret=users /auth-type=basic /cors-allow-methods=GET /enable-cors=true \
         /rewrite-target=/ /ssl-redirect=true"
    );

    site.deploy(json!({"service": {"ports": [{"port": 80, "targetPort": 9000}]}}));
    site.wait_for(&made.id(), "/spec/rules/0/http/paths/0/backend/service/port/number", 80);
    let top = json!({"metadata": {"name": "other"}, "spec": {"ingressClassName": "inner"}});
    site.patch(&id, json!({"spec": {"override": top}}));
    let kept = site.wait_for(&made.id(), "/spec/ingressClassName", "inner");

    for (spec, part) in [
        (json!({"gateway": "haproxy"}), "write nginx, traefik or kong"),
        (json!({"tls": true, "tls-secret": "a"}), "both set"),
        (json!({"function-name": ""}), "spec.function-name is empty"),
        (json!({"host-name": "no host"}), "spec.rules[0].host"),
        (json!({"gateway": "kong", "basic-auth-secret": "users"}), "spec.basic-auth-secret needs the gateway"),
        (json!({"basic-auth-secret": "users"}), "spec.basic-auth-secret needs the gateway"),
    ] {
        let mut bad = trigger(&site, spec);
        bad.set(&["metadata", "finalizers"], vec!["kubeless.io/httptrigger"]);
        site.condition(&site.apply(&bad).id(), "Ready", false, part);
    }
    assert_eq!(site.exists(&made.id()), kept);

    site.delete(&function);
    site.not_ready(&id, "FunctionMissing", "");
    site.gone(&made.id());
    site.delete(&id);
    site.gone(&id);
}

#[test]
fn a_password_is_asked_for_or_nothing_is_exposed() {
    let site = site("password");
    site.deploy(json!({}));
    let id = site.apply(&trigger(&site, json!({"gateway": "traefik"}))).id();
    let open = site.exists(&ingress(&site));
    site.apply(&trigger(&site, json!({"gateway": "traefik", "basic-auth-secret": "users", "cors-enable": true})));
    site.not_ready(&id, "UnknownKind", "Middleware");
    site.gone(&open.id());

    define(&site, "traefik.io/v1alpha1", "Middleware");
    let guarded = site.exists(&open.id());
    let names = guarded.annotation("traefik.ingress.kubernetes.io/router.middlewares").unwrap().split(',');
    let names = names.map(|name| name.strip_prefix("password-").unwrap().strip_suffix("@kubernetescrd").unwrap());
    let helpers = names.map(|name| site.exists(&site.here("traefik.io/v1alpha1", "Middleware", name)));
    let [cors, auth] = helpers.collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(cors.get(&["spec", "headers", "accessControlAllowOriginList"]), Some(&json!(["*"])));
    assert_eq!(auth.text(&["spec", "basicAuth", "secret"]), Some("users"));

    define(&site, "configuration.konghq.com/v1", "KongPlugin");
    site.apply(&trigger(&site, json!({"gateway": "kong", "cors-enable": true})));
    let kong = site.wait_for(&open.id(), "/spec/ingressClassName", "kong");
    let plugin = site.here("configuration.konghq.com/v1", "KongPlugin", kong.annotation("konghq.com/plugins").unwrap());
    site.wait_for(&plugin, "/plugin", "cors");
    [cors, auth].iter().for_each(|helper| site.gone(&helper.id()));
}

#[test]
fn a_route_takes_the_place_of_an_ingress_and_refuses_what_it_cannot_say() {
    let site = site("route");
    site.deploy(json!({}));
    let id = site.apply(&trigger(&site, json!({}))).id();
    let earlier = site.exists(&ingress(&site));
    let routed = |mut spec: Value| {
        (spec["parentRefs"], spec["path"]) = (json!([{"name": "edge", "namespace": "infra"}]), json!("/echo"));
        trigger(&site, spec)
    };
    site.apply(&routed(json!({})));
    site.not_ready(&id, "UnknownKind", "HTTPRoute");
    site.assert_alive(&earlier);

    define(&site, GATEWAY, "HTTPRoute");
    let route = site.exists(&site.here(GATEWAY, "HTTPRoute", "t"));
    site.gone(&earlier.id());
    let rule = json!({
        "matches": [{"path": {"type": "PathPrefix", "value": "/echo"}}], "backendRefs": [{"name": "f", "port": 8080}],
        "filters": [{"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplaceFullPath", "replaceFullPath": "/"}}}],
    });
    let expected =
        json!({"parentRefs": [{"name": "edge", "namespace": "infra"}], "hostnames": ["route.test"], "rules": [rule]});
    assert_eq!(route.get(&["spec"]), Some(&expected));
    site.not_ready(&id, "Pending", "no Gateway has accepted");
    let verdict =
        |status: &str| json!({"parents": [{"conditions": [{"type": "Accepted", "status": status, "reason": "Why"}]}]});
    site.patch_status(&route.id(), verdict("False"));
    site.not_ready(&id, "NotAccepted", "Why");
    site.patch_status(&route.id(), verdict("True"));
    site.condition(&id, "Ready", true, "");

    let allowed = format!("{NGINX}/whitelist-source-range");
    for (spec, part) in [
        (json!({"tls": true}), "spec.tls cannot"),
        (json!({"tls-secret": "a"}), "spec.tls-secret cannot"),
        (json!({"cors-enable": true}), "spec.cors-enable cannot"),
        (json!({"override": {"metadata": {"annotations": {&allowed: "192.0.2.0/24"}}}}), &*allowed),
        (json!({"basic-auth-secret": "users"}), "spec.basic-auth-secret cannot"),
    ] {
        site.assert_alive(&route);
        site.not_ready(&site.apply(&routed(spec)).id(), "Unsupported", part);
    }
    site.gone(&route.id());
}

#[test]
fn an_author_exposes_only_their_own_function_at_a_host_that_is_free() {
    let (site, bank) = (site("claims"), site("bank"));
    let author = site.author();
    site.deploy(json!({}));
    let mut theirs = Object::new(&ingress(&bank));
    theirs.set(&["spec", "rules"], json!([{"host": "bank.test"}, {"host": "*.vault.test"}]));
    let theirs = bank.apply(&theirs);
    bank.deploy(json!({}));
    bank.not_ready(&bank.apply(&trigger(&bank, json!({}))).id(), "NotOwned", "bank/t");
    assert_eq!(bank.exists(&theirs.id()), theirs);

    let id = author.apply(&trigger(&site, json!({"gateway": "nginx", "basic-auth-secret": "users"}))).id();
    site.condition(&id, "Ready", true, "");
    let plain = site.exists(&ingress(&site));
    let elsewhere = json!({"spec": {"defaultBackend": {"service": {"name": "db", "port": {"number": 80}}}}});
    for spec in [
        json!({"host-name": "bank.test"}),
        json!({"host-name": "a.vault.test"}),
        json!({"host-name": "*.test"}),
        json!({"host-name": ""}),
        json!({"path": "a(.*)"}),
        json!({"gateway": "nginx", "basic-auth-secret": "bank/users"}),
        json!({"override": {"metadata": {"annotations": {format!("{NGINX}/upstream-vhost"): "a"}}}}),
        json!({"override": elsewhere}),
    ] {
        site.not_ready(&author.apply(&trigger(&site, spec)).id(), "Forbidden", "cannot patch resource \"ingresses\"");
    }
    assert_eq!(site.exists(&plain.id()), plain);
    site.grant(json!([{"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": ["create", "patch"]}]));
    site.wait_for(&plain.id(), "/spec/defaultBackend/service/name", "db");

    // A function that is named after somebody's Service does not make it its own.
    site.apply(&object! {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db", "namespace": "claims"}, "spec": {"ports": [{"port": 80}]}});
    let mut namesake = site.source_function(json!({}));
    namesake.set(&["metadata", "name"], "db");
    author.apply(&namesake);
    site.not_ready(&author.apply(&trigger(&site, json!({"function-name": "db"}))).id(), "ServiceNotOwned", "claims/db");
    site.gone(&plain.id());
}

/// While its host changes, each lists all Ingresses, among them the one that the other has failed to write.
#[test]
fn two_triggers_that_meet_a_webhook_that_is_down_back_off() {
    let (site, names, label) = (site("ingress-down"), ["a", "b"], ("hooked", "ingress-down"));
    site.deploy(json!({}));
    let expose = |name: &str, host: &str| {
        let spec = json!({"host-name": format!("{host}.{name}.down.test"), "override": {"metadata": {"labels": {label.0: label.1}}}});
        site.apply(&site.trigger("HTTPTrigger", name, spec));
    };
    let serve = |host: &str| {
        for name in names {
            expose(name, host);
            let ingress = site.here("networking.k8s.io/v1", "Ingress", name);
            site.wait_for(&ingress, "/spec/rules/0/host", format!("{host}.{name}.down.test"));
        }
    };
    serve("first");
    DownWebhook::new(&site, "networking.k8s.io", "ingresses", label).assert_back_off(|number| {
        names.iter().for_each(|name| expose(name, &format!("host-{number}")));
    });
    serve("last");
}
