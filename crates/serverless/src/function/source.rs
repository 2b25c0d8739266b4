//! A function's source: what kind it is, and whether it is whole.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::serverless::function::Spec;
use sha2::{Digest, Sha256};

pub(crate) const DEFAULT_TIMEOUT: u32 = 180;

/// The parts of a spec that say what is run, checked.
#[derive(Clone, Debug)]
pub struct Source {
    /// The handler's module.
    pub module: String,
    /// The handler's function.
    pub handler: String,
    /// The seconds that a call may take.
    pub timeout: u32,
    /// The decoded source, or else its URL.
    pub content: Result<Vec<u8>, String>,
    /// `file`, `zip` or `compressedtar`.
    pub format: &'static str,
    /// `sha256:HEX`, or empty.
    pub checksum: String,
    /// The text of the dependency file, unless the archive brings it or there is none.
    pub deps: Option<String>,
}

impl Source {
    /// Fails with the field at fault.
    pub fn new(spec: &Spec) -> Result<Self, String> {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let (handler, function, checksum) = (text(&spec.handler), text(&spec.function), text(&spec.checksum));
        let is_name = |part: &str| {
            part.split('/').all(|it| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c)))
        };
        let (module, name) = handler
            .split_once('.')
            .filter(|(module, name)| is_name(module) && is_name(name))
            .ok_or_else(|| format!("spec.handler is {handler:?}; write MODULE.FUNCTION, with one dot"))?;
        if function.is_empty() {
            return Err("spec.function is empty; give the source or its URL, or an image in spec.deployment".to_owned());
        }

        let content_type = text(&spec.content_type);
        let parts: Vec<&str> = content_type.split('+').collect();
        let (parts, brings_deps) = parts.strip_suffix(&["deps"]).map_or((&*parts, false), |parts| (parts, true));
        let (encoding, format) = match parts {
            [encoding @ ("" | "text" | "base64" | "url")] => (*encoding, "file"),
            [encoding @ ("base64" | "url"), "zip"] => (*encoding, "zip"),
            [encoding @ ("base64" | "url"), "compressedtar"] => (*encoding, "compressedtar"),
            _ => {
                return Err(format!(
                    "spec.function-content-type is {content_type:?}; write text, base64 or url, the last two with \
                     +zip or +compressedtar for an archive, and +deps if it holds the dependency file"
                ));
            }
        };
        let content = match encoding {
            "url" if function.starts_with("https://") || function.starts_with("http://") => {
                Err(function.trim().to_owned())
            }
            "url" => return Err("spec.function is not an http or https URL".to_owned()),
            "base64" => Ok(BASE64_STANDARD
                .decode(function.split_ascii_whitespace().collect::<String>())
                .map_err(|error| format!("spec.function is not base64: {error}"))?),
            _ => Ok(function.into_bytes()),
        };
        let checksum = checked(&checksum, content.as_deref().ok())?;
        let deps = spec.deps.clone().filter(|deps| !deps.is_empty() && (!brings_deps || format == "file"));
        Ok(Self {
            module: module.into(),
            handler: name.into(),
            timeout: timeout(spec)?,
            content,
            format,
            checksum,
            deps,
        })
    }
}

pub(crate) fn timeout(spec: &Spec) -> Result<u32, String> {
    let text = match &spec.timeout {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let seconds = if text.is_empty() { Some(DEFAULT_TIMEOUT) } else { text.parse().ok().filter(|it| *it > 0) };
    seconds.ok_or_else(|| format!("spec.timeout is {text:?}; write a whole number of seconds, above zero"))
}

fn checked(checksum: &str, content: Option<&[u8]>) -> Result<String, String> {
    if checksum.is_empty() {
        return Ok(String::new());
    }
    let wanted = checksum.strip_prefix("sha256:").and_then(|it| hex::decode(it).ok()).filter(|it| it.len() == 32);
    let wanted = wanted.ok_or_else(|| format!("spec.checksum is {checksum:?}; write sha256: and 64 hex digits"))?;
    match content.map(Sha256::digest).filter(|found| **found != *wanted) {
        Some(found) => Err(format!("spec.checksum does not match: the source has sha256:{}", hex::encode(found))),
        None => Ok(checksum.to_ascii_lowercase()),
    }
}
