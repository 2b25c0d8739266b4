//! Finds the text that a part of a YAML document ends with, if it is written as a block.
//!
//! Upstream cuts its output into one text per item, and each cut takes a line break with it. A block at the end of an
//! item, such as a ConfigMap's last file, is then one line break short. Parsed values cannot tell which that is.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

/// For each map or list that ends in a block, the JSON pointer of the one to that of the other.
pub(super) type Endings = HashMap<String, String>;

/// A map or list whose end is still to come.
enum Open {
    List { next: usize },
    Map { key: Option<String> },
}

/// The endings in `document`, which is valid YAML with only scalars for keys.
pub(super) fn of(document: &str) -> Endings {
    let mut endings = Endings::new();
    if !document.contains(" |") {
        return endings;
    }
    // Each that is open, with the length of its own pointer.
    let mut open: Vec<(Open, usize)> = Vec::new();
    let (mut pointer, mut block) = (String::new(), None);
    for (event, _) in Parser::new_from_str(document).map_while(Result::ok) {
        match (&event, open.last_mut()) {
            (Event::MappingEnd | Event::SequenceEnd, _) => {
                pointer.truncate(open.pop().map_or(0, |(_, length)| length));
                endings.extend(block.clone().map(|block| (pointer.clone(), block)));
                continue;
            }
            (Event::Scalar(text, ..), Some((Open::Map { key: key @ None }, _))) => {
                *key = Some(text.replace('~', "~0").replace('/', "~1"));
                continue;
            }
            (_, Some((parent, length))) => {
                pointer.truncate(*length);
                pointer.push('/');
                match parent {
                    Open::Map { key } => pointer.extend(key.take()),
                    Open::List { next } => pointer += &std::mem::replace(next, *next + 1).to_string(),
                }
            }
            (_, None) => {}
        }
        block = matches!(event, Event::Scalar(_, ScalarStyle::Literal, ..)).then(|| pointer.clone());
        match event {
            Event::MappingStart(..) => open.push((Open::Map { key: None }, pointer.len())),
            Event::SequenceStart(..) => open.push((Open::List { next: 0 }, pointer.len())),
            _ => {}
        }
    }
    endings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_block_that_comes_last_is_an_ending() {
        let endings =
            of("items:\n- z: 1\n  a/b:\n  - 1\n  - |\n    text\n- a: |\n    text\n  b: {}\n- a: \"text\\n\"\n");
        let block = "/items/0/a~1b/1".to_owned();
        assert_eq!(endings, [("/items/0".into(), block.clone()), ("/items/0/a~1b".into(), block)].into());
    }
}
