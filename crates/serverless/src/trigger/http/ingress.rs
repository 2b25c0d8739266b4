//! The Ingress, in the dialect of each controller that Kubeless knew.

use flatplane_object::{Kind, Object, object};
use serde_json::{Value, json};

use super::{Draft, unsupported};
use crate::{
    Problem, Wanted,
    overlay::{overlay, without_nulls},
    short_hash,
    trigger::{generated, given, overridden},
};

const CLASS: &str = "kubernetes.io/ingress.class";
const NGINX_SECRET: &str = "nginx.ingress.kubernetes.io/auth-secret";
const MIDDLEWARES: &str = "traefik.ingress.kubernetes.io/router.middlewares";
const PLUGINS: &str = "konghq.com/plugins";
const AUTH: &str = "basic-auth-secret";
const CORS: &str = "cors-enable";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Gateway {
    Nginx,
    Traefik,
    Kong,
}

pub(super) fn kind() -> Kind {
    Kind::new("networking.k8s.io/v1", "Ingress")
}

/// The objects that the Ingress refers to, and itself.
pub(super) fn ingress(draft: &Draft<'_>) -> Result<(Vec<Wanted>, Object), Problem> {
    let Draft { trigger, spec, target, path, top } = draft;
    let (host, class) = (given(&spec.host_name), given(&spec.gateway));
    let gateway = match class {
        None => None,
        Some("nginx") => Some(Gateway::Nginx),
        Some("traefik") => Some(Gateway::Traefik),
        Some("kong") => Some(Gateway::Kong),
        Some(other) => {
            return Err(Problem::invalid(format!(
                "spec.gateway is {other:?}; write nginx, traefik or kong, and any other class in \
                 spec.override.spec.ingressClassName"
            )));
        }
    };
    let is_acme = spec.tls == Some(true);
    let certificate = match (given(&spec.tls_secret), is_acme) {
        (Some(_), true) => return Err(Problem::invalid("spec.tls and spec.tls-secret are both set; choose one")),
        (None, true) if host.is_none() => return Err(Problem::invalid("spec.tls needs a spec.host-name")),
        (None, true) => Some(format!("{}-tls", trigger.name())),
        (secret, false) => secret.map(str::to_owned),
    };

    let backend = json!({"service": {"name": target.name(), "port": {"number": target.port()}}});
    let paths = json!([{"path": path, "pathType": "ImplementationSpecific", "backend": backend}]);
    let own = json!({
        // The API server refuses a class that is given twice.
        "ingressClassName": class.filter(|_| top.annotation(CLASS).is_none()),
        "rules": [{"host": host, "http": {"paths": paths}}],
        "tls": certificate.map(|secret| json!([{"hosts": host.map(|host| [host]), "secretName": secret}])),
    });
    let mut ingress = generated(trigger, &kind(), trigger.name());
    ingress.set(&["spec"], without_nulls(&own));
    if gateway == Some(Gateway::Nginx) {
        annotate(&mut ingress, "nginx.ingress.kubernetes.io/rewrite-target", "/");
    }

    // What the spec asks for comes last, so that no annotation undoes it.
    let mut ingress = overridden(ingress, top, trigger)?;
    if is_acme {
        annotate(&mut ingress, "kubernetes.io/tls-acme", "true");
        annotate(&mut ingress, "nginx.ingress.kubernetes.io/ssl-redirect", "true");
    }
    // A browser's preflight request has no password, so it is answered first.
    let cors = (spec.cors_enable == Some(true)).then(|| allow_origins(&mut ingress, gateway, trigger)).flatten();
    let auth = given(&spec.basic_auth_secret).map(|secret| ask_for_password(&mut ingress, gateway, secret, trigger));
    Ok((cors.into_iter().chain(auth.transpose()?.flatten()).collect(), ingress))
}

fn allow_origins(ingress: &mut Object, gateway: Option<Gateway>, trigger: &Object) -> Option<Wanted> {
    match gateway {
        None => annotate(ingress, "ingress.kubernetes.io/enable-cors", "true"),
        Some(Gateway::Nginx) => annotate(ingress, "nginx.ingress.kubernetes.io/enable-cors", "true"),
        Some(Gateway::Traefik) => {
            let headers = json!({
                "accessControlAllowOriginList": ["*"], "accessControlAllowHeaders": ["*", "Authorization"],
                "accessControlAllowMethods": ["GET", "PUT", "POST", "DELETE", "PATCH", "OPTIONS"],
            });
            return Some(middleware(ingress, trigger, CORS, json!({"headers": headers})));
        }
        Some(Gateway::Kong) => {
            let kind = Kind::new("configuration.konghq.com/v1", "KongPlugin");
            let plugin = helper(trigger, &kind, CORS, &object! {"plugin": "cors"});
            append(ingress, PLUGINS, plugin.object.name());
            return Some(plugin);
        }
    }
    None
}

/// Kubeless's annotations for Traefik were those of its first version. Later ones ignore them, and let everybody in.
fn ask_for_password(
    ingress: &mut Object,
    gateway: Option<Gateway>,
    secret: &str,
    trigger: &Object,
) -> Result<Option<Wanted>, Problem> {
    match gateway {
        Some(Gateway::Nginx) => {
            annotate(ingress, "nginx.ingress.kubernetes.io/auth-type", "basic");
            annotate(ingress, NGINX_SECRET, secret);
            Ok(None)
        }
        Some(Gateway::Traefik) => {
            Ok(Some(middleware(ingress, trigger, AUTH, json!({"basicAuth": {"secret": secret}}))))
        }
        Some(Gateway::Kong) | None => Err(unsupported("spec.basic-auth-secret", "needs the gateway nginx or traefik")),
    }
}

pub(super) fn asks_for_password(live: &Object) -> bool {
    live.annotation(NGINX_SECRET).is_some() || live.annotation(MIDDLEWARES).is_some_and(|all| all.contains(AUTH))
}

fn middleware(ingress: &mut Object, trigger: &Object, option: &str, spec: Value) -> Wanted {
    let wanted = helper(trigger, &Kind::new("traefik.io/v1alpha1", "Middleware"), option, &object! {"spec": spec});
    // Traefik knows it by a name in which no two hyphens meet.
    let namespace = trigger.namespace().unwrap_or_default().split('-').filter(|word| !word.is_empty());
    let words: Vec<&str> = namespace.chain([wanted.object.name()]).collect();
    append(ingress, MIDDLEWARES, &format!("{}@kubernetescrd", words.join("-")));
    wanted
}

/// An object that carries out one `option`. Its name is like no other's, even when joined to its namespace.
fn helper(trigger: &Object, kind: &Kind, option: &str, fields: &Object) -> Wanted {
    let name = format!("{option}-{}", short_hash(&json!([trigger.namespace(), trigger.name()])));
    let mut object = generated(trigger, kind, &name);
    overlay(&mut object, fields);
    Wanted::new(object, format!("spec.{option}"))
}

fn annotate(ingress: &mut Object, key: &str, value: &str) {
    ingress.set(&["metadata", "annotations", key], value);
}

fn append(ingress: &mut Object, key: &str, item: &str) {
    let items: Vec<&str> = ingress.annotation(key).filter(|it| !it.is_empty()).into_iter().chain([item]).collect();
    let list = items.join(",");
    annotate(ingress, key, &list);
}
