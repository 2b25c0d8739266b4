//! What recorded answers cannot show of the sprig functions: their names, their bounds, and the unrepeatable ones.
#![expect(clippy::unwrap_used, reason = "this is test code")]

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr},
    time::{Duration, SystemTime},
};

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use flatplane_gotemplate::{Environment, Failure, Host, Limit, Outcome, Value, sprig};
use regex::Regex;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};

use crate::fixture::{FixedHost, execute, parse, render};

/// Knows one host name, and gives a certificate a chosen time and serial number.
#[derive(Default)]
struct Replay {
    now: u64,
    serial: Vec<u8>,
    otherwise: FixedHost,
}

impl Host for Replay {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.now)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        if bytes.len() != self.serial.len() {
            return self.otherwise.fill_random(bytes);
        }
        bytes.copy_from_slice(&self.serial);
        Ok(())
    }

    fn lookup_host(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        Ok(Vec::from_iter((name == "localhost").then_some(Ipv4Addr::LOCALHOST.into())))
    }
}

impl Replay {
    fn run(&self, source: &str, data: &serde_json::Value) -> Outcome {
        parse(source).unwrap().execute(Value::from_json(data), Environment { host: self, state: &() })
    }
}

fn recorded_certificates() -> serde_json::Value {
    serde_json::from_str(include_str!("sprig_certificates.json")).unwrap()
}

/// The encoded elements of a DER sequence.
fn elements(der: &[u8]) -> Vec<Vec<u8>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|item| item.read_der())).unwrap()
}

fn bits(der: &[u8]) -> Vec<u8> {
    yasna::parse_der(der, |reader| reader.read_bitvec_bytes()).unwrap().0
}

fn number(der: &[u8]) -> num_bigint::BigUint {
    num_bigint::BigUint::from_bytes_be(&yasna::parse_der(der, |reader| reader.read_bigint_bytes()).unwrap().0)
}

#[test]
fn the_names_are_sprigs() {
    let mut ours: Vec<_> = sprig::functions().iter().map(|function| function.name).collect();
    ours.sort_unstable();
    assert_eq!(ours, include_str!("sprig_names.txt").lines().skip(1).collect::<Vec<_>>());
}

