//! The keys and certificates that templates read.

use std::sync::LazyLock;

use flatplane_gotemplate::{Environment, Options, Template, Value, sprig};
use serde_json::json;

use crate::{Target, host::Predictable, seeds};

/// An input's first byte chooses one, and the rest is DER.
const LABELS: [&str; 5] = ["CERTIFICATE", "PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "DSA PRIVATE KEY"];

/// Good keys, and an authority's certificate.
static GOOD: LazyLock<serde_json::Value> = LazyLock::new(|| {
    let file = seeds::file("crates/gotemplate/tests/gotemplate/sprig_certificates.json");
    serde_json::from_str::<serde_json::Value>(&file).unwrap()["data"].take()
});

pub(crate) const KEYS: Target = Target {
    name: "keys",
    seeds: || {
        let seed = |text: &serde_json::Value| {
            let block = pem::parse(text.as_str().unwrap()).unwrap();
            let label = (0..).zip(LABELS).find(|(_, label)| *label == block.tag()).unwrap().0;
            [&[label], block.contents()].concat()
        };
        GOOD.as_object().unwrap().values().map(seed).collect()
    },
    run: |input| drop(sign_with(input)),
};

/// The certificate that the input has signed, as a key or as an authority.
fn sign_with(input: &[u8]) -> Option<Vec<u8>> {
    let (label, der) = input.split_first()?;
    let label = LABELS[usize::from(*label) % LABELS.len()];
    let text = match label {
        "CERTIFICATE" => {
            r#"{{(genSignedCertWithKey "a" nil nil 1 (buildCustomCert (b64enc .pem) (b64enc .rsa)) .ed25519).Cert}}"#
        }
        _ => r#"{{(genCAWithKey "a" 1 .pem).Cert}}"#,
    };
    let options = Options { functions: &[sprig::functions()], ..Options::default() };
    let data = json!({"pem": pem::encode(&pem::Pem::new(label, der)), "rsa": GOOD["rsa"], "ed25519": GOOD["ed25519"]});
    let environment = Environment { host: &Predictable::default(), state: &() };
    Template::parse("t", text, &options).unwrap().execute(Value::from_json(&data), environment).output.ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_seed_gets_as_far_as_a_signature() {
        for seed in (super::KEYS.seeds)() {
            assert!(super::sign_with(&seed).unwrap().starts_with(b"-----BEGIN CERTIFICATE"), "{}", seed[0]);
        }
    }
}
