//! The trees as a table that fits the terminal.
//!
//! A status that has too little room beside its row goes below it. If even the other columns do not fit, they go there
//! too. A name is never cut, so that it can be copied.

use flatplane_api::package::PackageKind;
use flatplane_object::condition::Status;
use flatplane_xpkg::names::source_and_version;

use super::{Node, Trace, state::Remark};
use crate::terminal::{Terminal, Tone};

const GAP: usize = 3;
/// How much of a message's end is always kept. The cause of an error is at its end.
const KEPT: usize = 64;
/// A status is not wrapped into a column that is narrower.
const NARROWEST: usize = 32;
const NOTHING: &str = "-";

type Cell = (String, Tone);

struct Row {
    /// The lines of the tree before the name.
    branch: String,
    /// The same, for the row's further lines.
    trunk: String,
    name: String,
    cells: Vec<Cell>,
    status: Remark,
    tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Beside,
    StatusBelow,
    AllBelow,
}

/// The columns between the name and the status.
pub(super) fn headings(node: &Node, wide: bool) -> Vec<&'static str> {
    let all: &[&str] = match PackageKind::of(&node.id.kind) {
        Some(_) => &["Package", "Version", "Installed", "Healthy", "State"],
        None => &["Resource", "Synced", "Ready"],
    };
    all.iter().skip(usize::from(!wide)).copied().collect()
}

/// What `node` has under `heading`.
pub(super) fn cell(node: &Node, heading: &str) -> Option<Cell> {
    let spec = |field| node.found.object()?.text(&["spec", field]);
    let image = || spec("package").or_else(|| spec("image")).map(source_and_version);
    let text = match heading {
        "Resource" => node.key()?,
        "Package" => image()?.0,
        "Version" => image()?.1,
        "State" => spec("desiredState")?,
        condition => {
            return Some(match node.truth(condition)? {
                Status::True => ("True".to_owned(), Tone::Good),
                Status::False => ("False".to_owned(), Tone::Bad),
                Status::Unknown => ("Unknown".to_owned(), Tone::Notice),
            });
        }
    };
    Some((text.to_owned(), Tone::Plain))
}

pub(super) fn table(trace: &Trace, wide: bool, terminal: Terminal) -> String {
    let Some(first) = trace.roots.first() else { return String::new() };
    let (headings, mut rows) = (headings(first, wide), Vec::new());
    trace.roots.iter().for_each(|root| add_rows(root, ["", ""], &headings, wide, &mut rows));

    let names = rows.iter().map(|row| length(&row.branch) + length(&row.name)).max().unwrap_or_default();
    let mut widths: Vec<usize> = headings.iter().map(|heading| heading.len()).collect();
    for row in &rows {
        widths.iter_mut().zip(&row.cells).for_each(|(width, (text, _))| *width = length(text).max(*width));
    }
    let fixed = names + widths.iter().map(|width| GAP + width).sum::<usize>();
    let longest = rows.iter().map(|row| length(&row.status.to_string())).max().unwrap_or_default();
    let layout = match terminal.width {
        Some(width) if width < fixed => Layout::AllBelow,
        Some(width) if width < fixed + GAP + longest.clamp("STATUS".len(), NARROWEST) => Layout::StatusBelow,
        _ => Layout::Beside,
    };
    let table = Table { terminal, wide, layout, headings, names, widths, fixed };
    table.header() + &rows.iter().map(|row| table.row(row)).collect::<String>()
}

