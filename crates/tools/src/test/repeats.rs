//! Finds a key that is written twice in a file of cases.
//!
//! Kubernetes' YAML lets the last one win. Here that would drop an assertion, or a whole case that lacks its `---`.

use std::{collections::HashSet, path::Path};

use saphyr_parser::{Event, Parser};

use crate::Error;

/// A map or a list that is being read.
struct Open {
    /// A map's keys so far.
    keys: Option<HashSet<String>>,
    nodes: usize,
}

/// Whatever else is wrong with the text is left to its reader.
pub(super) fn refuse(file: &Path, bytes: &[u8]) -> Result<(), Error> {
    // Keys are ASCII, so this will do for UTF-16 too.
    let text = String::from_utf8_lossy(bytes).replace(['\0', '\u{feff}', '\u{fffd}'], "");
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
        let is_node =
            matches!(event, Event::Scalar(..) | Event::Alias(_) | Event::MappingStart(..) | Event::SequenceStart(..));
        if let Some(Open { keys, nodes }) = open.last_mut().filter(|_| is_node) {
            if let (Event::Scalar(key, ..), Some(keys), 0) = (&event, keys, *nodes % 2)
                && *key != "<<"
                && !keys.insert(key.to_string())
            {
                let (file, line, column) = (file.display(), span.start.line(), span.start.col() + 1);
                let hint = if open.len() == 1 { "; put --- between two cases" } else { "" };
                return Err(Error(format!("{file}:{line}:{column}: {key:?} is written twice{hint}")));
            }
            *nodes += 1;
        }
        match event {
            Event::MappingStart(..) => open.push(Open { keys: Some(HashSet::new()), nodes: 0 }),
            Event::SequenceStart(..) => open.push(Open { keys: None, nodes: 0 }),
            Event::MappingEnd | Event::SequenceEnd => _ = open.pop(),
            _ => {}
        }
    }
    Ok(())
}
