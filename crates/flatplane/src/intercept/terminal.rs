//! Prints what happens during an intercept, and records its calls.

use std::{
    io::{Write, stdout},
    path::PathBuf,
};

use flatplane_function::{Ready, Request, Response, Severity};
use flatplane_intercept::{Call, client::News};
use flatplane_tools::record;

pub(super) struct Terminal {
    record: Option<PathBuf>,
}

impl Terminal {
    pub(super) fn new(record: Option<PathBuf>) -> Self {
        Self { record }
    }

    pub(super) fn show(&self, news: News<'_>) {
        match news {
            News::Called(call, request) => self.called(call, request),
            News::Answered(call, answer, took) => {
                let outcome = answer.map_or_else(|why| format!("failed: {why}"), describe);
                call_line(call, &format!("{outcome}, in {:.2}s", took.as_secs_f64()));
            }
            News::Waiting(call, why) => line(&call.composite, &format!("waiting: {why}")),
            News::Withdrawn(composite) => line(composite, "the engine no longer waits for this call"),
            News::Notice { composite, text } => text.lines().for_each(|text| line(composite, text)),
            News::Restarted => eprintln!("Your function has started again, so its composites are reconciled."),
            News::Trouble(text) => eprintln!("warning: {text}"),
        }
    }

    fn called(&self, call: &Call, request: &Request) {
        if let Some(refusal) = &call.refusal {
            line(&call.composite, &format!("secrets are withheld despite --with-secrets: {refusal}"));
        }
        match self.record.as_ref().map(|dir| record::save(dir, &call.step, &call.function, request)) {
            Some(Ok(folder)) if call.reply_key.is_none() => {
                call_line(call, &format!("recorded in {}", folder.display()))
            }
            Some(Ok(folder)) => line(&call.composite, &format!("recorded in {}", folder.display())),
            Some(Err(error)) => eprintln!("warning: a call for {} is not recorded: {error}", call.composite),
            None => {}
        }
    }
}

fn describe(response: &Response) -> String {
    let said = |severity| response.results.iter().filter(move |it| it.severity == severity).map(|it| &it.message);
    if let Some(fatal) = said(Severity::Fatal).next() {
        return format!("fatal: {fatal}");
    }
    let desired = &response.desired.resources;
    let ready = desired.values().filter(|resource| resource.ready == Ready::True).count();
    let mut parts = vec![format!("{} desired, {ready} ready", desired.len())];
    if let Some(required) = &response.requirements {
        let names = required.resources.keys().chain(required.extra_resources.keys()).chain(required.schemas.keys());
        parts.extend(names.map(|name| format!("requires {name}")));
    }
    parts.extend(said(Severity::Warning).map(|message| format!("warning: {message}")));
    parts.join(", ")
}

fn call_line(call: &Call, outcome: &str) {
    let withheld = if call.withheld { " (secrets withheld)" } else { "" };
    line(&call.composite, &format!("step {}{withheld}: {outcome}", call.step.step));
}

/// One line, whatever `text` holds. A closed pipe must not end the intercept with a panic.
fn line(composite: &str, text: &str) {
    let text = text.replace(char::is_control, " ");
    let _ = writeln!(stdout(), "{}Z {composite}: {text}", jiff::Timestamp::now().strftime("%T"));
}
