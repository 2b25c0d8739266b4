//! Kubernetes' named formats, as in `format.dns1123Label().validate(self)`.

use cel::Value::{self, String as Text};

use super::{
    Answer, Library,
    values::{Special, optional},
};
use crate::formats;

pub(super) const LIBRARY: Library = Library {
    names: &[
        "format.byte",
        "format.date",
        "format.datetime",
        "format.dns1035Label",
        "format.dns1035LabelPrefix",
        "format.dns1123Label",
        "format.dns1123LabelPrefix",
        "format.dns1123Subdomain",
        "format.dns1123SubdomainPrefix",
        "format.labelValue",
        "format.named",
        "format.qualifiedName",
        "format.uri",
        "format.uuid",
        "validate",
    ],
    call,
};

fn call(name: &str, arguments: &[Value]) -> Answer {
    let named = |name: &str| {
        let is_known = name != "named" && LIBRARY.names.contains(&format!("format.{name}").as_str());
        is_known.then(|| Special::Format(name.to_owned()).into_value())
    };
    Some(Ok(match (name, arguments) {
        ("format.named", [Text(name)]) => optional(named(name)),
        ("validate", [format, Text(text)]) => {
            let Special::Format(format) = Special::of(format)? else { return None };
            optional((!fits(format, text)).then(|| vec![format!("must be a valid {format}")].into()))
        }
        (_, []) => named(name.strip_prefix("format.")?)?,
        _ => return None,
    }))
}

fn fits(format: &str, text: &str) -> bool {
    if let Some(whole) = format.strip_suffix("Prefix") {
        return fits(whole, &text.strip_suffix('-').map_or_else(|| text.to_owned(), |start| format!("{start}-a")));
    }
    match format {
        "dns1035Label" => formats::is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
        "dns1123Label" => formats::is_label(text),
        "dns1123Subdomain" => formats::is_subdomain(text),
        "labelValue" => formats::is_label_value(text),
        "qualifiedName" => formats::is_qualified_name(text),
        _ => formats::fits(format, text),
    }
}
