//! What templates see of the machine, so that an input does the same each time.

use std::{net::IpAddr, time::SystemTime};

use flatplane_gotemplate::{Failure, Host};

pub(crate) struct Predictable;

impl Host for Predictable {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), Failure> {
        bytes.iter_mut().zip((0..=u8::MAX).cycle()).for_each(|(byte, next)| *byte = next);
        Ok(())
    }

    fn lookup_host(&self, _: &str) -> Result<Vec<IpAddr>, Failure> {
        Err("there is no network".into())
    }
}
