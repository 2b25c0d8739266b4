//! From a source to a tree for each template that it defines.

mod control;
mod lexer;
mod literal;
mod pipeline;
mod scope;
pub(crate) mod tree;

use std::collections::{BTreeMap, HashMap};

use flatplane_object::gofmt;
use lexer::{Kind, Token, Tokens};
pub(crate) use literal::Number;
use scope::Scope;
use tree::{Node, Origin, Position};

use crate::{Error, Function, Limit, Options, Stage, Str, builtins, error::line_of, limits::MAX_NESTING};

/// The body of each template by its name, the outermost included.
pub(crate) type Definitions = BTreeMap<Str, Vec<Node>>;

type Parsed<T> = Result<T, Box<Error>>;

struct Parser<'s> {
    name: &'s str,
    source: &'s str,
    tokens: Tokens<'s>,
    next: usize,
    /// The furthest token that was looked at. Go reports a mistake on its line.
    furthest: usize,
    /// The start of the action being read.
    action: Option<usize>,
    functions: HashMap<&'static str, (&'static Function, Origin)>,
    scope: Scope<'s>,
    nesting: usize,
    definitions: Definitions,
}

pub(crate) fn parse(name: &str, source: &str, options: &Options<'_>) -> Parsed<Definitions> {
    let left = if options.left_delimiter.is_empty() { "{{" } else { options.left_delimiter };
    let right = if options.right_delimiter.is_empty() { "}}" } else { options.right_delimiter };
    let builtins = builtins::FUNCTIONS.iter().map(|function| (function, Origin::Builtin));
    let added = options.functions.iter().copied().flatten().map(|function| (function, Origin::Embedder));
    let mut parser = Parser {
        name,
        source,
        tokens: lexer::lex(source, left, right),
        next: 0,
        furthest: 0,
        action: None,
        functions: builtins.chain(added).map(|found| (found.0.name, found)).collect(),
        scope: Scope::default(),
        nesting: 0,
        definitions: Definitions::new(),
    };
    parser.file()?;
    Ok(parser.definitions)
}

/// Whether a body has nothing but white space.
pub(crate) fn is_blank(body: &[Node]) -> bool {
    body.iter().all(|node| matches!(node, Node::Text(_, text) if text.trim().is_empty()))
}

impl<'s> Parser<'s> {
    fn token(&self, index: usize) -> Token<'s> {
        self.tokens.list.get(index).copied().unwrap_or(self.tokens.last)
    }

    fn peek(&mut self) -> Token<'s> {
        self.furthest = self.furthest.max(self.next);
        self.token(self.next)
    }

    fn take(&mut self) -> Token<'s> {
        let token = self.peek();
        self.next += 1;
        token
    }

    fn peek_word(&mut self) -> Token<'s> {
        while self.peek().kind == Kind::Space {
            self.next += 1;
        }
        self.peek()
    }

    fn take_word(&mut self) -> Token<'s> {
        self.peek_word();
        self.take()
    }

    fn require(&mut self, kind: Kind, context: &str) -> Parsed<Token<'s>> {
        let token = self.take_word();
        if token.kind == kind { Ok(token) } else { Err(self.unexpected(token, context)) }
    }

    /// Reads something that lies one level deeper.
    fn nested<T>(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            let mut error = self.error(start, Limit::Nesting.to_string());
            error.limit = Some(Limit::Nesting);
            return Err(error);
        }
        self.nesting += 1;
        let result = crate::stack::ensure(|| read(self));
        self.nesting -= 1;
        result
    }

    fn error(&self, start: usize, message: impl Into<String>) -> Box<Error> {
        let position = Position { start, reported: self.token(self.furthest).start };
        Error::new(self.name, self.source, position, Stage::Parse, message.into())
    }

    fn unexpected(&self, token: Token<'_>, context: &str) -> Box<Error> {
        let shown = match token.kind {
            Kind::Error => return self.complaint(token),
            Kind::End => "EOF".into(),
            Kind::Keyword | Kind::Dot | Kind::Nil => format!("<{}>", token.text),
            _ if token.text.len() > 10 => gofmt::quote(token.text.chars().take(10).collect::<String>()) + "...",
            _ => gofmt::quote(token.text),
        };
        self.error(token.start, format!("unexpected {shown} in {context}"))
    }

    /// The lexer's error.
    fn complaint(&self, token: Token<'_>) -> Box<Error> {
        let mut message = self.tokens.complaint.clone();
        let unclosed = message.ends_with(" action");
        let line = self.action.map(|start| line_of(self.source, start));
        if let Some(line) = line.filter(|line| *line != line_of(self.source, token.start)) {
            message += &format!("{} started at {}:{line}", if unclosed { "" } else { " in action" }, self.name);
        }
        self.error(self.action.filter(|_| unclosed).unwrap_or(token.start), message)
    }
}
