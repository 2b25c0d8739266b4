//! The credentials that a step may fetch modules with.
//!
//! In rising priority: pull secrets, the step's Docker configs, the input's login, the step's `kcl-registry`, and the
//! operator's variables. A program can see the input's and the step's login, as it can upstream, but no other.

use std::{fmt, sync::LazyLock};

use flatplane_function::Request;
use flatplane_kcl::{
    Keychain, Login, is_inline,
    oci::{self, Host},
};
use flatplane_object::gofmt::quote;
use regex::Regex;

use super::{
    input::{Credentials, Input},
    release::Release,
};

const STEP_LOGIN: &str = "kcl-registry";

const DOCKER_CONFIGS: [&str; 2] = [".dockercfg", ".dockerconfigjson"];

/// The variables that function-kcl takes from its environment. An empty one is not set.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KclVariables {
    /// `FUNCTION_KCL_DEFAULT_SOURCE`: the source of an input that has none.
    pub default_source: String,
    /// `KCL_SRC_URL`: the host that the next two are for. Without it they are only for the default source.
    pub url: String,
    /// `KCL_SRC_USERNAME`.
    pub username: String,
    /// `KCL_SRC_PASSWORD`.
    pub password: String,
}

impl KclVariables {
    /// Adds the operator's login, for a host that the operator chose. What it lacks comes from the step's.
    fn overrule(&self, login: &mut Login, keychain: &mut Keychain, source: &str) -> Result<(), String> {
        let over = |step: &Login| {
            let either = |ours: &String, theirs: &String| if ours.is_empty() { theirs } else { ours }.clone();
            let (username, password) = (either(&self.username, &step.username), either(&self.password, &step.password));
            Login { url: String::new(), username, password }
        };
        if self.url.is_empty() {
            if source == self.default_source && is_set(&over(&Login::default())) {
                *login = over(login);
            }
            return Ok(());
        }
        let host: Host = self.url.trim().parse().map_err(|_| "KCL_SRC_URL must be HOST, HOST:PORT or a URL")?;
        let ours = match login.url.trim() {
            "" => over(login),
            url if url.parse().is_ok_and(|other: Host| other == host) => over(&std::mem::take(login)),
            _ => over(&Login::default()),
        };
        if is_set(&ours) {
            keychain.insert(host, oci::Credentials::basic(ours.username, ours.password));
        }
        Ok(())
    }
}

/// Any of them may hold a password.
impl fmt::Debug for KclVariables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KclVariables").finish_non_exhaustive()
    }
}

/// Lays the step's `kcl-registry` over the input's login. Returns why not, if it is there in vain.
pub(super) fn read_step_login(input: &mut Input, request: &Request, release: Release) -> Option<String> {
    let data = &request.credentials.get(STEP_LOGIN)?.0;
    if !data.contains_key("password") {
        let is_docker_config = DOCKER_CONFIGS.iter().any(|key| data.contains_key(*key));
        return (!is_docker_config).then(|| format!("the credential {STEP_LOGIN} is ignored: it has no key password"));
    }
    if !release.step_credentials {
        return Some(format!("the credential {STEP_LOGIN} is ignored; v0.11.6 and later read it"));
    }
    let Credentials { url, username, password } = &mut input.spec.credentials;
    for (key, field) in [("url", url), ("username", username), ("password", password)] {
        if let Some(value) = data.get(key) {
            *field = String::from_utf8_lossy(value).into();
        }
    }
    None
}

/// The login for the source, and the credentials for every other host.
pub(super) fn grant(
    input: &Input,
    request: &Request,
    variables: &KclVariables,
    pull_secrets: &Keychain,
) -> Result<(Option<Login>, Keychain), String> {
    let mut keychain = pull_secrets.clone();
    for (name, data) in &request.credentials {
        for (key, json) in DOCKER_CONFIGS.iter().filter_map(|key| Some((key, data.0.get(*key)?))) {
            match Keychain::from_docker_config(json) {
                Ok(more) => keychain.merge(&more),
                // Any other may be meant for something else.
                Err(error) if name == STEP_LOGIN => {
                    return Err(format!("{key} of credential {}: {error}", quote(name)));
                }
                Err(_) => {}
            }
        }
    }
    let Credentials { url, username, password } = input.spec.credentials.clone();
    let mut login = Login { url, username, password };
    variables.overrule(&mut login, &mut keychain, &input.spec.source)?;
    Ok((is_set(&login).then_some(login), keychain))
}

