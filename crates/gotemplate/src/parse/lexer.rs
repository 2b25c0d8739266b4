//! Splitting a source into tokens.

use std::sync::LazyLock;

use flatplane_object::gofmt::{self, Arg};
use regex::Regex;

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Open,
    Close,
    Space,
    OpenParen,
    CloseParen,
    Pipe,
    Assign,
    Declare,
    /// Any other ASCII character. Only the comma has a use.
    Punctuation,
    Bool,
    Character,
    Number,
    Complex,
    String,
    Field,
    Variable,
    Identifier,
    Dot,
    Nil,
    Keyword,
    End,
    /// The lexer gave up here.
    Error,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'s> {
    pub(super) kind: Kind,
    pub(super) start: usize,
    pub(super) text: &'s str,
}

/// A source's tokens. A mistake is reported only if the parser gets as far, since it may find an earlier one.
pub(super) struct Tokens<'s> {
    pub(super) list: Vec<Token<'s>>,
    /// What follows the list for ever: `End` or `Error`.
    pub(super) last: Token<'s>,
    /// What the `Error` is.
    pub(super) complaint: String,
}

struct Lexer<'s, 'd> {
    source: &'s str,
    left: &'d str,
    right: &'d str,
    /// Where the token being read began.
    start: usize,
    rest: &'s str,
    list: Vec<Token<'s>>,
}

/// Neither delimiter may be empty.
pub(super) fn lex<'s>(source: &'s str, left: &str, right: &str) -> Tokens<'s> {
    let mut lexer = Lexer { source, left, right, start: 0, rest: source, list: Vec::new() };
    let (kind, complaint) =
        lexer.run().map_or_else(|complaint| (Kind::Error, complaint), |()| (Kind::End, String::new()));
    Tokens { last: Token { kind, start: lexer.start, text: "" }, list: lexer.list, complaint }
}

