//! Creating, updating and listing triggers of any kind.

mod cron;
mod http;
mod messages;

pub use flatplane_api::serverless::trigger::{cron_kind, http_kind, kafka_kind, nats_kind};
use flatplane_object::{Id, Kind, Object, yaml};
use serde_json::Value;

pub use self::{cron::Cron, http::Http, messages::Messages};
use crate::{
    Edit, Namespace, Result,
    content::Content,
    flags::given,
    function,
    namespace::checked,
    show::{Table, plain},
    state::{readiness, trouble},
};

const FUNCTION: &[&str] = &["spec", "function-name"];

/// The flags of one kind's `create` and `update`.
#[allow(async_fn_in_trait, reason = "no future of it leaves the command's own task")]
pub trait Flags: clap::Args {
    /// The keys of the spec that a new trigger must have, and their flags.
    const REQUIRED: &[(&str, &str)];
    /// The heads of `list`'s columns, and their keys.
    const COLUMNS: &[(&str, &str)];

    /// What they set.
    async fn fields(&self) -> Result<Fields>;

    /// Gives a new trigger its defaults. `server` is the API server's host, if one is known.
    fn complete(_trigger: &mut Object, _server: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// Refuses fields that do not go together.
    fn check(_trigger: &Object) -> Result<()> {
        Ok(())
    }

    /// What `list` shows for one of the [`Self::COLUMNS`].
    fn cell(value: Option<&Value>) -> String {
        plain(value)
    }
}

/// Values for paths in a spec. A null removes what is there.
#[derive(Default)]
pub struct Fields(Vec<(&'static [&'static str], Value)>);

impl Fields {
    fn set(&mut self, path: &'static [&'static str], value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (path, value.into())));
    }

    /// The same for a flag of ours, whose empty value removes the field.
    fn set_or_clear(&mut self, path: &'static [&'static str], flag: &Option<String>) {
        self.set(path, flag.as_ref().map(|_| given(flag)));
    }

    fn apply(&self, trigger: &mut Object) {
        for (path, value) in &self.0 {
            trigger.set_or_remove(&[&["spec"], *path].concat(), Some(value.clone()).filter(|it| !it.is_null()));
        }
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Override {
    /// Part of the object that it makes, as YAML or JSON. Empty removes it
    #[arg(long = "override", value_name = "YAML")]
    part: Option<String>,
    /// The same from a file
    #[arg(long, value_name = "FILE|URL", conflicts_with = "part")]
    override_from_file: Option<String>,
}

impl Override {
    async fn value(&self) -> Result<Option<Value>> {
        let Some((flag, text)) = inline_or_file("--override", self.part.as_deref(), &self.override_from_file).await?
        else {
            return Ok(None);
        };
        match yaml::parse(&text).map_err(|error| format!("{flag}: {error}"))? {
            part @ (Value::Object(_) | Value::Null) => Ok(Some(part)),
            _ => Err(format!("{flag}: write part of an object, such as {{spec: ...}}").into()),
        }
    }
}

/// Which of `flag` and its twin for a file was given, and the text.
async fn inline_or_file(flag: &str, text: Option<&str>, file: &Option<String>) -> Result<Option<(String, String)>> {
    let twin = format!("{flag}-from-file");
    match (text, given(file)) {
        (Some(_), Some(_)) => Err(format!("give {flag} or {twin}, not both").into()),
        (None, Some(location)) => Content::read_text(&twin, location).await.map(|text| Some((twin, text))),
        (text, None) => Ok(text.map(|text| (flag.to_owned(), text.to_owned()))),
    }
}

/// The manifest of a new trigger.
pub async fn manifest<F: Flags>(id: &Id, flags: &F, server: Option<&str>) -> Result<Object> {
    checked(&id.name)?;
    let mut trigger = Object::new(id);
    trigger.set(&["metadata", "labels", "created-by"], "kubeless");
    flags.fields().await?.apply(&mut trigger);
    let missing: Vec<_> =
        F::REQUIRED.iter().filter(|it| trigger.get(&["spec", it.0]).is_none()).map(|it| it.1).collect();
    if !missing.is_empty() {
        return Err(format!("give {}", missing.join(" and ")).into());
    }
    F::complete(&mut trigger, server)?;
    F::check(&trigger).map(|()| trigger)
}

/// Creates it, if the function that it names exists.
pub async fn create(at: &Namespace, trigger: &Object) -> Result<Object> {
    require_function(at, trigger).await?;
    at.create(trigger).await
}

/// Changes what the flags give.
pub async fn update<F: Flags>(at: &Namespace, kind: &Kind, name: &str, flags: &F, dry_run: bool) -> Result<Edit> {
    let (fields, mut asked) = (flags.fields().await?, Object::default());
    fields.apply(&mut asked);
    require_function(at, &asked).await?;
    let edit = |trigger: &mut Object| {
        fields.apply(trigger);
        F::check(trigger)
    };
    at.edit(kind, name, dry_run, edit).await
}

async fn require_function(at: &Namespace, trigger: &Object) -> Result<()> {
    let Some(name) = trigger.text(FUNCTION) else { return Ok(()) };
    at.get(&function::kind(), name).await.map(drop)
}

/// The triggers that name `function` and do not go with it, as far as the user may list them.
pub async fn left_by(at: &Namespace, function: &str) -> Vec<Id> {
    let mut left = Vec::new();
    for kind in [http_kind(), cron_kind()] {
        let all = at.list(&kind, &[]).await.unwrap_or_default();
        let stay = all.iter().filter(|it| it.text(FUNCTION) == Some(function) && !goes_with(it, function));
        left.extend(stay.map(Object::id));
    }
    left
}

/// Whether a Function of this name owns `trigger`.
pub(crate) fn goes_with(trigger: &Object, function: &str) -> bool {
    trigger.controller().is_some_and(|owner| owner.kind == function::kind().name() && owner.name == function)
}

/// One row for each.
pub fn table<F: Flags>(triggers: &[Object], is_wide: bool) -> Table {
    let own = F::COLUMNS.iter().map(|(head, _)| *head);
    let heads = ["NAME", "NAMESPACE"].into_iter().chain(own).chain(["STATUS", "REASON"]);
    let mut table = Table::new(&heads.chain(is_wide.then_some("MESSAGE")).collect::<Vec<_>>());
    for trigger in triggers {
        let own = F::COLUMNS.iter().map(|(_, key)| F::cell(trigger.get(&["spec", key])));
        let trouble = trouble(trigger).unwrap_or_default();
        let state = [readiness(trigger).to_owned(), trouble.reason];
        table.add(trigger, own.chain(state).chain(is_wide.then_some(trouble.message)));
    }
    table
}
