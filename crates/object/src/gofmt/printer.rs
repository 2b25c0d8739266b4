//! Printing one argument under one verb.

use std::mem;

use super::{Arg, Composite, Label, Shape, TooLong, Visitor, chars, directive::Flags, float, text};

type Printed = Result<(), TooLong>;

/// The output so far, and the flags of the directive being printed.
pub(super) struct Printer {
    out: Vec<u8>,
    limit: usize,
    pub(super) flags: Flags,
    /// Go calls no `String` method within a complaint or an unexported field.
    raw: bool,
}

impl Printer {
    pub(super) fn new(limit: usize) -> Self {
        Self { out: Vec::new(), limit, flags: Flags::default(), raw: false }
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.out
    }

    pub(super) fn write(&mut self, bytes: impl AsRef<[u8]>) -> Printed {
        if self.out.len() + bytes.as_ref().len() > self.limit {
            return Err(TooLong);
        }
        self.out.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    pub(super) fn print(&mut self, arg: Arg<'_>, verb: char) -> Printed {
        match (arg, verb) {
            (Arg::Nil, 'v' | 'T') => self.pad("<nil>"),
            (_, 'T') => self.string(arg.exact_type_name().as_bytes(), 's'),
            (Arg::Bytes(bytes), 'v') => self.bytes("[]byte", bytes, verb),
            (Arg::Bytes(_), 'w') => self.value(arg, arg, verb),
            (_, 'p' | 'w') => self.bad_verb(arg, verb),
            _ => self.value(arg, arg, verb),
        }
    }

    /// Prints `arg`, which is `whole` or the basic value beneath it.
    fn value(&mut self, whole: Arg<'_>, arg: Arg<'_>, verb: char) -> Printed {
        let is_float_verb = matches!(verb, 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X');
        match (arg, arg.integer(), verb) {
            (Arg::Bool(flag), _, 'v' | 't') => self.pad(flag.to_string()),
            (Arg::Uint8(_) | Arg::Uint64(_), Some(number), 'v') if self.flags.go_syntax => {
                self.with_flags(Flags { sharp: true, ..self.flags }, |printer| printer.integer(number, 'x'))
            }
            (_, Some(number), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => self.integer(number, verb),
            (_, Some(number), 'c' | 'q' | 'U') => self.character(number as i64, verb),
            (Arg::Float(number), ..) if is_float_verb => self.float(number, verb),
            (Arg::Complex(real, imaginary), ..) if is_float_verb => {
                self.write("(")?;
                self.float(real, verb)?;
                self.with_flags(Flags { plus: true, ..self.flags }, |printer| printer.float(imaginary, verb))?;
                self.write("i)")
            }
            (Arg::String(bytes), _, 'v') | (Arg::String(bytes) | Arg::Bytes(bytes), _, 's' | 'q') => {
                self.string(bytes, verb)
            }
            (Arg::String(bytes) | Arg::Bytes(bytes), _, 'x' | 'X') => self.hex(bytes, verb),
            (Arg::Bytes(bytes), ..) => self.bytes("[]uint8", bytes, verb),
            (Arg::List(items), ..) => self.collection(arg.type_name(), Shape::Slice, verb, &|visit| {
                items.iter().try_for_each(|item| visit(Label::None, item.into()))
            }),
            (Arg::Map(fields), ..) => self.collection(arg.type_name(), Shape::Map, verb, &|visit| {
                fields.iter().try_for_each(|(key, item)| visit(Label::Key(key.as_str().into()), item.into()))
            }),
            (Arg::Composite(composite), ..) => self.composite(composite, verb),
            _ => self.bad_verb(whole, verb),
        }
    }

    /// Prints `type=value`, as Go's complaints show an argument.
    pub(super) fn typed(&mut self, arg: Arg<'_>) -> Printed {
        self.write(&*arg.exact_type_name())?;
        if matches!(arg, Arg::Nil) {
            return Ok(());
        }
        self.write("=")?;
        self.print(arg, 'v')
    }

    fn bad_verb(&mut self, arg: Arg<'_>, verb: char) -> Printed {
        self.write(format!("%!{verb}("))?;
        let raw = mem::replace(&mut self.raw, true);
        self.typed(arg)?;
        self.raw = raw;
        self.write(")")
    }

    fn with_flags(&mut self, flags: Flags, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        let outer = mem::replace(&mut self.flags, flags);
        let printed = print(self);
        self.flags = outer;
        printed
    }

    fn bytes(&mut self, name: &str, bytes: &[u8], verb: char) -> Printed {
        self.collection(name, Shape::Slice, verb, &|visit| {
            bytes.iter().try_for_each(|byte| visit(Label::None, Arg::Uint8(*byte)))
        })
    }

    fn composite(&mut self, composite: &dyn Composite, verb: char) -> Printed {
        let wants_text = !self.raw && !self.flags.go_syntax && matches!(verb, 'v' | 's' | 'q' | 'x' | 'X');
        let whole = Arg::Composite(composite);
        match (wants_text.then(|| composite.string()).flatten(), composite.shape()) {
            (Some(text), _) => self.value(whole, text.as_str().into(), verb),
            (None, Shape::Basic) => composite.parts(&mut |_, basic| self.value(whole, basic, verb)),
            (None, shape) => self.collection(&composite.type_name(), shape, verb, &|visit| composite.parts(visit)),
        }
    }

    fn collection(
        &mut self,
        name: &str,
        shape: Shape,
        verb: char,
        parts: &dyn Fn(&mut Visitor<'_>) -> Printed,
    ) -> Printed {
        let pointee = name.strip_prefix('*');
        let (name, open, between, close) = match (shape, self.flags.go_syntax) {
            (Shape::NilSlice | Shape::NilMap, true) => (name, "(nil", "", ")"),
            (_, true) => (pointee.unwrap_or(name), "{", ", ", "}"),
            (Shape::Slice | Shape::NilSlice, false) => ("", "[", " ", "]"),
            (Shape::Map | Shape::NilMap, false) => ("map", "[", " ", "]"),
            (Shape::Struct | Shape::Basic, false) => ("", "{", " ", "}"),
        };
        [pointee.map_or("", |_| "&"), name, open].into_iter().try_for_each(|text| self.write(text))?;
        let mut before = "";
        parts(&mut |label, part| {
            self.write(mem::replace(&mut before, between))?;
            let raw = self.raw;
            match label {
                Label::None => {}
                Label::Key(key) => self.part(key, verb).and_then(|()| self.write(":"))?,
                Label::Field(name) => {
                    self.raw |= !name.starts_with(char::is_uppercase);
                    if self.flags.field_names || self.flags.go_syntax {
                        self.write([name, ":"].concat())?;
                    }
                }
            }
            self.part(part, verb)?;
            self.raw = raw;
            Ok(())
        })?;
        self.write(close)
    }

    fn part(&mut self, part: Arg<'_>, verb: char) -> Printed {
        match part {
            Arg::Nil => self.write(if self.flags.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            _ => self.value(part, part, verb),
        }
    }

    fn integer(&mut self, number: i128, verb: char) -> Printed {
        let Flags { sharp, precision, .. } = self.flags;
        if (number, precision) == (0, Some(0)) {
            return self.pad_with(" ", b"");
        }
        let (sign, size) = (self.sign(number < 0), number.unsigned_abs());
        let (digits, prefix) = match verb {
            'b' => (format!("{size:b}"), "0b"),
            'o' | 'O' => (format!("{size:o}"), "0"),
            'x' => (format!("{size:x}"), "0x"),
            'X' => (format!("{size:X}"), "0X"),
            _ => (size.to_string(), ""),
        };
        let least = precision.unwrap_or(self.zero_width().saturating_sub(sign.len()));
        let digits = zero_extend(&digits, least);
        let prefix = if !sharp || (prefix == "0" && digits.starts_with('0')) { "" } else { prefix };
        let octal = if verb == 'O' { "0o" } else { "" };
        self.pad_with(" ", [sign, octal, prefix, &digits].concat().as_bytes())
    }

    fn character(&mut self, number: i64, verb: char) -> Printed {
        let valid = u32::try_from(number).ok().and_then(char::from_u32);
        let character = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        match verb {
            'c' => self.pad(character),
            'q' => self.pad(text::quote_with(character.as_bytes(), '\'', self.flags.plus)),
            _ => {
                let digits = zero_extend(&format!("{number:X}"), self.flags.precision.unwrap_or(0).max(4));
                let shown = self.flags.sharp && valid.is_some_and(text::is_printable);
                let suffix = if shown { format!(" '{character}'") } else { String::new() };
                self.pad_with(" ", format!("U+{digits}{suffix}").as_bytes())
            }
        }
    }

    fn float(&mut self, number: f64, verb: char) -> Printed {
        if !number.is_finite() {
            let (sign, name) = match self.sign(number < 0.0) {
                sign if number.is_nan() => (sign, "NaN"),
                "" => ("+", "Inf"),
                sign => (sign, "Inf"),
            };
            return self.pad_with(" ", [sign, name].concat().as_bytes());
        }
        let sign = self.sign(number.is_sign_negative());
        let digits = float::format(number.abs(), verb, self.flags.precision, self.flags.sharp);
        self.pad([sign, &zero_extend(&digits, self.zero_width().saturating_sub(sign.len()))].concat())
    }

    fn string(&mut self, bytes: &[u8], verb: char) -> Printed {
        let Flags { sharp, plus, go_syntax, precision, .. } = self.flags;
        // Decoding stops where that many characters must have ended, however long the string is.
        let head = |most: usize| bytes.get(..most * 4).unwrap_or(bytes);
        let len =
            precision.map_or(bytes.len(), |most| chars(head(most)).take(most).map(|(_, bytes)| bytes.len()).sum());
        let bytes = bytes.get(..len).unwrap_or(bytes);
        match verb {
            'q' if sharp && text::can_backquote(bytes) => self.pad([b"`", bytes, b"`"].concat()),
            'q' => self.pad(text::quote_with(bytes, '"', plus)),
            'v' if go_syntax => self.pad(text::quote(bytes)),
            _ => self.pad(bytes),
        }
    }

    fn hex(&mut self, bytes: &[u8], verb: char) -> Printed {
        let Flags { sharp, space, precision, .. } = self.flags;
        let mut digits = String::new();
        for (position, byte) in bytes.iter().take(precision.unwrap_or(usize::MAX)).enumerate() {
            let gap = if space && position > 0 { " " } else { "" };
            let prefix = if sharp && (space || position == 0) { "0x" } else { "" };
            digits += &format!("{gap}{prefix}{byte:02x}");
        }
        self.pad(if verb == 'X' { digits.to_ascii_uppercase() } else { digits })
    }

    fn sign(&self, negative: bool) -> &'static str {
        match self.flags {
            _ if negative => "-",
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }

    /// The width, if it is to be filled with zeros.
    fn zero_width(&self) -> usize {
        self.flags.width.filter(|_| self.flags.zero && !self.flags.minus).unwrap_or(0)
    }

    fn pad(&mut self, bytes: impl AsRef<[u8]>) -> Printed {
        self.pad_with(if self.zero_width() > 0 { "0" } else { " " }, bytes.as_ref())
    }

    fn pad_with(&mut self, filler: &str, bytes: &[u8]) -> Printed {
        let padding = filler.repeat(self.flags.width.map_or(0, |width| width.saturating_sub(chars(bytes).count())));
        let parts = if self.flags.minus { [bytes, padding.as_bytes()] } else { [padding.as_bytes(), bytes] };
        parts.into_iter().try_for_each(|part| self.write(part))
    }
}

fn zero_extend(digits: &str, len: usize) -> String {
    "0".repeat(len.saturating_sub(digits.len())) + digits
}
