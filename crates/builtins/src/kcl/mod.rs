//! function-kcl: children, status, context and requirements from a KCL program's output.
//!
//! ```text
//! input ─access, load→ program ─data, run→ output ─items→ objects ─targets, meta→ response
//! ```

mod access;
mod data;
mod endings;
mod input;
mod items;
mod leaves;
mod meta;
mod release;
mod targets;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Function, Ready, Request, Resource, Response, Source};
use flatplane_kcl::{Keychain, Spec, eval::Output, is_inline};

pub use self::access::KclVariables;
use self::{
    data::Data,
    input::Input,
    meta::Instructions,
    release::{Release, Route},
    targets::Desired,
};
use crate::{
    Options, Version,
    sdk::{
        self,
        secrets::{Secrets, shorten},
    },
};

/// How long an answer holds that read the clock or randomness.
const DEFAULT_TTL: Duration = Duration::from_secs(60);

/// How many characters a message has. A program's error or name can be any text.
const MAX_MESSAGE: usize = 4000;

/// How many warnings of its own a run gives. Each becomes an event.
const MAX_WARNINGS: usize = 10;

pub(crate) struct Kcl {
    release: Release,
    runtime: Option<flatplane_kcl::Kcl>,
    variables: KclVariables,
    pull_secrets: Keychain,
}

/// What a run has to tell, whether or not it fails.
#[derive(Default)]
struct Notes {
    sources: Vec<Source>,
    warnings: Vec<String>,
    /// Those that the request's Secrets and credentials do not hold.
    passwords: Vec<String>,
}

impl Notes {
    fn publishable(&self, message: &str, request: &Request) -> String {
        let secrets = Secrets::with(request, self.passwords.iter().map(String::as_str));
        shorten(&secrets.redact(message.into()), MAX_MESSAGE)
    }
}

/// A program that has run.
struct Ran {
    input: Input,
    route: Route,
    composite: Resource,
    output: Output,
}

#[async_trait]
impl Function for Kcl {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        let mut notes = Notes::default();
        let ran = self.run_program(request, &mut notes).await;
        Ok(sdk::respond(request, |response| {
            let outcome = ran.and_then(|ran| self.compose(ran, request, response, &mut notes.warnings));
            for warning in notes.warnings.iter().take(MAX_WARNINGS) {
                self.release.warn(response, &notes.publishable(warning, request));
            }
            response.sources = std::mem::take(&mut notes.sources);
            outcome.map_err(|error| notes.publishable(&error, request))
        }))
    }
}

impl Kcl {
    pub(crate) fn new(version: Version, options: &Options) -> Self {
        let Options { kcl, kcl_variables, pull_secrets, .. } = options.clone();
        Self { release: Release::new(version), runtime: kcl, variables: kcl_variables, pull_secrets }
    }

    async fn run_program(&self, request: &Request, notes: &mut Notes) -> Result<Ran, String> {
        let release = self.release;
        let mut input = Input::of(request).map_err(|error| format!("cannot get Function input: {error}"))?;
        if input.spec.source.is_empty() && release.default_source {
            input.spec.source.clone_from(&self.variables.default_source);
        }
        notes.passwords = access::passwords(&input, &self.variables);
        notes.warnings.extend(input.unknown_target());
        let route = release.route(is_inline(&input.spec.source), input.spec.config.vendor);
        let invalid = |error| format!("invalid function input: {error}");
        input.validate().map_err(invalid)?;
        let spec = self.spec(&mut input, request, route, notes).map_err(invalid)?;

        let failed = |error: &dyn std::fmt::Display| format!("failed to run kcl function pipelines: {error}");
        let runtime = self.runtime.as_ref().ok_or_else(|| failed(&"this process is not set up to run KCL"))?;
        let (sources, loaded) = runtime.load(&spec).await;
        notes.sources = sources;
        // It keeps the program's files in the cache for as long as it lives.
        let loaded = loaded.map_err(|error| failed(&error))?;
        notes.warnings.extend_from_slice(&loaded.warnings);

        let composite = desired_composite(request);
        let sight = runtime.evaluator().sight(&loaded.program, &loaded.options).await;
        let data = Data { request, input: &input, composite: &composite.object, release, route };
        let mut options = loaded.options.clone();
        options.arguments.extend(data.options(&sight).map_err(|error| failed(&error))?);
        // The last of a name wins, and only on this route is that the user's.
        if route == Route::Vendored {
            options.arguments.extend(spec.options.arguments);
        }
        let output = runtime.evaluator().run(&loaded.program, &options).await.map_err(|error| failed(&error))?;
        if !output.log.is_empty() {
            tracing::debug!("a KCL program printed: {}", notes.publishable(output.log.trim_end(), request));
        }
        Ok(Ran { input, route, composite, output })
    }

