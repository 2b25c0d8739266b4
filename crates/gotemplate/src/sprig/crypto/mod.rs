//! Passwords, encryption, keys and certificates.

mod certificate;
mod der;
mod key;
mod password;
mod x509;

use rsa::rand_core::{TryCryptoRng, TryRng};

use self::key::Key;
use super::{INT, STRING};
use crate::{Call, Failure, Function, Type};

const LIST: Type = Type::LIST;
const CERTIFICATE: Type = Type::Named(certificate::TYPE_NAME);

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", &[STRING], |call, args| Ok(password::bcrypt(call, args.bytes(0))?.into())),
    Function::new("htpasswd", &[STRING, STRING], password::htpasswd),
    Function::new("derivePassword", &[Type::Uint32, STRING, STRING, STRING, STRING], password::derive),
    Function::new("encryptAES", &[STRING, STRING], password::encrypt),
    Function::new("decryptAES", &[STRING, STRING], password::decrypt),
    Function::new("genPrivateKey", &[STRING], |call, args| {
        Ok(match args.bytes(0) {
            b"" | b"rsa" => Key::new_rsa(call, 4096)?.pem().into(),
            b"dsa" => Key::new_dsa(call)?.pem().into(),
            b"ecdsa" => Key::new_ecdsa(call)?.pem().into(),
            b"ed25519" => Key::new_ed25519(call)?.pem().into(),
            other => [b"Unknown type ", other].concat().into(),
        })
    }),
    Function::new("buildCustomCert", &[STRING, STRING], certificate::custom),
    Function::new("genCA", &[STRING, INT], certificate::authority),
    Function::new("genCAWithKey", &[STRING, INT, STRING], certificate::authority),
    Function::new("genSelfSignedCert", &[STRING, LIST, LIST, INT], certificate::self_signed),
    Function::new("genSelfSignedCertWithKey", &[STRING, LIST, LIST, INT, STRING], certificate::self_signed),
    Function::new("genSignedCert", &[STRING, LIST, LIST, INT, CERTIFICATE], certificate::signed),
    Function::new("genSignedCertWithKey", &[STRING, LIST, LIST, INT, CERTIFICATE, STRING], certificate::signed),
];

/// The charge for a hundredth of a second. These functions are slow by design, and at the usual rate one RSA key would
/// use up a run; at this one a run can spend about ten seconds on them.
const CENTISECOND: usize = 5_000;

/// The run's randomness, for the RustCrypto crates.
struct Randomness<'a, 'c>(&'a mut Call<'c>);

impl TryRng for Randomness<'_, '_> {
    type Error = Failure;

    fn try_next_u32(&mut self) -> Result<u32, Failure> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Failure> {
        random(self.0).map(u64::from_le_bytes)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Failure> {
        self.0.fill_random(bytes)
    }
}

impl TryCryptoRng for Randomness<'_, '_> {}

fn random<const N: usize>(call: &mut Call<'_>) -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    call.fill_random(&mut bytes).map(|()| bytes)
}
