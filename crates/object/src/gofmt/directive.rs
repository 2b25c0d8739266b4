//! Reading a format: flags, widths, precisions and argument indexes.

use super::{Arg, Shape, TooLong, chars, printer::Printer};

/// Go gives up on a width, precision or index once it is above this.
const LARGEST_NUMBER: usize = 1_000_000;

/// What stands between a `%` and its verb.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    pub(super) plus: bool,
    pub(super) minus: bool,
    pub(super) sharp: bool,
    pub(super) space: bool,
    pub(super) zero: bool,
    /// The directive is `%#v`, so `sharp` is not set.
    pub(super) go_syntax: bool,
    /// The directive is `%+v`, so `plus` is not set.
    pub(super) field_names: bool,
    pub(super) width: Option<usize>,
    pub(super) precision: Option<usize>,
}

struct Reader<'a> {
    rest: &'a [u8],
    args: &'a [Arg<'a>],
    next: usize,
    /// Some directive had an index, so unused arguments are no mistake.
    reordered: bool,
    /// The current directive has an index that is out of range or out of place.
    bad_index: bool,
    /// No `]` is left, so searching again would only take quadratic time.
    unclosed: bool,
}

pub(super) fn run(limit: usize, format: &[u8], args: &[Arg<'_>]) -> Result<Vec<u8>, TooLong> {
    let mut reader = Reader { rest: format, args, next: 0, reordered: false, bad_index: false, unclosed: false };
    let mut printer = Printer::new(limit);
    loop {
        printer.write(reader.take(reader.rest.iter().take_while(|byte| **byte != b'%').count()))?;
        if !reader.eat(b'%') {
            break;
        }
        reader.directive(&mut printer)?;
    }
    if let (false, Some(unused @ [_, ..])) = (reader.reordered, args.get(reader.next..)) {
        printer.flags = Flags::default();
        for (position, arg) in unused.iter().enumerate() {
            printer.write(if position == 0 { "%!(EXTRA " } else { ", " })?;
            printer.typed(*arg)?;
        }
        printer.write(")")?;
    }
    Ok(printer.finish())
}

impl<'a> Reader<'a> {
    fn directive(&mut self, printer: &mut Printer) -> Result<(), TooLong> {
        self.bad_index = false;
        let mut flags = self.flags();

        let mut indexed = self.index();
        if self.eat(b'*') {
            match self.number_from_argument() {
                Some((width, negative)) => (flags.width, flags.minus) = (Some(width), flags.minus || negative),
                None => printer.write("%!(BADWIDTH)")?,
            }
            indexed = false;
        } else {
            flags.width = number(&mut self.rest);
            self.bad_index |= indexed && flags.width.is_some();
        }

        if self.rest.len() > 1 && self.eat(b'.') {
            self.bad_index |= indexed;
            indexed = self.index();
            if self.eat(b'*') {
                match self.number_from_argument() {
                    Some((precision, false)) => flags.precision = Some(precision),
                    _ => printer.write("%!(BADPREC)")?,
                }
                indexed = false;
            } else {
                flags.precision = number(&mut self.rest).or(Some(0));
            }
        }
        if !indexed {
            self.index();
        }

        // Only the next character's worth of bytes is decoded, however long the format is.
        let head = self.rest.get(..4).unwrap_or(self.rest);
        let Some((verb, bytes)) = chars(head).next() else { return printer.write("%!(NOVERB)") };
        self.take(bytes.len());
        match self.args.get(self.next) {
            _ if verb == '%' => printer.write("%"),
            _ if self.bad_index => printer.write(format!("%!{verb}(BADINDEX)")),
            None => printer.write(format!("%!{verb}(MISSING)")),
            Some(arg) => {
                self.next += 1;
                if matches!(verb, 'v' | 'w') {
                    flags =
                        Flags { go_syntax: flags.sharp, field_names: flags.plus, sharp: false, plus: false, ..flags };
                }
                printer.flags = flags;
                printer.print(*arg, verb)
            }
        }
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        loop {
            match self.rest.first() {
                Some(b'#') => flags.sharp = true,
                Some(b'0') => flags.zero = true,
                Some(b'+') => flags.plus = true,
                Some(b'-') => flags.minus = true,
                Some(b' ') => flags.space = true,
                _ => return flags,
            }
            self.take(1);
        }
    }

    /// Reads `[n]`, and says whether it was there and well formed.
    fn index(&mut self) -> bool {
        if !self.eat(b'[') {
            return false;
        }
        self.reordered = true;
        let close = if self.unclosed { None } else { self.rest.iter().position(|byte| *byte == b']') };
        self.unclosed = close.is_none();
        let index = close.filter(|_| self.rest.len() > 1).and_then(|close| {
            let mut digits = self.take(close);
            self.take(1);
            number(&mut digits).filter(|_| digits.is_empty())
        });
        match index {
            Some(index @ 1..) if index <= self.args.len() => self.next = index - 1,
            _ => self.bad_index = true,
        }
        index.is_some()
    }

    /// The size of the next argument and whether it is negative, if it is a small enough integer.
    fn number_from_argument(&mut self) -> Option<(usize, bool)> {
        let arg = self.args.get(self.next)?;
        self.next += 1;
        let mut number = arg.integer();
        if let Arg::Composite(named) = arg
            && named.shape() == Shape::Basic
        {
            named
                .parts(&mut |_, basic| {
                    number = basic.integer();
                    Ok(())
                })
                .ok()?;
        }
        let number = number?;
        let size = usize::try_from(number.unsigned_abs()).ok().filter(|size| *size <= LARGEST_NUMBER)?;
        Some((size, number < 0))
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.rest.split_off_first().is_some()
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        self.rest.split_off(..len).unwrap_or_default()
    }
}

/// Reads digits. Too many of them swallow the rest of the text.
fn number(text: &mut &[u8]) -> Option<usize> {
    let mut value = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if value > Some(LARGEST_NUMBER) {
            *text = &[];
            return None;
        }
        value = Some(value.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *text = rest;
    }
    value
}
