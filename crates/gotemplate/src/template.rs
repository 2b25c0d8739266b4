//! A parsed template, and the options that it is parsed with.

use std::{collections::BTreeMap, fmt, mem, sync::Arc};

use crate::{
    Call, Environment, Error, Function, Str, Value, exec,
    parse::{self, tree::Node},
    stack,
};

/// What `.key` gives when a map has no such key: Go's `missingkey` option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MissingKey {
    /// No value, which prints as `<no value>`.
    #[default]
    Invalid,
    /// The zero value of the map's elements.
    Zero,
    /// An error.
    Error,
}

impl MissingKey {
    /// Reads an argument of Go's `Template.Option`, such as `missingkey=error`. The error is what Go panics with.
    pub fn from_option(option: &str) -> Result<Self, String> {
        match option {
            "missingkey=default" | "missingkey=invalid" => Ok(Self::Invalid),
            "missingkey=zero" => Ok(Self::Zero),
            "missingkey=error" => Ok(Self::Error),
            "" => Err("empty option string".into()),
            _ => Err(format!("unrecognized option: {option}")),
        }
    }
}

/// How to parse and execute a template.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// What opens an action. Empty means `{{`.
    pub left_delimiter: &'a str,
    /// What closes an action. Empty means `}}`.
    pub right_delimiter: &'a str,
    /// What a missing key gives.
    pub missing_key: MissingKey,
    /// Tables of functions. A later table hides an earlier one's names, and any table hides Go's builtins.
    pub functions: &'a [&'static [Function]],
}

/// A template and those that it defines. It is `Send` and `Sync`: parse it once and execute it many times.
pub struct Template {
    pub(crate) name: String,
    pub(crate) missing_key: MissingKey,
    pub(crate) definitions: BTreeMap<Str, Arc<Definition>>,
}

/// The body of one template, with the source that its positions are in.
pub(crate) struct Definition {
    pub(crate) source_name: Arc<str>,
    pub(crate) source: Arc<str>,
    pub(crate) body: Vec<Node>,
}

/// The result of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The text, which need not be UTF-8.
    pub output: Result<Vec<u8>, Box<Error>>,
    /// The run read the clock, so another may give something else.
    pub read_clock: bool,
    /// The run read randomness, so another may give something else.
    pub read_randomness: bool,
}

impl Template {
    /// Parses `source`. The `name` appears in errors, and is the name by which the template can call itself.
    pub fn parse(name: &str, source: &str, options: &Options<'_>) -> Result<Self, Box<Error>> {
        let bodies = stack::enter(|| parse::parse(name, source, options))?;
        let (source_name, source) = (Arc::<str>::from(name), Arc::<str>::from(source));
        let define = |body| Arc::new(Definition { source_name: source_name.clone(), source: source.clone(), body });
        let definitions = bodies.into_iter().map(|(name, body)| (name, define(body))).collect();
        Ok(Self { name: name.into(), missing_key: options.missing_key, definitions })
    }

    /// A template with no text, to [`add`](Self::add) others to.
    pub fn empty(name: &str, missing_key: MissingKey) -> Self {
        Self { name: name.into(), missing_key, definitions: BTreeMap::new() }
    }

    /// Takes in `other` under `name`, with all that it defines, as Go's `New(name).Parse` does: a definition replaces
    /// an earlier one unless it is blank. The trees are shared, and errors name the source as it was parsed.
    pub fn add(&mut self, name: &str, other: &Self) {
        for (defined, definition) in &other.definitions {
            let defined = if **defined == *other.name.as_bytes() { name.into() } else { defined.clone() };
            if !(parse::is_blank(&definition.body) && self.definitions.contains_key(&defined)) {
                self.definitions.insert(defined, definition.clone());
            }
        }
    }

    /// Lends `work` one run, in which it can [`include`](Call::include) several templates. They share the limits, and
    /// each sees what the others did to the data.
    pub fn run<T>(&self, environment: Environment<'_>, work: impl FnOnce(&mut Call<'_>) -> T) -> T {
        stack::enter(|| work(&mut Call::new(self, environment)))
    }

    /// Executes the template with `data` as dot.
    ///
    /// Make `data` anew for each run. Templates can change its maps, and a map into which the run put a list or a
    /// map is emptied at the end, so that a cycle does not outlive the run.
    pub fn execute(&self, data: Value, environment: Environment<'_>) -> Outcome {
        let mut call = Call::new(self, environment);
        let outermost = self.definitions.get_key_value(self.name.as_bytes());
        let mut out = Vec::with_capacity(outermost.map_or(0, |(_, definition)| definition.source.len()));
        let result =
            outermost.map_or(Ok(()), |(name, body)| stack::enter(|| exec::run(&mut call, &mut out, name, body, data)));
        Outcome { output: result.map(|()| out), read_clock: call.read_clock, read_randomness: call.read_randomness }
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        stack::ensure(|| drop(mem::take(&mut self.definitions)));
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").field("name", &self.name).finish_non_exhaustive()
    }
}
