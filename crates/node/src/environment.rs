//! A container's variables, as the kubelet makes them.

use std::collections::BTreeMap;

use flatplane_object::Object;

use crate::{
    sources::{Sources, Store},
    template::{Container, Template, unsupported},
};

pub(crate) type Environment = BTreeMap<String, String>;

/// `given` are the node's own, which the container's may use and replace.
pub(crate) async fn resolve(
    deployment: &Object,
    template: &Template,
    container: &Container,
    given: Environment,
    sources: &mut Sources<'_>,
) -> Result<Environment, String> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let mut all = given;
    for from in &container.env_from {
        if let Some((store, named)) = Store::either(&from.secret_ref, &from.config_map_ref) {
            let data = sources.read(store, named).await?.into_iter();
            all.extend(data.map(|(key, value)| (format!("{}{key}", from.prefix), text(value))));
        }
    }
    for variable in &container.env {
        let value = match &variable.value_from {
            None => expand(&variable.value, &all),
            Some(from) => match (Store::either(&from.secret_key_ref, &from.config_map_key_ref), &from.field_ref) {
                (Some((store, named)), _) => match sources.read(store, named).await?.remove(&named.key) {
                    Some(value) => text(value),
                    None if named.optional => continue,
                    None => return Err(store.lacks(named, &named.key)),
                },
                (None, Some(reference)) => field(deployment, template, &reference.field_path)?.to_owned(),
                (None, None) => {
                    let source = from.rest.keys().next().map_or("valueFrom", String::as_str);
                    return Err(unsupported(format_args!("the {source} of the variable {}", variable.name)));
                }
            },
        };
        all.insert(variable.name.clone(), value);
    }
    Ok(all)
}

/// There is no Pod, so the Deployment lends its name and UID.
fn field<'a>(deployment: &'a Object, template: &'a Template, path: &str) -> Result<&'a str, String> {
    let entry = |of: &str, entries: &'a Environment| {
        let key = path.strip_prefix(of)?.strip_prefix("['")?.strip_suffix("']")?;
        Some(entries.get(key).map_or("", String::as_str))
    };
    match path {
        "metadata.name" => Ok(deployment.name()),
        "metadata.namespace" => Ok(deployment.namespace().unwrap_or_default()),
        "metadata.uid" => Ok(deployment.uid()),
        "spec.serviceAccountName" => Ok(template.service_account()),
        "spec.nodeName" => Ok("flatplane"),
        _ => entry("metadata.labels", &template.metadata.labels)
            .or_else(|| entry("metadata.annotations", &template.metadata.annotations))
            .ok_or_else(|| unsupported(format_args!("the field {path}"))),
    }
}

/// Replaces each `$(NAME)` that is known, and each `$$` with one `$`.
pub(crate) fn expand(text: &str, variables: &Environment) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        rest = match after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
            Some((name, after)) => {
                expanded += &variables.get(name).cloned().unwrap_or_else(|| format!("$({name})"));
                after
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_expanded_once() {
        let variables = [("A".to_owned(), "$(B)".to_owned()), ("B".to_owned(), "é".to_owned())].into();
        for (text, expanded) in
            [("x$(A)$(B)y", "x$(B)éy"), ("$$(A) $$$(B)", "$(A) $é"), ("$(C) $() $A $", "$(C) $() $A $"), ("$(A", "$(A")]
        {
            assert_eq!(expand(text, &variables), expanded);
        }
    }
}
