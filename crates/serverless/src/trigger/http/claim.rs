//! Whether an Ingress or a route could take requests that are meant for somebody else.
//!
//! The right to write an HTTP trigger is the right to serve one's own function at a host that no other namespace serves.

use flatplane_object::{Map, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

use super::{Draft, route};
use crate::{children::is_owned, trigger::given};

/// What of the spec takes more than that right. `wanted` has no override that reaches.
pub(super) async fn beyond_its_own(
    Draft { trigger, spec, path, .. }: &Draft<'_>,
    wanted: &Object,
    reader: &dyn Reader,
) -> Result<Option<String>, ReadError> {
    let Some(host) = given(&spec.host_name).filter(|host| !host.contains('*')) else {
        return Ok(Some("serving more than one host".to_owned()));
    };
    // Controllers paste these into their configuration, or take a slash for another namespace.
    let is_plain = |text: &str, also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
    let secrets = [&spec.basic_auth_secret, &spec.tls_secret].map(given);
    let odd = [
        (!is_plain(path, "/-._~"), "a path with other characters than letters, digits and /-._~"),
        (!secrets.into_iter().flatten().all(|name| is_plain(name, "-.")), "a Secret that is not plainly named"),
        (!spec.parent_refs.iter().all(is_gateway), "a parent that is not a Gateway"),
    ];
    if let Some((_, why)) = odd.into_iter().find(|(holds, _)| *holds) {
        return Ok(Some(why.to_owned()));
    }

    // Who comes later takes nothing from a claim that stands. The others are read, and so watched, only until then.
    let live = match reader.get(&wanted.id()).await {
        Err(ReadError::Failed(why)) => return Err(ReadError::Failed(why)),
        Err(_unserved) => return Ok(None),
        Ok(live) => live.filter(|live| is_owned(live, trigger)),
    };
    if live.is_some_and(|live| hosts(&live).next() == Some(host) && first_path(&live) == Some(path)) {
        return Ok(None);
    }
    let all = reader.list(&Selector::all(wanted.kind())).await?;
    let mut others = all.iter().filter(|other| other.namespace() != trigger.namespace());
    let covers = |theirs: &str| theirs.strip_prefix('*').map_or(theirs == host, |domain| host.ends_with(domain));
    let is_taken = others.any(|other| hosts(other).any(covers));
    Ok(is_taken.then(|| format!("the host {host}, which another namespace serves,")))
}

/// In a mesh, a route whose parent is a Service takes that Service's requests.
fn is_gateway(parent: &Map) -> bool {
    parent.get("kind").is_none_or(|kind| kind == "Gateway") && parent.get("group").is_none_or(|it| it == route::GROUP)
}

/// Of an Ingress or of a route.
fn hosts(object: &Object) -> impl Iterator<Item = &str> {
    let of_rules = object.items(&["spec", "rules"]).iter().filter_map(|rule| rule.get("host"));
    of_rules.chain(object.items(&["spec", "hostnames"])).filter_map(Value::as_str)
}

fn first_path(object: &Object) -> Option<&str> {
    let rule = object.items(&["spec", "rules"]).first()?;
    rule.pointer("/http/paths/0/path").or(rule.pointer("/matches/0/path/value"))?.as_str()
}
