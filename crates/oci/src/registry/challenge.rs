//! What a registry asks for in `WWW-Authenticate`.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String>, scope: Option<String> },
}

impl Challenge {
    /// The best challenge that we can meet. A token is better, since it can be had without credentials.
    pub(super) fn find(headers: &HeaderMap) -> Option<Self> {
        let headers = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let known = headers.flat_map(parse).filter_map(|(scheme, mut parameters)| match scheme.as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: parameters.remove("realm")?,
                service: parameters.remove("service"),
                scope: parameters.remove("scope"),
            }),
            _ => None,
        });
        known.min_by_key(|challenge| *challenge == Self::Basic)
    }
}

/// The schemes of one header with their parameters, names in lower case.
pub(crate) fn parse(header: &str) -> Vec<(String, BTreeMap<String, String>)> {
    let mut challenges: Vec<(String, BTreeMap<_, _>)> = Vec::new();
    for item in items(header) {
        let (words, value) = item.split_once('=').map_or((item.as_str(), None), |(words, value)| (words, Some(value)));
        let mut words: Vec<_> = words.split_whitespace().map(str::to_ascii_lowercase).collect();
        let parameter = value.and_then(|value| Some((words.pop()?, value.trim().to_owned())));
        challenges.extend(words.pop().map(|scheme| (scheme, BTreeMap::new())));
        if let Some((_, parameters)) = challenges.last_mut() {
            parameters.extend(parameter);
        }
    }
    challenges
}

/// Splits at the commas that are not quoted, and removes the quoting.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => item.extend(characters.next()),
            ',' if !quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_challenges() {
        let find = |header: &str| Challenge::find(&HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]));
        let bearer = |realm: &str, scope: &str| {
            Some(Challenge::Bearer { realm: realm.into(), service: None, scope: Some(scope.into()) })
        };
        assert_eq!(find("BASIC"), Some(Challenge::Basic));
        assert_eq!(find(r#"Bearer realm="/t?a=b",scope="r:x:pull,push""#), bearer("/t?a=b", "r:x:pull,push"));
        assert_eq!(find(r#"Basic realm="a, b", bearer Realm = /t , scope="\"s""#), bearer("/t", "\"s"));
        assert_eq!(find(r#"Bearer error="invalid_token""#), None);
        assert_eq!(find("Negotiate abc==, =,,"), None);
    }
}
