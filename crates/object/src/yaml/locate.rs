//! Finds where in a file a field of one of its objects is written.

use saphyr_parser::{Event, Marker, Parser};

use super::{Document, files::decode};
use crate::fieldpath::{Path, Segment};

impl Document {
    /// The line and column of the field at `path` in `file`, which this was read from. Where the field is missing or
    /// comes from an alias, those of the nearest thing around it.
    pub fn locate(&self, file: &[u8], path: &str) -> (usize, usize) {
        let found = decode(file)
            .ok()
            .zip(path.parse::<Path>().ok())
            .and_then(|(text, path)| find(&text, self.line, path.segments()));
        found.map_or((self.line, 1), |at| (at.line(), at.col() + 1))
    }
}

fn find(text: &str, line: usize, path: &[Segment]) -> Option<Marker> {
    let mut events = Parser::new_from_str(text).map_while(Result::ok).map(|(event, span)| (event, span.start));
    let (mut node, mut at) =
        events.find(|(event, at)| matches!(event, Event::MappingStart(..)) && at.line() >= line)?;
    for segment in path {
        match child(&mut events, &node, segment) {
            Some(found) => (node, at) = found,
            None => break,
        }
    }
    Some(at)
}

/// Reads on from the start of `parent` to the start of its child. A field is where its key is.
fn child<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, Marker)>,
    parent: &Event<'a>,
    wanted: &Segment,
) -> Option<(Event<'a>, Marker)> {
    let is_mapping = match parent {
        Event::MappingStart(..) => true,
        Event::SequenceStart(..) => false,
        _ => return None,
    };
    for index in 0.. {
        let (first, at) =
            events.next().filter(|(event, _)| !matches!(event, Event::MappingEnd | Event::SequenceEnd))?;
        let is_wanted = match (wanted, &first) {
            (Segment::Field(name), Event::Scalar(key, ..)) if is_mapping => **key == **name,
            (Segment::Index(wanted), _) => !is_mapping && *wanted == index,
            _ => false,
        };
        let value = if is_mapping {
            skip(events, &first)?;
            events.next()?.0
        } else {
            first
        };
        if is_wanted {
            return Some((value, at));
        }
        skip(events, &value)?;
    }
    None
}

/// Reads on to the end of the node that `first` starts.
fn skip<'a>(events: &mut impl Iterator<Item = (Event<'a>, Marker)>, first: &Event<'a>) -> Option<()> {
    let change = |event: &Event<'_>| match event {
        Event::MappingStart(..) | Event::SequenceStart(..) => 1,
        Event::MappingEnd | Event::SequenceEnd => -1,
        _ => 0,
    };
    let mut depth: isize = change(first);
    while depth > 0 {
        depth += change(&events.next()?.0);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::yaml::read_objects;

    #[test]
    fn finds_a_field_or_what_is_around_it() {
        let file =
            b"spec: {}\r\n---\r\nkind: A\r\nspec:\r\n  other: [{a: 1}]\r\n  steps:\r\n  - a: 1\r\n  - {a: 2, b: 3}\r\n";
        let document = &read_objects(file).unwrap()[1];
        for (path, place) in
            [("kind", (3, 1)), ("spec.steps[0].a", (7, 5)), ("spec.steps[1].b", (8, 12)), ("spec.steps[2].a", (6, 3))]
        {
            assert_eq!(document.locate(file, path), place, "{path}");
        }
    }
}
