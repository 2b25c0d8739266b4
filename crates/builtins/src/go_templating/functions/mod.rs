//! The functions that a template can call: sprig's, and those that function-go-templating adds.

mod condition;
mod getters;
mod older;
mod yaml;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use flatplane_gotemplate::{Args, Call, Failure, Function, Type, Value, sprig};

use super::{USE_THE_IMAGE, manifests::NAME, release::Release};

/// How many calls of `include` for one name may be under way before another.
const MAX_INCLUDES: usize = 1000;

/// How many different warnings one run gives.
const MAX_WARNINGS: usize = 10;

const GETTER: &[Type] = &[Type::MAP, Type::String];

static OWN: &[Function] = &[
    Function::variadic("randomChoice", &[], Type::String, random_choice),
    Function::new("toYaml", &[Type::Any], yaml::to_yaml),
    Function::new("fromYaml", &[Type::String], yaml::from_yaml),
    Function::new("include", &[Type::String, Type::Any], include),
    Function::new("setResourceNameAnnotation", &[Type::String], |_, args| {
        Ok([NAME.as_bytes(), b": ", args.bytes(0)].concat().into())
    }),
    Function::new("getResourceCondition", &[Type::String, Type::MAP], condition::get),
    Function::new("getCompositeResource", &[Type::MAP], getters::composite),
    Function::new("getComposedResource", GETTER, getters::composed),
    Function::new("getComposedConnectionDetails", GETTER, getters::connection_details),
    Function::new("getExtraResources", GETTER, getters::extra_resources),
    Function::new("getExtraResourcesFromContext", GETTER, getters::extra_resources_from_context),
    Function::new("getCredentialData", GETTER, getters::credential_data),
];

/// The environment that these read is empty: the one of this process is the controller's, not the function's.
static ENV: &[Function] = &[
    Function::new("env", &[Type::String], |call, _| warn_of_env(call).map(|()| "".into())),
    Function::new("expandenv", &[Type::String], |call, args| {
        warn_of_env(call).map(|()| without_variables(args.bytes(0)).into())
    }),
];

/// The functions of one release.
pub(super) fn tables(release: Release) -> Vec<&'static [Function]> {
    let is_lacking = move |function: &Function| release.lacks_function(function.name).is_some();
    let current = [sprig::functions(), OWN].into_iter().flat_map(|table| table.split(is_lacking));
    let older =
        [(release.has_env, ENV), (release.sprig_3_2, older::SPRIG_3_2), (release.semver_3_3, older::SEMVER_3_3)];
    current.chain(older.into_iter().filter_map(|(is_used, table)| is_used.then_some(table))).collect()
}

/// What the functions share during one run.
pub(super) struct State {
    release: Release,
    /// How many calls of `include` are under way, by the name included.
    includes: RefCell<BTreeMap<Vec<u8>, usize>>,
    warnings: RefCell<BTreeSet<String>>,
}

impl State {
    pub(super) fn new(release: Release) -> Self {
        Self { release, includes: RefCell::default(), warnings: RefCell::default() }
    }

    pub(super) fn into_warnings(self) -> impl Iterator<Item = String> {
        self.warnings.into_inner().into_iter()
    }

    fn warn(&self, message: impl Into<String>) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS {
            warnings.insert(message.into());
        }
    }
}

fn random_choice(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let choices = args.rest(0);
    let chosen = call.random_below(choices.len() as u64)? as usize;
    choices.get(chosen).cloned().ok_or_else(|| "there is nothing to choose from".into())
}

fn include(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let (state, name) = (call.state::<State>()?, args.bytes(0));
    let under_way = state.includes.borrow().get(name).copied().unwrap_or_default();
    if under_way > MAX_INCLUDES {
        let name = args.text(0);
        return Err(format!(
            "rendering template has a nested reference name: {name}: it includes itself more than {MAX_INCLUDES} deep"
        )
        .into());
    }
    state.includes.borrow_mut().insert(name.to_vec(), under_way + 1);
    let output = call.include(name, args.get(1));
    state.includes.borrow_mut().insert(name.to_vec(), under_way);
    Ok(output?.into())
}

fn warn_of_env(call: &Call<'_>) -> Result<(), Failure> {
    call.state::<State>()?.warn(format!("env and expandenv see no variables; for those of a Pod, {USE_THE_IMAGE}"));
    Ok(())
}

/// Go's `os.ExpandEnv` where no variable is set.
fn without_variables(mut text: &[u8]) -> Vec<u8> {
    let (mut expanded, mut may_close) = (Vec::new(), true);
    while let Some((&byte, rest)) = text.split_first() {
        let name_length = match rest.first() {
            _ if byte != b'$' => 0,
            Some(b'{') => {
                // Remembering that no brace is left keeps this linear.
                let end = may_close.then(|| memchr::memchr(b'}', rest)).flatten();
                may_close = end.is_some();
                end.unwrap_or_default() + 1
            }
            Some(b'*' | b'#' | b'$' | b'@' | b'!' | b'?' | b'-' | b'0'..=b'9') => 1,
            _ => rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count(),
        };
        expanded.extend((name_length == 0).then_some(byte));
        text = rest.get(name_length..).unwrap_or_default();
    }
    expanded
}
