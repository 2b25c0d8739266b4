//! Shows one report after another: in place on a terminal, and in turn anywhere else.

use std::{
    env,
    io::{ErrorKind, IsTerminal, Write, stdout},
    ops::ControlFlow,
};

use anyhow::Context;
use flatplane_tools::{
    terminal::{Terminal, Tone},
    trace::Format,
};

/// Moves to the top left corner, and erases from there on.
const CLEAR: &str = "\x1b[H\x1b[J";

pub(super) struct Screen {
    format: Format,
    redraws: bool,
    text: Option<String>,
    warnings: Vec<String>,
}

impl Screen {
    /// One that erases nothing.
    pub(super) fn plain(format: Format) -> Self {
        Self { format, redraws: false, text: None, warnings: Vec::new() }
    }

    /// One that redraws, if the standard output can.
    pub(super) fn live(format: Format) -> Self {
        Self { redraws: stdout().is_terminal() && env::var("TERM").as_deref() != Ok("dumb"), ..Self::plain(format) }
    }

    /// Prints what is new, with `warnings` on the standard error. Breaks once nobody reads any more.
    pub(super) fn show(&mut self, text: &str, warnings: &[String]) -> anyhow::Result<ControlFlow<()>> {
        if self.text.as_deref() != Some(text) || (self.redraws && self.warnings != warnings) {
            let lead = match self.format {
                _ if self.redraws => CLEAR,
                _ if self.text.is_none() => "",
                Format::Yaml => "---\n",
                _ => "\n",
            };
            match stdout().write_all([lead, text].concat().as_bytes()).and_then(|()| stdout().flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(ControlFlow::Break(())),
                written => written.context("cannot print")?,
            }
            self.text = Some(text.to_owned());
            if self.redraws {
                self.warnings.clear();
            }
        }
        for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
            eprintln!("warning: {}", Terminal::default().paint(Tone::Plain, warning));
        }
        self.warnings = warnings.to_vec();
        Ok(ControlFlow::Continue(()))
    }
}
