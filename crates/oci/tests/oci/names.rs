//! Hosts, references, mirrors and pull secrets, as users write them.

use flatplane_oci::{Credentials, Host, Keychain, Mirror, Policy, Reference};

use crate::{anonymous, client, reference};

#[test]
fn names_are_normalised_or_refused() {
    for case in include_str!("names.txt").lines().filter(|line| !line.starts_with('#')) {
        let (given, expected) = case.split_once(" | ").unwrap();
        let parsed = match given.split_once(' ').unwrap() {
            ("host", text) => text.parse::<Host>().map(|host| host.to_string()),
            ("reference", text) => text.parse::<Reference>().map(|reference| reference.to_string()),
            (_, text) => text.parse::<Mirror>().map(|mirror| format!("{mirror:?}")),
        };
        match expected.strip_prefix('!') {
            Some(part) => assert!(parsed.as_ref().is_err_and(|it| it.to_string().contains(part)), "{case}: {parsed:?}"),
            None => assert_eq!(parsed.as_deref(), Ok(expected)),
        }
    }
}

#[tokio::test]
async fn a_reference_built_by_hand_is_checked_too() {
    let (client, _folder) = client(Policy::default());
    let server = flatplane_test_support::web::Server::start(None, |_| unreachable!());
    let built = Reference { tag: Some("../../x".to_owned()), ..reference(server.host(), "app") };
    assert!(client.resolve(&built, &anonymous()).await.unwrap_err().to_string().contains("not a valid tag"));
}

#[test]
fn pull_secrets_are_read_and_never_shown() {
    let read = |json: &str| Keychain::from_docker_config(json.as_bytes());
    let basic = Some(Credentials::basic("ada", "hid:den"));
    for (json, expected) in [
        (r#"{"auths": {"https://a.b/v1/": {"auth": "YWRhOmhpZDpkZW4="}}}"#, basic.clone()),
        (r#"{"a.b": {"username": "ada", "password": "hid:den", "auth": ""}}"#, basic),
        (
            r#"{"auths": {"a.b": {"auth": "Og==", "identitytoken": "hid"}}}"#,
            Some(Credentials::IdentityToken("hid".into())),
        ),
        (r#"{"auths": {"a.b": {}, "a.b:5000": {"auth": "YTpi"}}, "credsStore": "x"}"#, None),
    ] {
        let keychain = read(json).unwrap();
        assert_eq!(keychain.get(&"a.b".parse().unwrap()), expected.as_ref(), "{json}");
        assert!(!format!("{keychain:?}").contains("hid"));
    }
    for json in [r#""hid""#, r#"{"hid"#, r#"{"a.b": {"auth": "hid"}}"#, r#"{"a.b": {"password": ["hid"]}}"#] {
        assert!(!read(json).unwrap_err().to_string().contains("hid"), "{json}");
    }
}
