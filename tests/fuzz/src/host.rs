//! What templates see of the machine, so that an input does the same each time.

use std::{cell::RefCell, net::IpAddr, time::SystemTime};

use flatplane_gotemplate::{Failure, Host};

/// Its random bytes are seeded. They must differ from call to call: RSA draws until it gets a number that fits.
pub(crate) struct Predictable(RefCell<fastrand::Rng>);

impl Default for Predictable {
    fn default() -> Self {
        Self(fastrand::Rng::with_seed(1).into())
    }
}

impl Host for Predictable {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        self.0.borrow_mut().fill(bytes);
        Ok(())
    }

    fn lookup_host(&self, _: &str) -> Result<Vec<IpAddr>, Failure> {
        Err("there is no network".into())
    }
}
