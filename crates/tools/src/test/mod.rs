//! `test`: cases that render a composite and say what must come of it.
//!
//! ```text
//! *.test.yaml ─→ Case ─inputs→ render ─→ Output ─expect, golden→ Verdict ─→ report, junit
//! ```

mod case;
mod compare;
mod expect;
mod golden;
mod inputs;
mod junit;
mod repeats;
mod report;

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use flatplane_xpkg::build::holds_cases;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::{case::Case, compare::Secrets, expect::Miss};
pub use self::{
    junit::junit,
    report::{describe, summary},
};
use crate::{
    Error,
    files::{self, Source},
    render::{self, Notes},
};

/// How cases are run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How each is rendered, unless it says otherwise.
    pub render: render::Options,
    /// What a case's name must contain.
    pub filter: Option<String>,
    /// Whether golden files are written, in place of being compared.
    pub update: bool,
    /// How many run at once.
    pub jobs: usize,
}

/// What became of one case.
#[derive(Clone, Debug)]
pub struct Verdict {
    file: PathBuf,
    name: String,
    outcome: Outcome,
    /// What `render` would have said beside its output.
    notes: Vec<String>,
    time: Duration,
}

#[derive(Clone, Debug)]
enum Outcome {
    Passed,
    /// It passed, and this golden file was written.
    Updated(PathBuf),
    Failed(Vec<Miss>),
    /// The case itself is at fault, and was not run.
    Broken(Error),
}

impl Verdict {
    /// Whether all that the case expects was so.
    pub fn has_passed(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Updated(_))
    }
}

/// A case, or what stands in its place.
struct Entry {
    file: PathBuf,
    name: String,
    case: Result<Case, Error>,
}

/// Runs the cases at `paths`. `tell` gets each verdict after those before it, in the order of the files.
pub async fn run(
    paths: &[PathBuf],
    settings: Settings,
    mut tell: impl FnMut(&[Verdict], &Verdict),
) -> Result<Vec<Verdict>, Error> {
    let entries = find(paths, settings.filter.as_deref())?;
    let shared = Arc::new((Semaphore::new(settings.jobs.min(entries.len())), settings));
    let start = |Entry { file, name, case }| {
        let shared = shared.clone();
        let task = tokio::spawn(async move {
            let (turns, settings) = &*shared;
            let _turn = turns.acquire().await;
            let (began, notes) = (Instant::now(), Mutex::new(Vec::new()));
            let outcome = match case {
                Ok(case) => attempt(&case, settings, &|note| notes.lock().push(note)).await,
                Err(error) => Err(error),
            };
            (outcome.unwrap_or_else(Outcome::Broken), notes.into_inner(), began.elapsed())
        });
        (file, name, task)
    };
    let mut verdicts = Vec::new();
    for (file, name, task) in entries.into_iter().map(start).collect::<Vec<_>>() {
        let crashed =
            |error: tokio::task::JoinError| (Outcome::Broken(Error(error.to_string())), Vec::new(), Duration::ZERO);
        let (outcome, notes, time) = task.await.unwrap_or_else(crashed);
        let verdict = Verdict { file, name, outcome, notes, time };
        tell(&verdicts, &verdict);
        verdicts.push(verdict);
    }
    Ok(verdicts)
}

/// An `Err` is a fault of the case or of its files, which never counts as the error that it expects.
async fn attempt(case: &Case, settings: &Settings, notes: Notes<'_>) -> Result<Outcome, Error> {
    let inputs = inputs::gather(case)?;
    let mut secrets = Secrets::default();
    inputs.credentials.iter().for_each(|source| secrets.add_credentials(source.object()));
    let loaded = render::check(inputs, notes)?;
    let mut options = settings.render.clone();
    options.converge = case.spec.converge.unwrap_or(options.converge);
    options.function_annotations.splice(..0, case.spec.function_annotations.clone());

    let output = match render::run(loaded, &options, notes).await {
        Ok(output) => output,
        Err(error) => {
            return Ok(expect::failure(case, &error).map_or(Outcome::Passed, |miss| Outcome::Failed(vec![miss])));
        }
    };
    output.children.iter().for_each(|(_, child)| secrets.add(child));
    let mut misses = expect::output(case, &output, &secrets)?;
    let mut passed = Outcome::Passed;
    if let Some(file) = case.golden() {
        let text = output.print(&options);
        match golden::compare(case, &file, &text, &secrets)? {
            Some(_) if settings.update && misses.is_empty() => {
                golden::write(&file, &text)?;
                passed = Outcome::Updated(file);
            }
            miss => misses.extend(miss),
        }
    }
    Ok(if misses.is_empty() { passed } else { Outcome::Failed(misses) })
}

/// The cases that `filter` lets through. One whose name cannot be read is always among them.
fn find(paths: &[PathBuf], filter: Option<&str>) -> Result<Vec<Entry>, Error> {
    let mut found = Vec::new();
    for path in paths {
        let files = if path.is_dir() {
            files::find(path, holds_cases)?
        } else {
            files::bytes(path).map(|_| vec![path.clone()])?
        };
        if files.is_empty() {
            return Err(Error(format!(
                "there is no case under {}; write them in tests/NAME.test.yaml",
                path.display()
            )));
        }
        found.extend(files);
    }
    let mut seen = BTreeSet::new();
    found.retain(|file| seen.insert(real(file)));

    let (mut entries, mut goldens) = (Vec::new(), HashMap::new());
    for file in found {
        let unnamed = |error| Entry { file: file.clone(), name: "(no name)".to_owned(), case: Err(error) };
        let mut names = BTreeSet::new();
        for source in read(&file).map_err(|error| entries.push(unnamed(error))).unwrap_or_default() {
            let name = source.object().text(&["name"]).map(str::to_owned);
            let case = Case::read(&file, source).and_then(|case| {
                if !names.insert(case.spec.name.clone()) {
                    return Err(case.source.error("name", "an earlier case in this file has the same name"));
                }
                let place = || case.source.place("expect.golden");
                match case.golden().and_then(|golden| goldens.insert(real(&golden), place())) {
                    Some(other) => {
                        Err(case.source.error("expect.golden", format!("the case at {other} has this golden file")))
                    }
                    None => Ok(case),
                }
            });
            match (name, case) {
                (Some(name), _) if filter.is_some_and(|filter| !name.contains(filter)) => {}
                (None, Err(error)) => entries.push(unnamed(error)),
                (name, case) => entries.push(Entry { file: file.clone(), name: name.unwrap_or_default(), case }),
            }
        }
    }
    if entries.is_empty() {
        return Err(Error(format!("no case has {:?} in its name", filter.unwrap_or_default())));
    }
    Ok(entries)
}

fn read(file: &Path) -> Result<Vec<Source>, Error> {
    let bytes = files::bytes(file)?;
    let sources = files::parse(file.to_owned(), bytes.clone())?;
    repeats::refuse(file, &bytes)?;
    if sources.is_empty() { Err(Error(format!("{} holds no case", file.display()))) } else { Ok(sources) }
}

/// One spelling of a file's path. The file need not exist.
fn real(file: &Path) -> PathBuf {
    let folder = case::folder_of(file);
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned()).join(file.file_name().unwrap_or_default())
}
