//! Printing one argument under one verb.

use serde_json::Value;

use super::{Arg, MAX_OUTPUT, TooLong, chars, directive::Flags, float, text};

type Printed = Result<(), TooLong>;

/// The output so far, and the flags of the directive being printed.
#[derive(Default)]
pub(super) struct Printer {
    out: Vec<u8>,
    pub(super) flags: Flags,
}

impl Printer {
    pub(super) fn finish(self) -> Vec<u8> {
        self.out
    }

    pub(super) fn write(&mut self, bytes: impl AsRef<[u8]>) -> Printed {
        if self.out.len() + bytes.as_ref().len() > MAX_OUTPUT {
            return Err(TooLong);
        }
        self.out.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    pub(super) fn print(&mut self, arg: Arg<'_>, verb: char) -> Printed {
        match (arg, verb) {
            (Arg::Nil, 'v' | 'T') => self.pad("<nil>"),
            (_, 'T') => self.string(arg.type_name().as_bytes(), 's'),
            (_, 'p' | 'w') => self.bad_verb(arg, verb),
            (Arg::Bool(flag), 'v' | 't') => self.pad(flag.to_string()),
            (Arg::Int(number) | Arg::Int64(number), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                self.integer(number, verb)
            }
            (Arg::Int(number) | Arg::Int64(number), 'c' | 'q' | 'U') => self.character(number, verb),
            (Arg::Float(number), 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X') => self.float(number, verb),
            (Arg::String(bytes), 'v' | 's' | 'q') => self.string(bytes, verb),
            (Arg::String(bytes), 'x' | 'X') => self.hex(bytes, verb),
            (Arg::List(items), _) => self.collection(arg, "[", items.iter().map(|item| (None, item)), verb),
            (Arg::Map(fields), _) => {
                self.collection(arg, "map[", fields.iter().map(|(key, value)| (Some(key.as_str()), value)), verb)
            }
            _ => self.bad_verb(arg, verb),
        }
    }

    /// Prints `type=value`, as Go's complaints show an argument.
    pub(super) fn typed(&mut self, arg: Arg<'_>) -> Printed {
        self.write(arg.type_name())?;
        if arg == Arg::Nil {
            return Ok(());
        }
        self.write("=")?;
        self.print(arg, 'v')
    }

    fn bad_verb(&mut self, arg: Arg<'_>, verb: char) -> Printed {
        self.write(format!("%!{verb}("))?;
        self.typed(arg)?;
        self.write(")")
    }

    fn collection<'a>(
        &mut self,
        whole: Arg<'_>,
        open: &str,
        entries: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
        verb: char,
    ) -> Printed {
        let (name, open, between, nil, close) = if self.flags.go_syntax {
            (whole.type_name(), "{", ", ", "interface {}(nil)", "}")
        } else {
            ("", open, " ", "<nil>", "]")
        };
        self.write(name)?;
        self.write(open)?;
        for (position, (key, value)) in entries.enumerate() {
            if position > 0 {
                self.write(between)?;
            }
            if let Some(key) = key {
                self.print(key.into(), verb)?;
                self.write(":")?;
            }
            if value.is_null() { self.write(nil) } else { self.print(value.into(), verb) }?;
        }
        self.write(close)
    }

    fn integer(&mut self, number: i64, verb: char) -> Printed {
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
        let len = precision.map_or(bytes.len(), |most| chars(bytes).take(most).map(|(_, bytes)| bytes.len()).sum());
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
