//! A download's progress on standard error: a bar on a terminal, plain lines elsewhere.

use std::{
    io::{self, Write},
    sync::LazyLock,
};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// There is one standard error, so downloads that run together share one display.
static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

const BAR: &str = "{msg:>11} {prefix:<25} [{bar:20}] {bytes}/{total_bytes}";

/// The progress of one package. Its bar goes when it is dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    label: String,
    size: u64,
}

impl Progress {
    pub(crate) fn start(label: String, size: u64) -> Self {
        let style = ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = DISPLAY.add(ProgressBar::new(size).with_finish(ProgressFinish::AndClear));
        bar.set_style(style.progress_chars("=> "));
        bar.set_prefix(label.clone());
        bar.set_message("Downloading");
        let progress = Self { bar, label, size };
        progress.plain("Downloading", &format!(" ({})", HumanBytes(size)));
        progress
    }

    pub(crate) fn received(&self, bytes: u64) {
        let quarter = |bytes: u64| (bytes * 4).checked_div(self.size).unwrap_or(0);
        if quarter(bytes) > quarter(self.bar.position()) && bytes < self.size {
            self.plain("Downloading", &format!(": {}%", quarter(bytes) * 25));
        }
        self.bar.set_position(bytes);
    }

    pub(crate) fn unpacking(&self) {
        self.bar.set_message("Unpacking");
        self.plain("Unpacking", "");
    }

    fn plain(&self, verb: &str, detail: &str) {
        if self.bar.is_hidden() {
            note(&format!("{verb} {}{detail}", self.label));
        }
    }
}

/// Prints a line above the bars. A closed standard error is no reason to fail.
pub(crate) fn note(line: &str) {
    let _ = DISPLAY.suspend(|| writeln!(io::stderr(), "{line}"));
}
