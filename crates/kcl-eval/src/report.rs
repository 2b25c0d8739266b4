//! KCL's errors, made fit for a condition or a terminal.

use std::{cmp::Reverse, fs, path::PathBuf};

const MAX_BYTES: usize = 8 * 1024;

/// `error` without colour or blank lines, with each folder replaced by its label, and cut to a readable length.
pub(crate) fn tidy(error: &str, labels: &[(PathBuf, String)]) -> String {
    // KCL resolves links in most paths that it prints, but not in all.
    let mut labels: Vec<_> = labels
        .iter()
        .flat_map(|(folder, label)| {
            fs::canonicalize(folder).into_iter().chain([folder.clone()]).map(move |f| (f, label))
        })
        .map(|(folder, label)| (folder.to_string_lossy().trim_end_matches('/').to_owned(), label))
        .filter(|(folder, _)| !folder.is_empty())
        .collect();
    labels.sort_by_key(|(folder, _)| Reverse(folder.len()));

    let (mut text, mut rest) = (String::new(), error);
    while let Some(next) = rest.chars().next() {
        if text.len() >= MAX_BYTES {
            text.push('…');
            break;
        }
        let labelled = labels.iter().find_map(|(folder, label)| {
            let after = rest.strip_prefix(folder.as_str())?;
            (!after.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '-' | '_'))).then_some((label, after))
        });
        rest = if let Some((label, after)) = labelled {
            text.push_str(label);
            after
        } else if let Some(colour) = rest.strip_prefix("\x1b[") {
            colour.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, after)| after)
        } else {
            text.push(next);
            rest.split_at(next.len_utf8()).1
        };
    }
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
