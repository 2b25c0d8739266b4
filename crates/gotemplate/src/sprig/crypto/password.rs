//! Hashing, deriving and encrypting with passwords.

use aes::{
    Aes256,
    cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyIvInit},
};
use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
    prelude::BASE64_STANDARD,
};
use ring::hmac;

use super::{CENTISECOND, random};
use crate::{
    Args, Call, Failure,
    sprig::{Answer, go::base},
};

const BCRYPT_COST: u32 = 10;
const BCRYPT_LONGEST: usize = 72;
const BCRYPT_BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::BCRYPT, NO_PAD);
const BLOCK: usize = 16;

pub(super) fn bcrypt(call: &mut Call<'_>, password: &[u8]) -> Result<String, Failure> {
    if password.len() > BCRYPT_LONGEST {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned());
    }
    call.step(6 * CENTISECOND)?;
    let salt = random(call)?;
    let terminated: Vec<u8> = password.iter().copied().chain([0]).take(BCRYPT_LONGEST).collect();
    let [hash @ .., _] = bcrypt::bcrypt(BCRYPT_COST, salt, &terminated);
    Ok(format!("$2a${BCRYPT_COST}${}{}", BCRYPT_BASE64.encode(salt), BCRYPT_BASE64.encode(hash)))
}

pub(super) fn htpasswd(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let user = args.bytes(0);
    if user.contains(&b':') {
        return Ok([b"invalid username: ", user].concat().into());
    }
    Ok([user, b":", bcrypt(call, args.bytes(1))?.as_bytes()].concat().into())
}

/// The Master Password algorithm.
pub(super) fn derive(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let shapes = match args.bytes(1) {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        other => return Ok([b"cannot find password template ", other].concat().into()),
    };
    call.step(20 * CENTISECOND)?;
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let (mut key, cost) = ([0; 64], scrypt::Params::new(15, 8, 2).map_err(Failure::new)?);
    scrypt::scrypt(args.bytes(2), &scoped(args.bytes(3)), &cost, &mut key).map_err(Failure::new)?;
    let site = [scoped(args.bytes(4)), (args.int(0) as u32).to_be_bytes().to_vec()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let mut choices = seed.as_ref().iter().map(|byte| usize::from(*byte));
    let shape = shapes.split(' ').cycle().nth(choices.next().unwrap_or(0)).unwrap_or_default();
    let characters =
        shape.bytes().zip(choices).filter_map(|(class, choice)| members(class).chars().cycle().nth(choice));
    Ok(String::from_iter(characters).into())
}

fn members(class: u8) -> &'static str {
    match class {
        b'C' => "BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => "aeiou",
        b'c' => "bcdfghjklmnpqrstvwxyz",
        b'a' => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => "0123456789",
        b'o' => "@&%?,=[]_:-+*$#!'^~;()/.",
        _ => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// The key is the password itself, cut or filled with zeros.
fn key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|position| password.get(position).copied().unwrap_or(0))
}

/// AES-256 in CBC mode, after a random initialisation vector.
pub(super) fn encrypt(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let mut text = args.bytes(1).to_vec();
    if text.is_empty() {
        return Ok("".into());
    }
    call.step(text.len() / 4)?;
    let padding = BLOCK - text.len() % BLOCK;
    text.resize(text.len() + padding, padding as u8);
    let vector: [u8; BLOCK] = random(call)?;
    let mut cipher = cbc::Encryptor::<Aes256>::new(&key(args.bytes(0)).into(), &vector.into());
    cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut text).0);
    Ok(BASE64_STANDARD.encode([&vector[..], &text].concat()).into())
}

/// Sprig believes the padding's last byte and checks no other, so a wrong password can give rubbish or an error.
pub(super) fn decrypt(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    const DAMAGED: &str = "cannot decrypt: the password is wrong or the data is damaged";
    if args.bytes(1).is_empty() {
        return Ok("".into());
    }
    call.step(args.bytes(1).len() / 4)?;
    let mut data = base::decode64(args.bytes(1)).map_err(Failure::new)?;
    let (vector, text) = data.split_first_chunk_mut::<BLOCK>().ok_or(DAMAGED)?;
    let (blocks, []) = Array::slice_as_chunks_mut(text) else { return Err(DAMAGED.into()) };
    cbc::Decryptor::<Aes256>::new(&key(args.bytes(0)).into(), &(*vector).into()).decrypt_blocks(blocks);
    let length = text.last().and_then(|padding| text.len().checked_sub((*padding).into())).ok_or(DAMAGED)?;
    Ok(text.split_at(length).0.into())
}
