//! function-go-templating: children, status, context and requirements from a Go template's output.
//!
//! ```text
//! input ─source→ text ─cache→ Template ─data, functions→ output ─manifests→ objects ─apply, meta→ response
//! ```

mod apply;
mod cache;
mod data;
mod explain;
mod functions;
mod input;
mod manifests;
mod meta;
mod release;
mod source;

use std::{
    cell::Cell,
    net::{IpAddr, ToSocketAddrs},
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use flatplane_function::{Function, Request, Response, Severity};
use flatplane_gotemplate::{Environment, Failure, Host, MissingKey, Template};
use flatplane_object::duration;
use ring::rand::{SecureRandom, SystemRandom};

use self::{cache::Syntax, explain::Rendered, input::Input, release::Release, source::Source};
use crate::{Version, sdk};

/// The key of the context under which later steps find the answers to requirements.
const EXTRA_RESOURCES: &str = "apiextensions.crossplane.io/extra-resources";

const USE_THE_IMAGE: &str = "the real image is needed: annotate the Function with flatplane.dev/builtin: \"false\"";

const TTL_ANNOTATION: &str = "gotemplating.fn.crossplane.io/ttl";

/// How long an answer holds that read the clock or randomness.
const DEFAULT_TTL: Duration = Duration::from_secs(60);

/// Each can take as long as the resolver likes, which no count of steps would see.
const MOST_LOOKUPS: usize = 32;

pub(crate) struct GoTemplating {
    release: Release,
    file_system: bool,
}

#[async_trait]
impl Function for GoTemplating {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::respond(request, |response| self.compose(request, response)))
    }
}

impl GoTemplating {
    pub(crate) fn new(version: Version, file_system: bool) -> Self {
        Self { release: Release::new(version), file_system }
    }

    fn compose(&self, request: &Request, response: &mut Response) -> Result<(), String> {
        let release = self.release;
        let (input, skipped): (Input, _) = sdk::input::decode_as(request, &release.dialect())
            .map_err(|error| format!("cannot get Function input: {error}"))?;
        for field in skipped {
            warn(response, release, &format!("the input has a field that is ignored: {field}"));
        }
        response.ttl = self.chosen_ttl(&input, request);

        let source = Source::of(&input, request, release, self.file_system)
            .map_err(|error| format!("invalid function input: {error}"))?;
        let template = self.parse(&source, &input)?;

        let state = functions::State::new(release);
        let data = data::of(request, release, &source.text);
        let outcome = template.execute(data, Environment { host: &System::default(), state: &state });
        if outcome.read_clock || outcome.read_randomness {
            response.ttl.get_or_insert(DEFAULT_TTL);
        }
        state.into_warnings().for_each(|warning| warn(response, release, &warning));

        let publishable = |message| explain::publishable(message, request);
        let output = outcome.output.map_err(|error| {
            let place = explain::in_template(&source, error.line);
            format!("cannot execute template: {}{place}", publishable(error.to_string()))
        })?;
        let rendered = Rendered { bytes: &output, template: &source.text, request, is_random: outcome.read_randomness };
        let manifests = manifests::read(&rendered, release).map_err(publishable)?;
        apply::apply(manifests, request, response, release).map_err(publishable)
    }

    fn parse(&self, source: &Source, input: &Input) -> Result<Arc<Template>, String> {
        let missing_key = input.options.iter().try_fold(MissingKey::default(), |_, it| MissingKey::from_option(it));
        let missing_key = missing_key.map_err(|error| format!("cannot apply template options: {error}"))?;
        cache::parse(&source.text, Syntax::new(input.delimiters(), missing_key, self.release)).map_err(|error| {
            let undefined = error.message.strip_prefix("function \"").and_then(|rest| rest.split('"').next());
            let too_new = undefined.and_then(|name| self.release.lacks_function(name));
            let why = too_new.map(|too_new| format!(": {too_new}")).unwrap_or_default();
            let place = explain::in_template(source, error.line);
            format!("invalid function input: cannot parse the provided templates: {error}{why}{place}")
        })
    }

    /// The TTL that the composite or else the input asks for. A malformed one is zero there, and ignored here.
    fn chosen_ttl(&self, input: &Input, request: &Request) -> Option<Duration> {
        let composite = request.observed.composite.as_ref().filter(|_| self.release.ttl_annotation);
        let nanos = match composite.and_then(|composite| composite.object.annotation(TTL_ANNOTATION)) {
            Some(text) => duration::parse_nanos(text).unwrap_or_default(),
            None => duration::parse_nanos(&input.ttl).ok()?,
        };
        Some(Duration::from_nanos(nanos.max(0).unsigned_abs()))
    }
}

#[derive(Default)]
struct System {
    lookups: Cell<usize>,
}

impl Host for System {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        SystemRandom::new().fill(bytes).map_err(|_| "the operating system gave no random numbers".into())
    }

    fn lookup_host(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        if self.lookups.replace(self.lookups.get() + 1) >= MOST_LOOKUPS {
            return Err(format!("one run may look up {MOST_LOOKUPS} hosts at most").into());
        }
        let addresses = (name, 0).to_socket_addrs().map_err(|error| format!("cannot look up the host: {error}"))?;
        Ok(addresses.map(|address| address.ip()).collect())
    }
}

/// Says that the run met a known bug of the pinned release.
fn warn(response: &mut Response, release: Release, message: &str) {
    response.report(Severity::Warning, format!("function-go-templating {}: {message}", release.version));
}
