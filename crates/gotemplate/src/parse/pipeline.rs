//! Parsing pipelines, commands and operands.

use flatplane_object::gofmt;

use super::{
    Number, Parsed, Parser,
    lexer::{Kind, Token},
    literal,
    tree::{Command, Operand, Pipeline, Position, Term},
};

impl Parser<'_> {
    /// Reads a pipeline and the `end` that closes it.
    pub(super) fn pipeline(&mut self, context: &str, end: Kind) -> Parsed<Pipeline> {
        let start = self.peek_word().start;
        let mut pipeline = Pipeline { position: start.into(), variables: vec![], assigns: false, commands: vec![] };
        self.declarations(&mut pipeline, context)?;
        loop {
            match self.peek_word() {
                token if token.kind == end => break,
                token if starts_term(token) => pipeline.commands.push(self.command()?),
                token => return Err(self.unexpected(token, context)),
            }
        }
        self.take();
        if pipeline.commands.is_empty() {
            return Err(self.error(start, format!("missing value for {context}")));
        }
        match pipeline.commands.iter().zip(1..).skip(1).find(|(command, _)| is_fixed(&command.head.term)) {
            Some((command, stage)) => {
                Err(self.error(command.position.start, format!("non executable command in pipeline stage {stage}")))
            }
            None => Ok(pipeline),
        }
    }

    fn declarations(&mut self, pipeline: &mut Pipeline, context: &str) -> Parsed<()> {
        while self.peek_word().kind == Kind::Variable {
            let before = self.next;
            let name = self.take().text;
            let sign = self.take_word();
            let is_comma = sign.kind == Kind::Punctuation && sign.text == ",";
            if !is_comma && !matches!(sign.kind, Kind::Assign | Kind::Declare) {
                self.next = before;
                break;
            }
            pipeline.variables.push(self.scope.declare(name));
            if !is_comma {
                pipeline.assigns = sign.kind == Kind::Assign;
                break;
            }
            if context != "range" || pipeline.variables.len() > 1 {
                return Err(self.error(sign.start, format!("too many declarations in {context}")));
            }
            let next = self.peek_word();
            if !matches!(next.kind, Kind::Variable | Kind::Close | Kind::CloseParen) {
                return Err(self.error(next.start, "range can only initialize variables"));
            }
        }
        Ok(())
    }

    /// Reads a command, and the `|` after it if there is one.
    fn command(&mut self) -> Parsed<Command> {
        let mut command = Command { position: self.peek().start.into(), head: self.operand()?, args: Vec::new() };
        loop {
            let token = self.peek();
            match token.kind {
                Kind::Space if starts_term(self.peek_word()) => command.args.push(self.operand()?),
                Kind::Space => {}
                Kind::Close | Kind::CloseParen => return Ok(command),
                Kind::Pipe => {
                    self.take();
                    return Ok(command);
                }
                _ => return Err(self.unexpected(token, "operand")),
            }
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let base = self.term()?;
        let position = Position { start: base.position.start, reported: self.peek().start };
        let mut more = Vec::new();
        while self.peek().kind == Kind::Field {
            more.push(field(self.take()));
        }
        if more.is_empty() {
            return Ok(base);
        }
        if is_fixed(&base.term) {
            let message = format!("unexpected . after term {}", gofmt::quote(base.to_string()));
            return Err(self.error(position.reported, message));
        }
        let term = match base.term {
            Term::Fields(first) => Term::Fields([first, more].concat()),
            Term::Variable(variable, _) => Term::Variable(variable, more),
            _ => Term::Chain(Box::new(base), more),
        };
        Ok(Operand { position, term })
    }

    fn term(&mut self) -> Parsed<Operand> {
        let token = self.take();
        let Token { start, text, .. } = token;
        let number = |number| Term::Number(Box::new(number));
        let term = match token.kind {
            Kind::OpenParen => {
                let pipeline =
                    self.nested(start, |parser| parser.pipeline("parenthesized pipeline", Kind::CloseParen))?;
                let position = Position { start, ..pipeline.position };
                return Ok(Operand { position, term: Term::Parenthesized(Box::new(pipeline)) });
            }
            Kind::Identifier => match self.functions.get(text) {
                Some((function, origin)) => Ok(Term::Function(function, *origin)),
                None => Err(format!("function {} not defined", gofmt::quote(text))),
            },
            Kind::Variable => match self.scope.find(text) {
                Some(variable) => Ok(Term::Variable(variable, Vec::new())),
                None => Err(format!("undefined variable {}", gofmt::quote(text))),
            },
            Kind::Dot => Ok(Term::Dot),
            Kind::Nil => Ok(Term::Nil),
            Kind::Field => Ok(Term::Fields(vec![field(token)])),
            Kind::Bool => Ok(Term::Bool(text == "true")),
            Kind::Character => Number::character(text).map(number),
            Kind::Complex => Number::complex(text).map(number),
            Kind::Number => Number::parse(text).map(number),
            Kind::String => {
                literal::unquote(text).map(|value| Term::String { quoted: text.into(), value: value.into() })
            }
            _ => return Err(self.unexpected(token, "operand")),
        };
        term.map(|term| Operand { position: start.into(), term }).map_err(|message| self.error(start, message))
    }
}

fn starts_term(token: Token<'_>) -> bool {
    use Kind::*;
    matches!(
        token.kind,
        OpenParen | Identifier | Variable | Dot | Nil | Field | Bool | Character | Complex | Number | String
    )
}

/// Whether it can have neither arguments nor fields.
fn is_fixed(term: &Term) -> bool {
    matches!(term, Term::Dot | Term::Nil | Term::Bool(_) | Term::Number(_) | Term::String { .. })
}

fn field(token: Token<'_>) -> Box<str> {
    token.text.trim_start_matches('.').into()
}