fn add_rows(node: &Node, [branch, stem]: [&str; 2], headings: &[&str], wide: bool, rows: &mut Vec<Row>) {
    let state = node.state();
    let mut cells: Vec<Cell> =
        headings.iter().map(|it| cell(node, it).unwrap_or_else(|| (NOTHING.to_owned(), Tone::Faint))).collect();
    for (text, _) in cells.iter_mut().filter(|(text, _)| !wide && text.starts_with("sha256:")) {
        *text = text.chars().take("sha256:".len() + 12).collect();
    }
    rows.push(Row {
        branch: branch.to_owned(),
        trunk: format!("{stem}{}", if node.children.is_empty() { "   " } else { "│  " }),
        name: node.title() + if node.is_repeat { " (see above)" } else { "" },
        cells,
        status: state.remark,
        tone: state.tone,
    });
    for (position, child) in node.children.iter().enumerate() {
        let [fork, rest] = if position + 1 == node.children.len() { ["└─ ", "   "] } else { ["├─ ", "│  "] };
        add_rows(child, [&format!("{stem}{fork}"), &format!("{stem}{rest}")], headings, wide, rows);
    }
}

struct Table {
    terminal: Terminal,
    wide: bool,
    layout: Layout,
    headings: Vec<&'static str>,
    /// The width of the first column.
    names: usize,
    widths: Vec<usize>,
    /// The width of all columns but the status.
    fixed: usize,
}

impl Table {
    fn header(&self) -> String {
        if self.layout == Layout::AllBelow {
            return String::new();
        }
        let mut line = format!("{:1$}", "NAME", self.names);
        for (heading, width) in self.headings.iter().zip(&self.widths) {
            line += &format!("{:GAP$}{:width$}", "", heading.to_uppercase());
        }
        if self.layout == Layout::Beside {
            line += &format!("{:GAP$}STATUS", "");
        }
        self.terminal.paint(Tone::Strong, line.trim_end()) + "\n"
    }

    fn row(&self, row: &Row) -> String {
        let paint = |tone, text: &str| self.terminal.paint(tone, text);
        let mut text = format!("{}{}", row.branch, paint(Tone::Plain, &row.name));
        let indent = if self.layout == Layout::Beside { self.fixed + GAP } else { length(&row.trunk) };
        let room = self.terminal.width.map(|width| width.saturating_sub(indent).max(16));
        let below = |line: String| format!("\n{:indent$}{line}", row.trunk);

        let mut padding = self.names - length(&row.branch) - length(&row.name);
        if self.layout == Layout::AllBelow {
            let cells = self.headings.iter().zip(&row.cells).filter(|(_, (text, _))| text != NOTHING);
            let cells: Vec<String> = cells.map(|(heading, (text, _))| format!("{heading}={text}")).collect();
            text.extend(lines(&cells.join(" "), room).iter().map(|line| below(paint(Tone::Faint, line))));
        } else {
            for ((cell, tone), width) in row.cells.iter().zip(&self.widths) {
                text += &format!("{:1$}{2}", "", padding + GAP, paint(*tone, cell));
                padding = width - length(cell);
            }
        }
        for (position, line) in lines(&self.status(&row.status, room), room).iter().enumerate() {
            let line = paint(row.tone, line);
            let is_beside = position == 0 && self.layout == Layout::Beside;
            text += &if is_beside { format!("{:1$}{line}", "", padding + GAP) } else { below(line) };
        }
        text + "\n"
    }

    /// Unless the table is wide, only the end of a message that is longer than its line.
    fn status(&self, status: &Remark, room: Option<usize>) -> String {
        let kept = room.unwrap_or_default().saturating_sub(length(&status.reason) + ": ...".len()).max(KEPT);
        let excess = length(&status.message).saturating_sub(kept);
        if self.wide || excess <= "...".len() {
            return status.to_string();
        }
        let end: String = status.message.chars().skip(excess).collect();
        Remark::new(&status.reason, &format!("...{end}")).to_string()
    }
}

/// `text` in lines of up to `room` characters, broken between words where there are any.
fn lines(text: &str, room: Option<usize>) -> Vec<String> {
    let (room, mut lines) = (room.unwrap_or(usize::MAX), Vec::<String>::new());
    for word in text.split_whitespace() {
        let characters: Vec<char> = word.chars().collect();
        for piece in characters.chunks(room) {
            match lines.last_mut().filter(|line| room == usize::MAX || length(line) + 1 + piece.len() <= room) {
                Some(line) => line.extend([' '].iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}

fn length(text: &str) -> usize {
    text.chars().count()
}