#[test]
fn keys_and_values_are_in_order() {
    assert_eq!(render(r#"{{$d := dict "b" 1 "c" 3 "a" 2}}{{keys $d}}{{values $d}}"#).unwrap(), "[a b c][2 1 3]");
}

#[test]
fn unrepeatable_results_have_their_shape_and_are_reported() {
    const CLOCK: (bool, bool) = (true, false);
    const RANDOM: (bool, bool) = (false, true);
    for (call, shape, read) in [
        ("now", r"2023-11-14 22:13:20 \+0000 UTC m=\+0\.0{9}", CLOCK),
        (r#"date "2006" "1999-01-01""#, "2023", CLOCK),
        (r#"date "2006" 0"#, "1970", (false, false)),
        ("ago 1699996339", "1h1m1s", CLOCK),
        (r#"toDate "2006" "2020" | durationRound"#, "3y", CLOCK),
        ("randAlpha 300", "[A-Za-z]{300}", RANDOM),
        ("randAlphaNum 300", "[A-Za-z0-9]{300}", RANDOM),
        ("randNumeric 300", "[0-9]{300}", RANDOM),
        ("randAscii 300", "[ -~]{300}", RANDOM),
        ("randBytes 4", "[A-Za-z0-9+/]{6}==", RANDOM),
        ("uuidv4", "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", RANDOM),
        (r#"encryptAES "a" "b""#, "[A-Za-z0-9+/]{43}=", RANDOM),
        (r#"htpasswd "me" "b""#, r"me:\$2a\$10\$[A-Za-z0-9./]{53}", RANDOM),
        (r#"genPrivateKey "ecdsa""#, "-----BEGIN EC PRIVATE KEY-----\n(?s:.*)", RANDOM),
        (r#"genPrivateKey "ed25519""#, "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIE(?s:.*)", RANDOM),
    ] {
        let outcome = execute(&parse(&format!("{{{{{call}}}}}")).unwrap(), Value::Nil);
        let output = String::from_utf8(outcome.output.unwrap()).unwrap();
        assert!(Regex::new(&format!("^{shape}$")).unwrap().is_match(&output), "{call} gave {output}");
        assert_eq!((outcome.read_clock, outcome.read_randomness), read, "{call}");
    }
}

#[test]
fn random_functions_reach_every_result() {
    for (call, count) in [("randInt -2 3", 5), (r#"shuffle "aé世""#, 6), ("randAlphaNum 1", 62), ("randAscii 1", 95)]
    {
        let output = render(&format!("{{{{range 1500}}}}{{{{{call}}}}}\n{{{{end}}}}")).unwrap();
        assert_eq!(output.lines().collect::<BTreeSet<_>>().len(), count, "{call}");
    }
}

#[test]
fn a_host_name_is_looked_up_by_the_embedder() {
    let source = r#"{{getHostByName "localhost"}}"#;
    let found = Replay::default().run(source, &serde_json::Value::Null);
    assert_eq!((found.output, found.read_randomness), (Ok(b"127.0.0.1".into()), true));
    let refused = execute(&parse(source).unwrap(), Value::Nil);
    assert_eq!((refused.output.is_err(), refused.read_randomness), (true, true));
}

#[test]
fn bcrypt_gives_gos_hash_given_its_salt() {
    let hash = "$2a$10$NTDCmt9k.NsldWTA4bZA/OGYXKjxv4Y.NsfF.jmWYcvtiT/jjp7Iq";
    let salt = GeneralPurpose::new(&alphabet::BCRYPT, NO_PAD).decode(&hash[7..29]).unwrap();
    let outcome =
        Replay { serial: salt, ..Replay::default() }.run(r#"{{bcrypt "pässword"}}"#, &serde_json::Value::Null);
    assert_eq!(outcome.output.unwrap(), hash.as_bytes());
}

#[test]
fn certificates_are_gos_given_its_time_and_serial_number() {
    let recorded = recorded_certificates();
    for case in recorded["cases"].as_array().unwrap() {
        let serial = hex::decode(case["serial"].as_str().unwrap()).unwrap();
        let host = Replay { now: case["now"].as_u64().unwrap(), serial, ..Replay::default() };
        let output = host.run(case["template"].as_str().unwrap(), &recorded["data"]).output.unwrap();
        assert_eq!(String::from_utf8(output).unwrap(), case["output"], "{}", case["template"]);
    }
}

#[test]
fn gos_keys_are_written_back_unchanged() {
    let data = &recorded_certificates()["data"];
    for kind in ["rsa", "ecdsa", "ed25519"] {
        let output = Replay::default().run(&format!(r#"{{{{(genCAWithKey "a" 1 .{kind}).Key}}}}"#), data).output;
        assert_eq!(String::from_utf8(output.unwrap()).unwrap(), data[kind], "{kind}");
    }
}

#[test]
fn a_new_authority_signs_a_new_rsa_key() {
    let source =
        r#"{{$ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa")}}{{$leaf := genSignedCert "a" nil nil 1 $ca}}"#;
    let output = render(&[source, "{{$ca.Cert}}{{$leaf.Cert}}{{$leaf.Key}}"].concat()).unwrap();
    let blocks: Vec<_> = pem::parse_many(output).unwrap().iter().map(|block| elements(block.contents())).collect();
    let [authority, leaf, key] = blocks.as_slice() else { panic!("there are {} blocks", blocks.len()) };
    let public_key = |certificate: &[Vec<u8>]| bits(&elements(&elements(&certificate[0])[6])[1]);
    UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, public_key(authority)).verify(&leaf[0], &bits(&leaf[2])).unwrap();
    assert_eq!(elements(&public_key(leaf)), key[1..3]);
    assert_eq!((number(&key[1]).bits(), number(&key[4]) * number(&key[5])), (2048, number(&key[1])));
}

#[test]
fn a_dsa_key_is_consistent() {
    // The search for primes is a matter of luck. From this point in the fixture's randomness it is short.
    let block = pem::parse(render(r#"{{$_ := randBytes 200}}{{genPrivateKey "dsa"}}"#).unwrap()).unwrap();
    let numbers: Vec<_> = elements(block.contents()).iter().map(|der| number(der)).collect();
    let [_, p, q, g, y, x] = numbers.as_slice() else { panic!("there are {} numbers", numbers.len()) };
    assert_eq!((block.tag(), p.bits(), q.bits()), ("DSA PRIVATE KEY", 2048, 256));
    assert_eq!((g.modpow(q, p), &g.modpow(x, p)), (1_u8.into(), y));
}

#[test]
fn errors_do_not_quote_what_may_be_secret() {
    for call in ["urlParse", "mustFromJson", r#"mustToDate "2006""#, "semver", r#"genCAWithKey "a" 1"#] {
        let error = render(&format!(r#"{{{{{call} "x://me:hunter2@h:port"}}}}"#)).unwrap_err();
        assert!(!error.message.contains("hunter2"), "{}", error.message);
    }
}

#[test]
fn what_would_be_vast_is_refused() {
    const VALUES: &str = r#"{{$s := repeat 100000 "x"}}{{$lines := repeat 100000 "\n"}}
        {{$cycle := dict}}{{$_ := set $cycle "a" $cycle}}
        {{$wide := dict "a" 1}}{{range 64}}{{$wide = dict "a" $wide "b" $wide}}{{end}}"#;
    for (call, limit) in [
        ("until 9223372036854775807", Limit::List),
        ("untilStep 9223372036854775807 -9223372036854775808 -1", Limit::List),
        ("seq 1000000000000", Limit::List),
        ("repeat 9223372036854775807 $s", Limit::String),
        (r#"indent 9223372036854775807 """#, Limit::String),
        ("nindent 100000 $lines", Limit::String),
        ("randAlpha 9223372036854775807", Limit::String),
        ("randBytes 9223372036854775807", Limit::String),
        (r#"replace "" $s $s"#, Limit::String),
        ("wrapWith 1 $s $s", Limit::String),
        ("join $s (until 1000)", Limit::String),
        (r#"regexReplaceAll "x{100}" $s (print "${0}" $s)"#, Limit::String),
        (r#"regexMatch (repeat 100 "\\pL{1000}") "a""#, Limit::Steps),
        (r#"regexFindAll "x" (repeat 10 $s) -1"#, Limit::Steps),
        (r#"splitList "" (repeat 11 $s)"#, Limit::List),
        (r#"fromJson (repeat 100000 "[")"#, Limit::ValueDepth),
        ("uniq (chunk 1 (until 10000))", Limit::Steps),
        ("deepCopy $cycle", Limit::ValueDepth),
        ("merge $cycle $cycle", Limit::ValueDepth),
        ("toPrettyJson $cycle", Limit::ValueDepth),
        ("quote $cycle", Limit::ValueDepth),
        ("deepCopy $wide", Limit::Allocated),
        ("mergeOverwrite $wide $wide", Limit::Steps),
        (&format!("mulf {}", "1.1e-300 ".repeat(5000)), Limit::Steps),
    ] {
        let error = render(&format!("{VALUES}{{{{{call}}}}}")).unwrap_err();
        assert_eq!(error.limit, Some(limit), "{call:.60}: {}", error.message);
    }
}