fn is_set(login: &Login) -> bool {
    !login.username.is_empty() || !login.password.is_empty()
}

/// The passwords that no message may show.
pub(super) fn passwords(input: &Input, variables: &KclVariables) -> Vec<String> {
    static IN_URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"://[^/\s:@"]*:([^/\s"]+)@"#).ok());
    let address = Some(&input.spec.source).filter(|source| !is_inline(source));
    let addresses = address.into_iter().chain([&input.spec.dependencies]).filter(|text| text.contains('@'));
    let in_urls = addresses.flat_map(|text| IN_URL.iter().flat_map(|pattern| pattern.captures_iter(text)));
    let in_urls = in_urls.filter_map(|found| Some(found.get(1)?.as_str()));
    [input.spec.credentials.password.as_str(), &variables.password].into_iter().chain(in_urls).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use flatplane_function::SecretData;
    use flatplane_object::Object;
    use serde_json::{Value, json};

    use super::*;
    use crate::Version;

    fn docker_config(host: &str, password: &str) -> String {
        json!({"auths": {host: {"username": "u", "password": password}}}).to_string()
    }

    fn granted(spec: Value, step: &[(&str, &str)], variables: &KclVariables) -> (Option<Login>, Keychain) {
        let step = SecretData(step.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
        let input = Object::from_value(json!({"spec": spec})).map(Into::into);
        let request = Request { input, credentials: [(STEP_LOGIN.into(), step)].into(), ..Request::default() };
        let mut input = Input::of(&request).unwrap();
        read_step_login(&mut input, &request, Release::new(Version::NEXT));
        let pull_secrets = Keychain::from_docker_config(docker_config("a.example", "pull").as_bytes()).unwrap();
        grant(&input, &request, variables, &pull_secrets).unwrap()
    }

    fn login(url: &str, username: &str, password: &str) -> Option<Login> {
        Some(Login { url: url.into(), username: username.into(), password: password.into() })
    }

    fn keychain(entries: &[(&str, &str)]) -> Keychain {
        let mut keychain = Keychain::default();
        for (host, password) in entries {
            keychain.insert(host.parse().unwrap(), oci::Credentials::basic("u", *password));
        }
        keychain
    }

    #[test]
    fn a_step_overrules_the_input_and_the_pull_secrets() {
        let spec = json!({"credentials": {"url": "b.example", "username": "u", "password": "input"}});
        let step = [("password", "step"), (".dockerconfigjson", &docker_config("a.example", "step"))];
        let expected = (login("b.example", "u", "step"), keychain(&[("a.example", "step")]));
        assert_eq!(granted(spec, &step, &KclVariables::default()), expected);
    }

    #[test]
    fn the_operators_login_goes_only_to_a_host_that_the_operator_chose() {
        let (default_source, pulled) = ("oci://ours.example/m", ("a.example", "pull"));
        let mut variables = KclVariables {
            default_source: default_source.into(),
            username: "u".into(),
            password: "operator".into(),
            ..KclVariables::default()
        };
        let spec = |source: &str, url: &str| json!({"source": source, "credentials": {"url": url, "password": "own"}});
        let elsewhere = || spec("oci://theirs.example/m", "theirs.example");
        let own = login("theirs.example", "", "own");
        assert_eq!(granted(elsewhere(), &[], &variables), (own.clone(), keychain(&[pulled])));
        let by_default = granted(spec(default_source, "theirs.example"), &[], &variables);
        assert_eq!(by_default, (login("", "u", "operator"), keychain(&[pulled])));

        variables.url = "https://ours.example".into();
        let both = keychain(&[pulled, ("ours.example", "operator")]);
        assert_eq!(granted(elsewhere(), &[], &variables), (own, both.clone()));
        assert_eq!(granted(spec(default_source, "ours.example"), &[], &variables), (None, both));
    }
}
