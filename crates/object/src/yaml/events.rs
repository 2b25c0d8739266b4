//! The parser's events, corrected where it reads a text differently from Go's parsers.

use std::borrow::Cow;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use super::Error;

pub(super) struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the latest event ended.
    end: Marker,
    tight_colons: Vec<(usize, usize)>,
    unended_line: Option<(usize, usize)>,
}

impl<'a> Events<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            parser: Parser::new_from_str(text),
            end: Marker::default(),
            tight_colons: tight_colons(text),
            unended_line: unended_line(text),
        }
    }

    /// The next event, and where it starts.
    pub(super) fn next(&mut self) -> Result<(Event<'a>, Marker), Error> {
        let Some(next) = self.parser.next_event() else { return Ok((Event::StreamEnd, Marker::default())) };
        let (mut event, span) = next.map_err(|cause| Error::at(*cause.marker(), cause.info()))?;
        self.end = span.end;
        // The parser gives a block scalar a final line break that the text does not have.
        if let Event::Scalar(text, ScalarStyle::Literal | ScalarStyle::Folded, ..) = &mut event
            && self.unended_line == Some((self.end.line(), self.end.col()))
            && let Some(unended) = text.strip_suffix('\n')
        {
            *text = Cow::Owned(unended.to_owned());
        }
        Ok((event, span.start))
    }

    /// The event that starts the first document's value. Go's `Unmarshal` never looks beyond that value.
    pub(super) fn first_value(&mut self) -> Result<Option<(Event<'a>, Marker)>, Error> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::StreamStart | Event::DocumentStart(_), _) => {}
                value => return Ok(Some(value)),
            }
        }
    }

    /// Refuses the latest event, `key`, if Go would not have ended a key there.
    pub(super) fn check_key(&self, key: &Event<'_>) -> Result<(), Error> {
        if matches!(key, Event::Scalar(_, ScalarStyle::Plain, ..))
            && self.tight_colons.binary_search(&(self.end.line(), self.end.col())).is_ok()
        {
            let message = "Kubernetes reads this colon as text; quote the text, or put a space after the colon";
            return Err(Error::at(self.end, message));
        }
        Ok(())
    }
}

/// The line and column of each colon right before `,`, `]` or `}`. YAML 1.2 ends a key there, and Kubernetes does not.
fn tight_colons(text: &str) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let pairs = line.chars().zip(line.chars().skip(1)).enumerate();
        found.extend(pairs.filter(|(_, pair)| matches!(pair, (':', ',' | ']' | '}'))).map(|(at, _)| (number, at)));
    }
    found
}

/// The line and column at which the text ends, if its last line has content and no break.
fn unended_line(text: &str) -> Option<(usize, usize)> {
    let last = text.rsplit('\n').next().filter(|line| !line.trim_start_matches(' ').is_empty())?;
    Some((text.lines().count(), last.chars().count()))
}
