//! A parsed template, and the options that it is parsed with.

use crate::{Call, Environment, Error, Failure, Function, Stage, Value};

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
#[derive(Debug)]
pub struct Template {
    name: String,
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
    pub fn parse(name: &str, _source: &str, _options: &Options<'_>) -> Result<Self, Box<Error>> {
        Ok(Self { name: name.into() })
    }

    /// Executes the template with `data` as dot.
    ///
    /// Make `data` anew for each run. Templates can change its maps, and a map into which the run put a list or a
    /// map is emptied at the end, so that a cycle does not outlive the run.
    pub fn execute(&self, _data: Value, environment: Environment<'_>) -> Outcome {
        let call = Call::new(self, environment);
        let error = Error {
            name: self.name.clone(),
            line: 1,
            column: 1,
            source_line: String::new(),
            stage: Stage::Parse,
            message: "there is no executor yet".into(),
            limit: None,
            offset: 0,
        };
        Outcome { output: Err(Box::new(error)), read_clock: call.read_clock, read_randomness: call.read_randomness }
    }

    pub(crate) fn include(&self, _call: &mut Call<'_>, _name: &[u8], _data: &Value) -> Result<Vec<u8>, Failure> {
        Err("there is no executor yet".into())
    }
}
