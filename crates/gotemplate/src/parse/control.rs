//! Parsing text, actions and the structures that end with `end`.

use std::mem;

use flatplane_object::gofmt;

use super::{
    Parsed, Parser, is_blank,
    lexer::{Kind, Token},
    literal,
    tree::{Branch, Invocation, Node},
};
use crate::Str;

enum Item<'s> {
    Node(Node),
    /// The keyword `else` or `end`, which stops a body.
    Stop(Token<'s>),
}

impl<'s> Parser<'s> {
    pub(super) fn file(&mut self) -> Parsed<()> {
        let mut body = Vec::new();
        while self.peek().kind != Kind::End {
            let before = self.next;
            if self.take().kind == Kind::Open && is_keyword(self.take_word(), "define") {
                let name = self.template_name("define clause")?;
                self.require(Kind::Close, "define clause")?;
                self.definition(self.token(before).start, name, "define clause")?;
                continue;
            }
            self.next = before;
            match self.item()? {
                Item::Node(node) => body.push(node),
                Item::Stop(stop) => return Err(self.error(stop.start, format!("unexpected {{{{{}}}}}", stop.text))),
            }
        }
        self.define(0, self.name.into(), body)
    }

    /// Reads the body of a `define` or a `block`, which sees no variable or loop around it.
    fn definition(&mut self, start: usize, name: Str, context: &str) -> Parsed<()> {
        let outer = mem::take(&mut self.scope);
        self.action = None;
        let (body, stop) = self.body(start)?;
        self.scope = outer;
        if stop.text != "end" {
            return Err(self.error(stop.start, format!("unexpected {{{{else}}}} in {context}")));
        }
        self.define(start, name, body)
    }

    /// A blank definition gives way to any other.
    fn define(&mut self, start: usize, name: Str, body: Vec<Node>) -> Parsed<()> {
        if self.definitions.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.definitions.insert(name, body);
        } else if !is_blank(&body) {
            return Err(self.error(start, format!("template: multiple definition of template {}", gofmt::quote(name))));
        }
        Ok(())
    }

    /// Reads up to the `else` or `end` of the structure that began at `start`.
    fn body(&mut self, start: usize) -> Parsed<(Vec<Node>, Token<'s>)> {
        self.nested(start, |parser| {
            let mut body = Vec::new();
            while parser.peek_word().kind != Kind::End {
                match parser.item()? {
                    Item::Node(node) => body.push(node),
                    Item::Stop(stop) => return Ok((body, stop)),
                }
            }
            Err(parser.error(start, "unexpected EOF"))
        })
    }

    fn item(&mut self) -> Parsed<Item<'s>> {
        let token = self.take_word();
        match token.kind {
            Kind::Text => Ok(Item::Node(Node::Text(token.start.into(), token.text.into()))),
            Kind::Open => {
                self.action = Some(token.start);
                let item = self.action(token.start);
                self.action = None;
                item
            }
            _ => Err(self.unexpected(token, "input")),
        }
    }

    fn action(&mut self, start: usize) -> Parsed<Item<'s>> {
        let word = self.peek_word();
        if word.kind != Kind::Keyword || word.text == "define" {
            return Ok(Item::Node(Node::Action(self.pipeline("command", Kind::Close)?)));
        }
        self.take();
        Ok(Item::Node(match word.text {
            "else" | "end" => {
                let next = self.peek_word();
                if word.text == "end" || !(is_keyword(next, "if") || is_keyword(next, "with")) {
                    self.require(Kind::Close, word.text)?;
                }
                return Ok(Item::Stop(word));
            }
            "break" => self.jump(word).map(|()| Node::Break)?,
            "continue" => self.jump(word).map(|()| Node::Continue)?,
            "range" => self.range(start)?,
            "template" => self.template()?,
            "block" => self.block(start)?,
            keyword => self.choice(start, keyword)?,
        }))
    }

    fn jump(&mut self, keyword: Token<'_>) -> Parsed<()> {
        let action = format!("{{{{{}}}}}", keyword.text);
        self.require(Kind::Close, &action)?;
        if self.scope.loops == 0 {
            return Err(self.error(keyword.start, action + " outside {{range}}"));
        }
        Ok(())
    }

    fn choice(&mut self, start: usize, keyword: &str) -> Parsed<Node> {
        let mark = self.scope.mark();
        let mut branches = Vec::new();
        let otherwise = loop {
            let pipeline = self.pipeline(keyword, Kind::Close)?;
            let (body, stop) = self.body(start)?;
            branches.push(Branch { pipeline, body });
            if stop.text == "end" || !is_keyword(self.peek(), keyword) {
                break self.otherwise(start, stop)?;
            }
            self.take();
        };
        self.scope.release(mark);
        Ok(Node::Choice { sets_dot: keyword == "with", branches, otherwise })
    }

    fn range(&mut self, start: usize) -> Parsed<Node> {
        let mark = self.scope.mark();
        let pipeline = self.pipeline("range", Kind::Close)?;
        self.scope.loops += 1;
        let (body, stop) = self.body(start)?;
        self.scope.loops -= 1;
        let otherwise = self.otherwise(start, stop)?;
        self.scope.release(mark);
        Ok(Node::Range { branch: Branch { pipeline, body }, otherwise })
    }

    /// Reads the last body of a structure, if `stop` is an `else`.
    fn otherwise(&mut self, start: usize, stop: Token<'_>) -> Parsed<Vec<Node>> {
        if stop.text == "end" {
            return Ok(Vec::new());
        }
        let (body, stop) = self.body(start)?;
        if stop.text == "end" { Ok(body) } else { Err(self.error(stop.start, "expected end; found {{else}}")) }
    }

    fn template(&mut self) -> Parsed<Node> {
        let position = self.peek_word().start.into();
        let name = self.template_name("template clause")?;
        let pipeline = if self.peek_word().kind == Kind::Close {
            self.take();
            None
        } else {
            Some(self.pipeline("template clause", Kind::Close)?)
        };
        Ok(Node::Invoke(Invocation { position, name, pipeline }))
    }

    fn block(&mut self, start: usize) -> Parsed<Node> {
        let position = self.peek_word().start.into();
        let name = self.template_name("block clause")?;
        let pipeline = Some(self.pipeline("block clause", Kind::Close)?);
        self.definition(start, name.clone(), "block clause")?;
        Ok(Node::Invoke(Invocation { position, name, pipeline }))
    }

    fn template_name(&mut self, context: &str) -> Parsed<Str> {
        let token = self.require(Kind::String, context)?;
        literal::unquote(token.text).map(Str::from).map_err(|message| self.error(token.start, message))
    }
}

fn is_keyword(token: Token<'_>, keyword: &str) -> bool {
    token.kind == Kind::Keyword && token.text == keyword
}
