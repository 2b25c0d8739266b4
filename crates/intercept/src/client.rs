//! The developer's side of an intercept.

mod composite;
mod inbox;
mod local;
mod session;

use std::time::Duration;

use flatplane_function::{Request, Response};
use flatplane_object::Kind;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

pub use self::{
    composite::{Named, find_composite},
    local::Local,
    session::{Session, Wish},
};
use crate::Call;

/// An intercept cannot begin, or has ended.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// What happens during an intercept.
#[derive(Debug)]
pub enum News<'a> {
    /// A call has come, or a copy of one.
    Called(&'a Call, &'a Request),
    /// The local function has answered it after this long, or has failed to.
    Answered(&'a Call, Result<&'a Response, &'a str>, Duration),
    /// The call waits for the local function, for this reason.
    Waiting(&'a Call, &'a str),
    /// The engine no longer waits for the answer.
    Withdrawn(&'a str),
    /// The engine has something to say about a composite.
    Notice {
        /// The composite.
        composite: &'a str,
        /// What it says.
        text: &'a str,
    },
    /// The local function has started again.
    Restarted,
    /// Something has gone wrong that does not end the intercept.
    Trouble(&'a str),
}

fn api(client: &kube::Client, kind: &Kind, plural: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk(kind.group(), kind.version(), kind.name());
    Api::all_with(client.clone(), &ApiResource::from_gvk_with_plural(&kind, plural))
}

fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// The server's own words, or the innermost cause.
fn explain(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    format!("cannot reach the API server: {}", causes.last().unwrap_or(error))
}