impl<'s> Lexer<'s, '_> {
    fn run(&mut self) -> Result<(), String> {
        while let Some((text, after)) = self.rest.split_once(self.left) {
            let trimmed = after.strip_prefix('-').and_then(|after| after.strip_prefix(SPACES));
            self.text(if trimmed.is_some() { text.trim_end_matches(SPACES) } else { text });
            self.start += text.len();
            self.rest = after;
            if trimmed.unwrap_or(after).starts_with("/*") {
                self.skip_to(trimmed.unwrap_or(after));
                self.comment()?;
            } else {
                self.emit(Kind::Open);
                self.skip_to(trimmed.unwrap_or(after));
                self.action()?;
            }
        }
        self.text(self.rest);
        self.skip_to("");
        Ok(())
    }

    fn text(&mut self, text: &'s str) {
        if !text.is_empty() {
            self.list.push(Token { kind: Kind::Text, start: self.start, text });
        }
    }

    fn comment(&mut self) -> Result<(), String> {
        (_, self.rest) = self.rest.get(2..).and_then(|inside| inside.split_once("*/")).ok_or("unclosed comment")?;
        let (_, after) = self.closing().ok_or("comment ends before closing delimiter")?;
        self.skip_to(after);
        Ok(())
    }

    /// If the action ends here: the source from the delimiter on, and from the next text on.
    fn closing(&self) -> Option<(&'s str, &'s str)> {
        let marked = self.rest.strip_prefix(SPACES).and_then(|rest| rest.strip_prefix('-'));
        let trimming = marked.and_then(|from| Some((from, from.strip_prefix(self.right)?.trim_start_matches(SPACES))));
        trimming.or_else(|| Some((self.rest, self.rest.strip_prefix(self.right)?)))
    }

    fn action(&mut self) -> Result<(), String> {
        let mut parens = 0_usize;
        loop {
            if let Some((from, after)) = self.closing() {
                if parens > 0 {
                    return Err("unclosed left paren".into());
                }
                self.skip_to(from);
                self.rest = from.strip_prefix(self.right).unwrap_or(from);
                self.emit(Kind::Close);
                self.skip_to(after);
                return Ok(());
            }
            let kind = self.token()?;
            match kind {
                Kind::OpenParen => parens += 1,
                Kind::CloseParen => parens = parens.checked_sub(1).ok_or("unexpected right paren")?,
                _ => {}
            }
            self.emit(kind);
        }
    }

    fn token(&mut self) -> Result<Kind, String> {
        let from = self.rest;
        Ok(match self.next().ok_or("unclosed action")? {
            ' ' | '\t' | '\r' | '\n' => self.spaces(from),
            '=' => Kind::Assign,
            ':' if self.eat("=") => Kind::Declare,
            ':' => return Err("expected :=".into()),
            '|' => Kind::Pipe,
            '(' => Kind::OpenParen,
            ')' => Kind::CloseParen,
            '"' => self.quoted('"').map(|()| Kind::String).ok_or("unterminated quoted string")?,
            '\'' => self.quoted('\'').map(|()| Kind::Character).ok_or("unterminated character constant")?,
            '`' => {
                (_, self.rest) = self.rest.split_once('`').ok_or("unterminated raw quoted string")?;
                Kind::String
            }
            '$' => self.name().map(|_| Kind::Variable)?,
            '.' if self.rest.starts_with(|next: char| !next.is_ascii_digit()) => {
                if self.name()? {
                    Kind::Field
                } else {
                    Kind::Dot
                }
            }
            '.' | '+' | '-' | '0'..='9' => {
                self.rest = from;
                self.number().ok_or_else(|| format!("bad number syntax: {}", gofmt::quote(self.current())))?
            }
            first if is_word(first) => {
                self.word()?;
                match self.current() {
                    "true" | "false" => Kind::Bool,
                    "nil" => Kind::Nil,
                    "block" | "break" | "continue" | "define" | "else" | "end" | "if" | "range" | "template"
                    | "with" => Kind::Keyword,
                    _ => Kind::Identifier,
                }
            }
            '!'..='~' => Kind::Punctuation,
            other => return Err(format!("unrecognized character in action: {}", code_point(other))),
        })
    }

    /// Reads a run of spaces, but leaves one that belongs to a trim marker.
    fn spaces(&mut self, from: &'s str) -> Kind {
        self.rest = from.trim_start_matches(SPACES);
        if self.rest.strip_prefix('-').is_some_and(|rest| rest.starts_with(self.right)) {
            self.rest = self.source.get(self.position() - 1..).unwrap_or_default();
        }
        Kind::Space
    }

    fn quoted(&mut self, mark: char) -> Option<()> {
        loop {
            match self.next().filter(|next| *next != '\n')? {
                '\\' => _ = self.next().filter(|next| *next != '\n')?,
                next if next == mark => return Some(()),
                _ => {}
            }
        }
    }

    /// Reads what follows a `$` or a `.`, and says whether there was anything.
    fn name(&mut self) -> Result<bool, String> {
        if self.stray().is_none() { Ok(false) } else { self.word().map(|()| true) }
    }

    fn word(&mut self) -> Result<(), String> {
        self.rest = self.rest.trim_start_matches(is_word);
        self.stray().map_or(Ok(()), |stray| Err(format!("bad character {}", code_point(stray))))
    }

    /// The next character, if it cannot follow a word.
    fn stray(&self) -> Option<char> {
        self.rest.chars().next().filter(|next| !" \t\r\n.,|:()".contains(*next) && !self.rest.starts_with(self.right))
    }

    fn number(&mut self) -> Option<Kind> {
        self.real()?;
        if !self.rest.starts_with(['+', '-']) {
            return Some(Kind::Number);
        }
        self.real()?;
        self.current().ends_with('i').then_some(Kind::Complex)
    }

    /// Reads what looks like a number. The parser decides whether it is one.
    fn real(&mut self) -> Option<()> {
        self.eat("+-");
        let zero = self.eat("0");
        let (radix, exponent) = match () {
            () if zero && self.eat("xX") => (16, "pP"),
            () if zero && self.eat("oO") => (8, ""),
            () if zero && self.eat("bB") => (2, ""),
            () => (10, "eE"),
        };
        self.digits(radix);
        if self.eat(".") {
            self.digits(radix);
        }
        if self.eat(exponent) {
            self.eat("+-");
            self.digits(10);
        }
        self.eat("i");
        if self.rest.starts_with(is_word) { self.next().and(None) } else { Some(()) }
    }

    fn digits(&mut self, radix: u32) {
        self.rest = self.rest.trim_start_matches(|next: char| next == '_' || next.is_digit(radix));
    }

    fn eat(&mut self, any_of: &str) -> bool {
        self.rest.starts_with(|next| any_of.contains(next)) && self.next().is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn position(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn current(&self) -> &'s str {
        self.source.get(self.start..self.position()).unwrap_or_default()
    }

    fn emit(&mut self, kind: Kind) {
        self.list.push(Token { kind, start: self.start, text: self.current() });
        self.start = self.position();
    }

    fn skip_to(&mut self, rest: &'s str) {
        self.rest = rest;
        self.start = self.position();
    }
}

fn is_word(character: char) -> bool {
    // Rust's `is_alphanumeric` also takes marks, fractions and Roman numerals.
    static LETTER_OR_DIGIT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\p{L}\p{Nd}]").ok());
    if character.is_ascii() {
        return character == '_' || character.is_ascii_alphanumeric();
    }
    LETTER_OR_DIGIT.as_ref().is_some_and(|class| class.is_match(character.encode_utf8(&mut [0; 4])))
}

fn code_point(character: char) -> String {
    let printed = gofmt::sprintf("%#U", &[Arg::Int(u32::from(character).into())]).unwrap_or_default();
    gofmt::to_utf8(&printed).into_owned()
}
