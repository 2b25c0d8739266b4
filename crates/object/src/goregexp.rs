//! Go's regular expressions, run by the regex crate.
//!
//! The two syntaxes look alike and differ widely: in Go `\d`, `\s`, `\w` and `\b` are ASCII, a stray `{` is a literal,
//! `[a&&b]` and `[[a]` are plain sets, and `\Q…\E` exists. So a pattern is parsed by Go's rules and written out again,
//! with every literal as a code point and every atom under its own flags.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};

/// Go's limit on a count, and on the product of nested counts.
const MAX_REPEAT: u32 = 1000;
const MAX_COMPILED_BYTES: usize = 64 << 20;
/// How many ordinary atoms a Unicode class is worth.
const UNICODE_CLASS_SIZE: usize = 100;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

/// Why a pattern cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("error parsing regexp: {0}")]
pub struct Error(&'static str);

const BAD_ESCAPE: Error = Error("invalid escape sequence");
const BAD_RANGE: Error = Error("invalid character class range");
const BAD_FLAGS: Error = Error("invalid or unsupported Perl syntax");
const UNCLOSED_CLASS: Error = Error("missing closing ]");

/// A pattern that Go accepts.
pub struct Pattern {
    translated: String,
    /// How many groups capture.
    pub groups: usize,
    /// The numbers of the groups that have each name. The compiled expression knows no names.
    pub names: BTreeMap<String, Vec<usize>>,
    /// Its atoms, with every count written out. The time to compile it, and at worst to read a byte, grows with this.
    pub size: usize,
}

impl Pattern {
    /// Checks `text` by Go's rules.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut parser = Parser { rest: text, ..Parser::default() };
        let mut after_repeat = false;
        while !parser.rest.is_empty() {
            match parser.repetition() {
                Some(_) if after_repeat => return Err(Error("invalid nested repetition operator")),
                Some((least, most)) => after_repeat = parser.repeat(least, most).map(|()| true)?,
                None => after_repeat = parser.item().map(|()| false)?,
            }
        }
        if !parser.outer.is_empty() {
            return Err(Error("missing closing )"));
        }
        Ok(Self { translated: parser.out, groups: parser.groups, names: parser.names, size: parser.size })
    }

    /// Builds the matcher.
    pub fn compile(&self) -> Result<Regex, Error> {
        let compiled = RegexBuilder::new(&self.translated).size_limit(MAX_COMPILED_BYTES).build();
        compiled.map_err(|_| Error("expression too large or nested too deeply"))
    }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    fold_case: bool,
    multi_line: bool,
    dot_is_all: bool,
    lazy: bool,
}

/// Something in the output that can be repeated.
#[derive(Clone, Copy, Default)]
struct Atom {
    start: usize,
    /// The largest product of nested counts within it.
    copies: u32,
    repeated: bool,
    /// The size of the pattern before it.
    size_before: usize,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    out: String,
    groups: usize,
    names: BTreeMap<String, Vec<usize>>,
    size: usize,
    flags: Flags,
    last: Option<Atom>,
    /// The groups that are open, each with the flags to go back to.
    outer: Vec<(Atom, Flags)>,
}

impl<'a> Parser<'a> {
    fn item(&mut self) -> Result<(), Error> {
        if let Some(class) = self.named_class()? {
            self.set(&class);
            return Ok(());
        }
        match self.next().unwrap_or_default() {
            '(' => self.open()?,
            ')' => {
                let (group, flags) = self.outer.pop().ok_or(Error("unexpected )"))?;
                self.out.push(')');
                self.flags = flags;
                self.record(group);
            }
            '|' => {
                self.out.push('|');
                self.last = None;
            }
            '^' => self.atom(if self.flags.multi_line { "(?m:^)" } else { "^" }),
            '$' => self.atom(if self.flags.multi_line { "(?m:$)" } else { "$" }),
            '.' => self.atom(if self.flags.dot_is_all { "(?s:.)" } else { "." }),
            '[' => self.class()?,
            '\\' if self.eat("A") => self.atom("^"),
            '\\' if self.eat("z") => self.atom("$"),
            '\\' if self.eat("b") => self.atom(r"(?-u:\b)"),
            '\\' if self.eat("B") => self.atom(r"(?-u:\B)"),
            '\\' if self.eat("Q") => {
                let literal = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                literal.chars().for_each(|character| self.literal(character.into()));
            }
            '\\' => self.escape().map(|code| self.literal(code))?,
            character => self.literal(character.into()),
        }
        Ok(())
    }

