//! What is measured, and the table of it.

use std::collections::BTreeMap;

/// The figures of one trial. One that does not apply to its contender is absent.
pub type Figures = BTreeMap<Measure, f64>;

/// A row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each one's title says what it is")]
pub enum Measure {
    TimeToReady,
    WritesToReady,
    DryRunsToReady,
    CpuToReady,
    MedianReaction,
    SlowReaction,
    TimeToRollOut,
    DryRunsToRollOut,
    MedianReactionUnderLoad,
    SlowReactionUnderLoad,
    WritesAtRest,
    CpuAtRest,
    PeakMemory,
    PeakMemoryWithFunctions,
    TimeToRestart,
    WritesAfterRestart,
    ReadsAfterRestart,
    MemoryForBystanders,
}

impl Measure {
    /// Its title, and how many decimals it is shown with.
    fn form(self) -> (&'static str, usize) {
        match self {
            Self::TimeToReady => ("Time until all are Ready (s)", 1),
            Self::WritesToReady => ("Writes for that, a composite", 1),
            Self::DryRunsToReady => ("Dry runs for that, a composite", 1),
            Self::CpuToReady => ("CPU for that, with functions (s)", 1),
            Self::MedianReaction => ("A child's status to its composite's, p50 (ms)", 1),
            Self::SlowReaction => ("The same, p99 (ms)", 1),
            Self::TimeToRollOut => ("Time to roll out a Composition's edit (s)", 1),
            Self::DryRunsToRollOut => ("Dry runs for that, a composite", 1),
            Self::MedianReactionUnderLoad => ("A child's status to its composite's meanwhile, p50 (ms)", 0),
            Self::SlowReactionUnderLoad => ("The same, p99 (ms)", 0),
            Self::WritesAtRest => ("Writes at rest", 0),
            Self::CpuAtRest => ("CPU at rest, with functions (% of a core)", 2),
            Self::PeakMemory => ("Peak memory of the engine (MiB)", 0),
            Self::PeakMemoryWithFunctions => ("The same with functions and KCL's workers (MiB)", 0),
            Self::TimeToRestart => ("Restart until all are checked (s)", 1),
            Self::WritesAfterRestart => ("Writes after a restart, with dry runs", 0),
            Self::ReadsAfterRestart => ("Single reads after a restart", 0),
            Self::MemoryForBystanders => ("More peak memory beside unrelated objects (MiB)", 1),
        }
    }
}

/// The value below which `percent` of `values` lie, by the nearest rank.
pub(crate) fn percentile(values: &[f64], percent: usize) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied()
}

/// A Markdown table with a column for each title. A cell has the median of the trials, and their range if they differ.
pub fn table(columns: &[(String, Vec<Figures>)]) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut measures: Vec<Measure> = columns.iter().flat_map(|(_, all)| all).flat_map(Figures::keys).copied().collect();
    measures.sort();
    measures.dedup();
    let mut text = row([String::new()].into_iter().chain(columns.iter().map(|(title, _)| title.clone())).collect());
    text += &format!("|{}\n", "---|".repeat(columns.len() + 1));
    for measure in measures {
        let (title, decimals) = measure.form();
        let cell = |(_, trials): &(String, Vec<Figures>)| {
            let values: Vec<f64> = trials.iter().filter_map(|figures| figures.get(&measure)).copied().collect();
            let shown = |percent| percentile(&values, percent).map(|it| format!("{it:.decimals$}")).unwrap_or_default();
            let [least, median, most] = [0, 50, 100].map(shown);
            if least == most { median } else { format!("{median} ({least}–{most})") }
        };
        text += &row([title.to_owned()].into_iter().chain(columns.iter().map(cell)).collect());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_the_median_and_the_range() {
        let trials = |values: &[f64]| values.iter().map(|it| Figures::from([(Measure::WritesAtRest, *it)])).collect();
        let columns = [("a", &[9.0, 1.0, 2.0][..]), ("b", &[0.0, 0.0]), ("c", &[])];
        let text = table(&columns.map(|(title, values)| (title.to_owned(), trials(values))));
        assert_eq!(text, "|  | a | b | c |\n|---|---|---|---|\n| Writes at rest | 2 (1–9) | 0 |  |\n");
    }

    #[test]
    fn a_percentile_is_one_of_the_values() {
        let values: Vec<f64> = (1..=1000).rev().map(f64::from).collect();
        assert_eq!([50, 99].map(|percent| percentile(&values, percent)), [Some(500.0), Some(990.0)]);
    }
}
