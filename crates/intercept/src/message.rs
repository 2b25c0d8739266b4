//! What the engine and the client say to each other: a line of JSON, and then the protocol's message if there is one.

use flatplane_api::composition::Step;
use flatplane_object::Object;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, PrivateKey, PublicKey};

/// A message from the engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Said {
    /// A call to answer, or a copy of one.
    Call(Box<Call>),
    /// Something for the terminal.
    Notice {
        /// The composite that it is about.
        composite: String,
        /// What there is to say.
        text: String,
    },
}

/// One call of the function.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// The composite that it is for.
    pub composite: String,
    /// The step that makes it.
    pub step: Step,
    /// The Function that the step names.
    pub function: Object,
    /// Whether secret values were taken out.
    pub withheld: bool,
    /// Why, if they were asked for.
    pub refusal: Option<String>,
    /// The key to seal the answer to. Nobody else sees it, so nobody else can answer. A copy has none.
    pub reply_key: Option<String>,
    /// The RunFunctionRequest, in protobuf.
    #[serde(skip)]
    pub request: Vec<u8>,
}

/// The RunFunctionResponse in protobuf, or why there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer(pub Result<Vec<u8>, String>);

impl Said {
    /// The text that only the holder of `key` can open.
    pub fn seal(&self, key: &PublicKey) -> Result<String, Error> {
        seal(self, if let Self::Call(call) = self { &call.request } else { &[] }, key)
    }

    /// The reverse of [`Self::seal`].
    pub fn open(sealed: &str, key: &PrivateKey) -> Result<Self, Error> {
        let (mut said, body) = open(sealed, key)?;
        if let Self::Call(call) = &mut said {
            call.request = body;
        }
        Ok(said)
    }
}

impl Answer {
    /// The text that only the holder of `key` can open.
    pub fn seal(&self, key: &PublicKey) -> Result<String, Error> {
        seal(&self.0.as_ref().err(), self.0.as_deref().unwrap_or_default(), key)
    }

    /// The reverse of [`Self::seal`].
    pub fn open(sealed: &str, key: &PrivateKey) -> Result<Self, Error> {
        let (failure, body): (Option<String>, _) = open(sealed, key)?;
        Ok(Self(failure.map_or(Ok(body), Err)))
    }
}

fn seal(head: &impl Serialize, body: &[u8], key: &PublicKey) -> Result<String, Error> {
    key.seal(&[&serde_json::to_vec(head).map_err(Error::content)?, &b"\n"[..], body].concat())
}

fn open<T: DeserializeOwned>(sealed: &str, key: &PrivateKey) -> Result<(T, Vec<u8>), Error> {
    let plain = key.open(sealed)?;
    let mut parts = plain.splitn(2, |byte| *byte == b'\n');
    let head = serde_json::from_slice(parts.next().unwrap_or_default()).map_err(Error::content)?;
    Ok((head, parts.next().unwrap_or_default().to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_arrives_as_it_was_given() {
        let key = PrivateKey::generate();
        for answer in [Ok(b"\n\0\n".to_vec()), Ok(Vec::new()), Err("two\nlines".to_owned())].map(Answer) {
            assert_eq!(Answer::open(&answer.seal(&key.public()).unwrap(), &key), Ok(answer));
        }
    }
}
