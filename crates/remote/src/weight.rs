//! Counts an answer's values before any is decoded. Two bytes on the wire can take hundreds in memory.

use crate::json::{MAX_DEPTH, Payload, next};

pub(crate) const MAX_VALUES: usize = 2_000_000;

/// The messages that have a repeated field somewhere in them. An *entry* is one of a map.
#[derive(Clone, Copy)]
enum Message {
    Response,
    State,
    ResourceEntry,
    Resource,
    Requirements,
    SelectorEntry,
    Selector,
    Labels,
    Struct,
    ValueEntry,
    Value,
    List,
}

impl Message {
    fn inside(self, field: u32) -> Option<Self> {
        Some(match (self, field) {
            (Self::Response, 2) => Self::State,
            (Self::Response, 4 | 7) | (Self::Resource, 1) | (Self::Value, 5) => Self::Struct,
            (Self::Response, 5) => Self::Requirements,
            (Self::State, 1) | (Self::ResourceEntry, 2) => Self::Resource,
            (Self::State, 2) => Self::ResourceEntry,
            (Self::Requirements, 1 | 2) => Self::SelectorEntry,
            (Self::SelectorEntry, 2) => Self::Selector,
            (Self::Selector, 4) => Self::Labels,
            (Self::Struct, 1) => Self::ValueEntry,
            (Self::ValueEntry, 2) | (Self::List, 1) => Self::Value,
            (Self::Value, 6) => Self::List,
            _ => return None,
        })
    }
}

/// Whether a RunFunctionResponse has more than [`MAX_VALUES`]. What is malformed or too deep is the decoder's to refuse.
pub(crate) fn is_too_heavy(response: &[u8]) -> bool {
    // Each takes two bytes at least. A level of JSON is three messages.
    response.len() > 2 * MAX_VALUES && count(response, Message::Response, 3 * MAX_DEPTH + 8) > MAX_VALUES
}

fn count(mut bytes: &[u8], message: Message, levels: usize) -> usize {
    let mut values = 0;
    while let Ok(Some((field, payload))) = next(&mut bytes) {
        values += usize::from(!matches!(message, Message::ValueEntry | Message::Value));
        if let (Some(inner), Payload::Delimited(bytes), 1..) = (message.inside(field), payload, levels) {
            values += count(bytes, inner, levels - 1);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use prost::Message as _;

    use super::*;
    use crate::{json, wire};

    #[test]
    fn values_count_wherever_they_are_and_text_does_not() {
        let weigh = |response: wire::Response| count(&response.encode_to_vec(), Message::Response, 100);
        let data = |items: usize| {
            let object = object! {"a": {"b": vec![0; items]}, "text": "x".repeat(1000)};
            Some(json::encode(object.as_value().as_object().unwrap()))
        };
        let places: [&dyn Fn(usize) -> wire::Response; 4] = [
            &|items| wire::Response { context: data(items), ..Default::default() },
            &|items| wire::Response { output: data(items), ..Default::default() },
            &|items| wire::Response { results: vec![Default::default(); items], ..Default::default() },
            &|items| {
                let resources = [("a".to_owned(), wire::Resource { resource: data(items), ..Default::default() })];
                let desired = wire::State { resources: resources.into(), ..Default::default() };
                wire::Response { desired: Some(desired), ..Default::default() }
            },
        ];
        for place in places {
            assert!(weigh(place(0)) < 10);
            assert_eq!(weigh(place(500)) - weigh(place(0)), 500);
        }
        let empty_results = [3 << 3 | 2, 0].repeat(MAX_VALUES + 1);
        assert!(is_too_heavy(&empty_results) && !is_too_heavy(&empty_results[2..]));
    }
}