    fn open(&mut self) -> Result<(), Error> {
        let before = self.flags;
        let captures = if self.eat("?P<") || self.eat("?<") {
            let is_word = |name: &&str| !name.is_empty() && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
            let name = self.until(">").filter(is_word).ok_or(Error("invalid named capture"))?;
            self.names.entry(name.to_owned()).or_default().push(self.groups + 1);
            true
        } else if self.eat("?") {
            self.set_flags()?;
            if self.eat(")") {
                return Ok(());
            }
            self.eat(":");
            false
        } else {
            true
        };
        let group = self.new_atom();
        self.outer.push((group, before));
        self.out += if captures { "(" } else { "(?:" };
        self.groups += usize::from(captures);
        self.last = None;
        Ok(())
    }

    fn set_flags(&mut self) -> Result<(), Error> {
        let mut on = true;
        while !self.rest.starts_with([':', ')']) {
            match self.next() {
                Some('i') => self.flags.fold_case = on,
                Some('m') => self.flags.multi_line = on,
                Some('s') => self.flags.dot_is_all = on,
                Some('U') => self.flags.lazy = on,
                Some('-') if on && !self.rest.starts_with([':', ')']) => on = false,
                _ => return Err(BAD_FLAGS),
            }
        }
        Ok(())
    }

