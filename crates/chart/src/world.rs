//! The clock, randomness and the cluster, as a template meets them: it is refused.

use std::{cell::Cell, net::IpAddr, time::SystemTime};

use flatplane_gotemplate::{Environment, Failure, Host};

/// How many random bytes a rehearsal may have: enough for names, and too few to spend time on a key.
const REHEARSED_BYTES: usize = 1024;

/// What one run knows of the outside.
#[derive(Default)]
pub(crate) struct World {
    /// The run's output is thrown away, so it gets made-up answers in place of refusals.
    is_rehearsal: bool,
    /// Whether `<no value>` is cut out of the output, as Helm does.
    pub(crate) cuts_no_value: bool,
    /// What the running function read, and should not have.
    read: Cell<Option<&'static str>>,
    refused: Cell<bool>,
    random_bytes: Cell<usize>,
}

impl World {
    pub(crate) fn for_chart() -> Self {
        Self { cuts_no_value: true, ..Self::default() }
    }

    pub(crate) fn for_rehearsal() -> Self {
        Self { is_rehearsal: true, ..Self::for_chart() }
    }

    pub(crate) fn environment(&self) -> Environment<'_> {
        Environment { host: self, state: self }
    }

    /// Notes that the running function reads `what`, which will fail it.
    pub(crate) fn read(&self, what: &'static str) {
        if !self.is_rehearsal {
            self.read.set(Some(what));
        }
    }

    /// Whether a function was refused since this was last asked.
    pub(crate) fn take_refusal(&self) -> bool {
        self.refused.take()
    }

    /// Whether a rehearsal failed for want of randomness.
    pub(crate) fn is_spent(&self) -> bool {
        self.random_bytes.get() > REHEARSED_BYTES
    }
}

impl Host for World {
    fn now(&self) -> SystemTime {
        self.read("the clock");
        SystemTime::UNIX_EPOCH
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        self.read("randomness");
        let before = self.random_bytes.replace(self.random_bytes.get().saturating_add(bytes.len()));
        bytes.iter_mut().zip(before..).for_each(|(byte, count)| *byte = count as u8);
        if self.is_rehearsal && !self.is_spent() { Ok(()) } else { Err("there is no randomness".into()) }
    }

    fn lookup_host(&self, _: &str) -> Result<Vec<IpAddr>, Failure> {
        Err("names are not resolved".into())
    }

    fn after_call(&self) -> Result<(), Failure> {
        let Some(what) = self.read.take() else { return Ok(()) };
        self.refused.set(true);
        Err(format!("it reads {what}, which is refused: each render must give the same output").into())
    }
}
