//! Colour and width, for what is printed to a person.

use std::{
    env, fmt,
    io::{IsTerminal, stdout},
};

use anstyle::{AnsiColor, Style};

/// Where text goes. The default is a file: no colour, and no limit to a line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terminal {
    /// Whether it gets colour.
    pub colour: bool,
    /// Its columns.
    pub width: Option<usize>,
}

/// What a piece of text means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Nothing in particular.
    Plain,
    /// A heading.
    Strong,
    /// A detail.
    Faint,
    /// Ready, passed or added.
    Good,
    /// Waiting or changed.
    Notice,
    /// Failed or deleted.
    Bad,
}

impl Terminal {
    /// The standard output. `NO_COLOR` and `TERM=dumb` turn colour off.
    pub fn stdout() -> Self {
        let is_plain =
            env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty()) || env::var("TERM").as_deref() == Ok("dumb");
        let width = terminal_size::terminal_size_of(stdout()).map(|(width, _)| width.0.into());
        Self { colour: stdout().is_terminal() && !is_plain, width }
    }

    /// `text` in `tone`. It may be anybody's, so a control character in it is not passed on.
    pub fn paint(self, tone: Tone, text: impl fmt::Display) -> String {
        let style = match tone {
            _ if !self.colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Notice => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        format!("{style}{}{style:#}", text.to_string().replace(char::is_control, " "))
    }

    /// `text` in `tone` as lines that fit, each with its line break. The first starts with `indent` spaces and the
    /// others with two more.
    pub fn wrap(self, indent: usize, tone: Tone, text: impl fmt::Display) -> String {
        let text = text.to_string();
        let (mut rest, mut margin, mut lines) = (text.as_str(), indent, String::new());
        loop {
            let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(margin).max(16));
            let end = rest.char_indices().nth(room).map(|(end, _)| {
                let space = rest.get(..end).and_then(|fits| fits.rfind(' '));
                space.filter(|space| *space > end / 3).unwrap_or(end)
            });
            let (line, more) = rest.split_at(end.unwrap_or(rest.len()));
            lines += &format!("{:margin$}{}\n", "", self.paint(tone, line));
            (rest, margin) = (more.trim_start_matches(' '), indent + 2);
            if rest.is_empty() {
                return lines;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_only_a_terminal_gets_escapes() {
        let narrow = Terminal { colour: false, width: Some(22) };
        let text = "ein größeres Wort and-then-one-that-is-longer-than-a-line";
        assert_eq!(
            narrow.wrap(2, Tone::Bad, text),
            "  ein größeres Wort\n    and-then-one-that-\n    is-longer-than-a-l\n    ine\n"
        );
        assert_eq!(Terminal::default().wrap(0, Tone::Bad, "a\x1b[2Jb"), "a [2Jb\n");
        assert_eq!(Terminal { colour: true, width: None }.paint(Tone::Bad, "a"), "\x1b[31ma\x1b[0m");
    }
}