    /// What to load, and with what access.
    fn spec(&self, input: &mut Input, request: &Request, route: Route, notes: &mut Notes) -> Result<Spec, String> {
        notes.warnings.extend(access::read_step_login(input, request, self.release));
        let (login, keychain) = access::grant(input, request, &self.variables, &self.pull_secrets)?;
        let config = &input.spec.config;
        let arguments =
            config.arguments.iter().filter_map(|it| it.split_once('=').filter(|(name, _)| !name.is_empty()));
        let mut arguments: Vec<_> = arguments.map(|(name, value)| (name.into(), value.into())).collect();
        if route == Route::Direct && !self.release.lossless && !arguments.is_empty() {
            arguments.clear();
            let warning = "config.arguments is ignored for inline code; use params, or set config.vendor";
            notes.warnings.push(warning.into());
        }
        Ok(Spec {
            source: input.spec.source.clone(),
            dependencies: input.spec.dependencies.clone(),
            allow_insecure_source: input.allows_insecure_source(),
            login,
            keychain,
            settings_files: config.settings.clone(),
            vendor: config.vendor,
            options: flatplane_kcl::Options {
                arguments,
                overrides: config.overrides.clone(),
                path_selectors: config.path_selectors.clone(),
                sort_keys: config.sort_keys,
                show_hidden: config.show_hidden,
                disable_none: config.disable_none,
                debug: config.debug,
                strict_range_check: config.strict_range_check,
            },
        })
    }

    fn compose(
        &self,
        ran: Ran,
        request: &Request,
        response: &mut Response,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let (release, Ran { input, route, mut composite, output }) = (self.release, ran);
        response.ttl = (!output.repeatable).then_some(DEFAULT_TTL);
        let items = items::read(&output.yaml, release, route, warnings)
            .map_err(|error| format!("failed to run kcl function pipelines: {error}"))?;

        let own_name = request.observed.composite.as_ref().map_or("", |own| own.object.name());
        let mut instructions = Instructions::new(release);
        Desired { response, composite: &mut composite, own_name, instructions: &mut instructions, warnings, release }
            .apply(items, &input)
            .map_err(|error| format!("cannot process xr and state with the pipeline output: {error}"))?;
        response.desired.composite = Some(composite);
        instructions.carry_out(response)
    }
}

/// What earlier steps want of the composite, with its type. The SDK does not read their verdict, so that is lost.
fn desired_composite(request: &Request) -> Resource {
    let mut composite = Resource { ready: Ready::Unspecified, ..request.desired.composite.clone().unwrap_or_default() };
    for field in ["apiVersion", "kind"] {
        let observed = request.observed.composite.as_ref().and_then(|observed| observed.object.text(&[field]));
        Arc::make_mut(&mut composite.object).set(&[field], observed.unwrap_or_default());
    }
    composite
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_kcl_output(request: &Request, version: Version, yaml: &str) {
    let (kcl, Ok(input)) = (Kcl::new(version, &Options::default()), Input::of(request)) else { return };
    let output = Output { yaml: yaml.into(), log: String::new(), repeatable: true };
    let route = kcl.release.route(is_inline(&input.spec.source), false);
    let ran = Ran { input, route, composite: desired_composite(request), output };
    sdk::respond(request, |response| kcl.compose(ran, request, response, &mut Vec::new()));
}
