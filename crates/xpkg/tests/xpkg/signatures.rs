//! Signatures and attestations, laid out as cosign lays them out.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_test_support::{package::Package, registry::Guard};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

use crate::{FUNCTION, World, assert_fails};

const IN_TOTO: &str = "application/vnd.in-toto+json";

fn authority(secret: &str, hash: &str) -> Value {
    json!({"name": secret, "key": {"secretRef": {"name": secret, "key": "cosign.pub"}, "hashAlgorithm": hash}})
}

impl World {
    fn require(&mut self, authorities: Value) {
        let (host, cosign) = (self.registry.host().to_owned(), json!({"authorities": authorities}));
        self.cluster.image_config(
            "signed",
            &[&host],
            json!({"verification": {"provider": "Cosign", "cosign": cosign}}),
        );
    }

    fn key(&mut self, name: &str, algorithm: &'static rcgen::SignatureAlgorithm) -> KeyPair {
        let key = KeyPair::generate_for(algorithm).unwrap();
        self.cluster.secret(
            name,
            "cosign.pub",
            &pem::encode(&pem::Pem::new("PUBLIC KEY", key.subject_public_key_info())),
        );
        key
    }

    async fn attach(&self, image: &str, suffix: &str, payload: &str, signature: &str) {
        let mut layer = self.registry.push_blob("app", "application/json", payload.as_bytes()).await;
        layer["annotations"] = json!({"dev.cosignproject.cosign/signature": signature});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": self.registry.push_blob("app", "application/vnd.oci.image.config.v1+json", b"{}").await,
            "layers": [layer],
        });
        self.registry.push_manifest("app", &format!("{}.{suffix}", image.replace(':', "-")), &manifest).await;
    }

    async fn sign(&self, key: &KeyPair, image: &str, named: &str) {
        let payload = json!({"critical": {"image": {"docker-manifest-digest": named}}}).to_string();
        self.attach(image, "sig", &payload, &BASE64_STANDARD.encode(key.sign(payload.as_bytes()).unwrap())).await;
    }

    async fn attest(&self, key: &KeyPair, image: &str, named: &str, predicate: &str) {
        let subject = json!({"digest": {"sha256": named.trim_start_matches("sha256:")}});
        let statement = json!({"subject": [subject], "predicateType": predicate}).to_string();
        let signature = key.sign(format!("DSSEv1 28 {IN_TOTO} {} {statement}", statement.len()).as_bytes()).unwrap();
        let (payload, signature) = (BASE64_STANDARD.encode(statement), BASE64_STANDARD.encode(signature));
        let envelope = json!({"payloadType": IN_TOTO, "payload": payload, "signatures": [{"sig": signature}]});
        self.attach(image, "att", &envelope.to_string(), "").await;
    }
}

#[tokio::test]
async fn only_a_signature_by_the_key_for_this_digest_passes_even_if_the_package_is_cached() {
    let mut world = World::new(Guard::Plain).await;
    let digest = Package::new(FUNCTION).push(&world.registry, "app", "v1").await;
    world.get("app:v1").await.unwrap();
    world.key("ours", &rcgen::PKCS_ED25519);
    world.require(json!([authority("ours", "sha256")]));
    assert_fails(
        world.get("app:v1").await,
        "under the ImageConfig signed: authority \"ours\": the image has no signature",
    );

    for (algorithm, hash) in [
        (&rcgen::PKCS_ECDSA_P256_SHA256, "sha256"),
        (&rcgen::PKCS_ECDSA_P384_SHA384, " SHA384"),
        (&rcgen::PKCS_ED25519, "sha256"),
    ] {
        let (key, other) = (world.key("ours", algorithm), world.key("theirs", algorithm));
        world.require(json!([authority("ours", hash)]));
        world.sign(&other, &digest, &digest).await;
        assert_fails(world.get("app:v1").await, "no signature was made with its key");
        world.sign(&key, &digest, &format!("sha256:{}", "0".repeat(64))).await;
        assert_fails(world.get("app:v1").await, "its signature is for another image");
        world.sign(&key, &digest, &digest).await;
        world.get("app:v1").await.unwrap();
    }

    world.registry.stop();
    world.get("app:v1").await.unwrap();
    world.key("ours", &rcgen::PKCS_ED25519);
    assert!(world.get("app:v1").await.is_err());
}

#[tokio::test]
async fn what_cannot_be_checked_fails_and_one_authority_is_enough() {
    let mut world = World::new(Guard::Plain).await;
    let digest = Package::new(FUNCTION).push(&world.registry, "app", "v1").await;
    let key = world.key("ours", &rcgen::PKCS_ECDSA_P256_SHA256);
    world.cluster.secret("private", "cosign.pub", &key.serialize_pem());
    world.cluster.secret("odd", "key.pem", "");
    world.sign(&key, &digest, &digest).await;
    for (unusable, why) in [
        (json!({"name": "ci", "keyless": {"identities": []}}), "cannot check keyless signatures"),
        (json!({"name": "anybody"}), "it has no key"),
        (authority("missing", "sha256"), "does not exist"),
        (authority("odd", "sha256"), "has no key cosign.pub"),
        (authority("private", "sha256"), "it is not a public key"),
        (authority("ours", "sha224"), "cannot check this type of key"),
        (authority("ours", "sha384"), "no signature was made with its key"),
    ] {
        world.require(json!([unusable]));
        assert_fails(world.get("app:v1").await, why);
        world.require(json!([unusable, authority("ours", "sha256")]));
        world.get("app:v1").await.unwrap();
    }
    world.require(json!([]));
    assert_fails(world.get("app:v1").await, "it has no spec.verification.cosign.authorities");
}

#[tokio::test]
async fn an_attestation_must_be_by_the_key_for_this_digest_and_of_a_listed_type() {
    let mut world = World::new(Guard::Plain).await;
    let digest = Package::new(FUNCTION).push(&world.registry, "app", "v1").await;
    let (key, other) = (world.key("ours", &rcgen::PKCS_ED25519), world.key("theirs", &rcgen::PKCS_ED25519));
    let mut rule = authority("ours", "sha256");
    rule["attestations"] = json!([{"name": "a", "predicateType": "vuln"}, {"name": "b", "predicateType": "spdxjson"}]);
    world.require(json!([rule]));
    let spdx = "https://spdx.dev/Document";

    world.sign(&key, &digest, &digest).await;
    assert_fails(world.get("app:v1").await, "the image has no attestation");
    world.attest(&other, &digest, &digest, spdx).await;
    assert_fails(world.get("app:v1").await, "no attestation was made with its key");
    world.attest(&key, &digest, "sha256:00", spdx).await;
    assert_fails(world.get("app:v1").await, "its attestation is for another image");
    world.attest(&key, &digest, &digest, "https://example.org/other").await;
    assert_fails(world.get("app:v1").await, "it made no attestation of the type");
    world.attest(&key, &digest, &digest, spdx).await;
    world.get("app:v1").await.unwrap();
}