    /// Reads a repetition operator's bounds. A `{` that starts no count is left, to be read as a literal.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(bounds);
            }
        }
        let count = |digits: &str| {
            let valid = digits == "0" || (digits.starts_with(|c| ('1'..='9').contains(&c)) && !digits.contains(','));
            valid.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) = inside.split_at(inside.find(|c: char| c != ',' && !c.is_ascii_digit())?);
        let bounds = match counts.split_once(',').unwrap_or((counts, counts)) {
            (least, "") => (count(least)?, None),
            (least, most) => (count(least)?, Some(count(most)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(bounds)
    }

    fn repeat(&mut self, least: u32, most: Option<u32>) -> Result<(), Error> {
        let atom = self.last.ok_or(Error("missing argument to repetition operator"))?;
        let copies = if most == Some(0) { 1 } else { atom.copies.saturating_mul(most.unwrap_or(least).max(1)) };
        if copies > MAX_REPEAT || most.is_some_and(|most| most < least) {
            return Err(Error("invalid repeat count"));
        }
        let more = most.unwrap_or(least).saturating_sub(1) as usize;
        self.size = self.size.saturating_add((self.size - atom.size_before).saturating_mul(more));
        if atom.repeated {
            self.out.insert_str(atom.start, "(?:");
            self.out.push(')');
        }
        let lazy = if self.eat("?") == self.flags.lazy { "" } else { "?" };
        self.out += &format!("{{{least},{}}}{lazy}", most.map(|most| most.to_string()).unwrap_or_default());
        self.record(Atom { copies, ..atom });
        self.last = Some(Atom { copies, repeated: true, ..atom });
        Ok(())
    }

    fn class(&mut self) -> Result<(), Error> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        let empty = class.len();
        while class.len() == empty || !self.eat("]") {
            if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
                if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                    return Err(BAD_RANGE);
                }
                class += &format!("[:{name}:]");
                self.rest = rest;
            } else if let Some(named) = self.named_class()? {
                class += &named;
            } else {
                let low = self.class_character()?;
                let high = if !self.rest.starts_with("-]") && self.eat("-") { self.class_character()? } else { low };
                if high < low {
                    return Err(BAD_RANGE);
                }
                class += &range(low, high);
            }
        }
        self.set(&(class + "]"));
        Ok(())
    }

    fn class_character(&mut self) -> Result<u32, Error> {
        match self.next().ok_or(UNCLOSED_CLASS)? {
            '\\' => self.escape(),
            character => Ok(character.into()),
        }
    }

    /// Reads `\d` and its like, or a Unicode class.
    fn named_class(&mut self) -> Result<Option<String>, Error> {
        let mut ahead = self.rest.chars();
        let (Some('\\'), Some(letter)) = (ahead.next(), ahead.next()) else { return Ok(None) };
        if !"dDsSwWpP".contains(letter) {
            return Ok(None);
        }
        self.rest = ahead.as_str();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name =
                    if self.eat("{") { self.until("}").map(String::from) } else { self.next().map(String::from) };
                let name = name.ok_or(BAD_RANGE)?;
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(&name)).ok_or(BAD_RANGE)?
            }
        };
        Ok(Some(format!("[{}{members}]", if negated { "^" } else { "" })))
    }

    /// Reads the code point after a backslash.
    fn escape(&mut self) -> Result<u32, Error> {
        let is_octal = |c: char| c.is_digit(8);
        match self.next().ok_or(Error("trailing backslash at end of expression"))? {
            // One digit alone would be a backreference.
            first @ '0'..='7' if first == '0' || self.rest.starts_with(is_octal) => {
                let (more, rest) = self.rest.split_at(self.rest.chars().take(2).take_while(|c| is_octal(*c)).count());
                self.rest = rest;
                u32::from_str_radix(&format!("{first}{more}"), 8).map_err(|_| BAD_ESCAPE)
            }
            'x' => {
                let digits = if self.eat("{") {
                    self.until("}").map(String::from)
                } else {
                    [self.next(), self.next()].into_iter().collect()
                };
                let code =
                    digits.filter(|digits| !digits.starts_with('+')).and_then(|d| u32::from_str_radix(&d, 16).ok());
                code.filter(|code| *code <= char::MAX.into()).ok_or(BAD_ESCAPE)
            }
            'a' => Ok(0x07),
            'f' => Ok(0x0c),
            'n' => Ok(0x0a),
            'r' => Ok(0x0d),
            't' => Ok(0x09),
            'v' => Ok(0x0b),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other.into()),
            _ => Err(BAD_ESCAPE),
        }
    }

    fn literal(&mut self, code: u32) {
        self.set(&format!("[{}]", range(code, code)));
    }

    fn set(&mut self, class: &str) {
        if self.flags.fold_case {
            self.atom(&format!("(?i:{class})"))
        } else {
            self.atom(class)
        }
        self.size = self.size.saturating_add(UNICODE_CLASS_SIZE * class.matches(r"\p{").count());
    }

    fn atom(&mut self, text: &str) {
        let atom = self.new_atom();
        self.record(atom);
        self.out += text;
    }

    fn new_atom(&mut self) -> Atom {
        let size_before = self.size;
        self.size = self.size.saturating_add(1);
        Atom { start: self.out.len(), copies: 1, repeated: false, size_before }
    }

    fn record(&mut self, atom: Atom) {
        if let Some((group, _)) = self.outer.last_mut() {
            group.copies = group.copies.max(atom.copies);
        }
        self.last = Some(atom);
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }
}

/// A range inside a class. Go lets a pattern name surrogates, which match nothing.
fn range(low: u32, high: u32) -> String {
    let low = char::from_u32(low).map_or(0xe000, u32::from);
    let high = char::from_u32(high).map_or(0xd7ff, u32::from);
    if low <= high { format!(r"\x{{{low:x}}}-\x{{{high:x}}}") } else { r"\P{Any}".to_owned() }
}

/// A general category or a script. The regex crate knows many other properties, which Go does not.
fn unicode_class(name: &str) -> Option<String> {
    if !name.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c)) {
        return None;
    }
    let exists = |class: &String| Regex::new(&format!("{class}{{0}}")).is_ok();
    // Nor does Go know the four-letter codes of scripts, such as `Latn`.
    let short_names = ["ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto"];
    let is_code = name.len() == 4 && !short_names.contains(&name.to_ascii_lowercase().as_str());
    ["gc"]
        .into_iter()
        .chain((!is_code).then_some("sc"))
        .map(|property| format!(r"\p{{{property}={name}}}"))
        .find(exists)
}
