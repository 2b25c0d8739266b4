//! The functions of sprig 3.3.0, except `env` and `expandenv`, with the quirks of the Go libraries under them.
//!
//! Where Go panics, the call fails, as it does in a Go template. Where Go's order is random, it is sorted here.

mod cast;
mod crypto;
mod dates;
mod defaults;
mod dicts;
mod encoding;
mod go;
mod json;
mod lists;
mod math;
mod network;
mod random;
mod regexp;
mod strings;
mod time_values;
mod versions;

use std::sync::LazyLock;

pub(crate) use self::regexp::Compiled;
pub use self::time_values::time;
use crate::{Failure, Function, Type, Value};

/// The table, for [`Options::functions`](crate::Options::functions).
pub fn functions() -> &'static [Function] {
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let mut all = [
            crypto::FUNCTIONS,
            dates::FUNCTIONS,
            defaults::FUNCTIONS,
            dicts::FUNCTIONS,
            encoding::FUNCTIONS,
            json::FUNCTIONS,
            lists::FUNCTIONS,
            math::FUNCTIONS,
            network::FUNCTIONS,
            random::FUNCTIONS,
            regexp::FUNCTIONS,
            strings::FUNCTIONS,
            versions::FUNCTIONS,
        ]
        .concat();
        for (name, aliases) in ALIASES {
            let original = all.iter().find(|function| function.name == *name).copied();
            all.extend(aliases.iter().filter_map(|alias| Some(original?.alias(alias))));
        }
        all
    });
    &ALL
}

/// Most `must` functions are here: they return the error that the plain one panics with, which is the same to a
/// template.
const ALIASES: &[(&str, &[&str])] = &[
    ("append", &["mustAppend", "push", "mustPush"]),
    ("base", &["osBase"]),
    ("chunk", &["mustChunk"]),
    ("clean", &["osClean"]),
    ("compact", &["mustCompact"]),
    ("dateInZone", &["date_in_zone"]),
    ("dateModify", &["date_modify"]),
    ("deepCopy", &["mustDeepCopy"]),
    ("dir", &["osDir"]),
    ("ext", &["osExt"]),
    ("first", &["mustFirst"]),
    ("has", &["mustHas"]),
    ("initial", &["mustInitial"]),
    ("isAbs", &["osIsAbs"]),
    ("last", &["mustLast"]),
    ("list", &["tuple"]),
    ("max", &["biggest"]),
    ("merge", &["mustMerge"]),
    ("mergeOverwrite", &["mustMergeOverwrite"]),
    ("mustDateModify", &["must_date_modify"]),
    ("prepend", &["mustPrepend"]),
    ("regexFind", &["mustRegexFind"]),
    ("regexFindAll", &["mustRegexFindAll"]),
    ("regexReplaceAll", &["mustRegexReplaceAll"]),
    ("regexReplaceAllLiteral", &["mustRegexReplaceAllLiteral"]),
    ("regexSplit", &["mustRegexSplit"]),
    ("rest", &["mustRest"]),
    ("reverse", &["mustReverse"]),
    ("slice", &["mustSlice"]),
    ("toRawJson", &["mustToRawJson"]),
    ("trimAll", &["trimall"]),
    ("uniq", &["mustUniq"]),
    ("without", &["mustWithout"]),
];

const ANY: Type = Type::Any;
const INT: Type = Type::Int;
const STRING: Type = Type::String;

type Answer = Result<Value, Failure>;

/// For functions that ignore an error. A limit is not theirs to ignore.
fn or_else(answer: Answer, fallback: impl Into<Value>) -> Answer {
    match answer {
        Err(Failure::Message(_)) => Ok(fallback.into()),
        answer => answer,
    }
}
