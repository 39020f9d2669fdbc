//! A range of IPv4 addresses.

use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Subnet {
    /// Any of its addresses. On an interface, the interface's own.
    pub address: Ipv4Addr,
    pub bits: u8,
}

impl Subnet {
    pub const fn new(address: Ipv4Addr, bits: u8) -> Self {
        Self { address, bits }
    }

    fn host_mask(self) -> u32 {
        u32::MAX.checked_shr(self.bits.into()).unwrap_or(0)
    }

    pub fn first(self) -> Ipv4Addr {
        (self.address.to_bits() & !self.host_mask()).into()
    }

    pub fn last(self) -> Ipv4Addr {
        (self.address.to_bits() | self.host_mask()).into()
    }

    pub fn nth(self, index: u32) -> Ipv4Addr {
        self.first().to_bits().wrapping_add(index).into()
    }

    pub fn contains(self, address: Ipv4Addr) -> bool {
        (self.first()..=self.last()).contains(&address)
    }

    /// Whether an interface can have the address.
    pub fn has_host(self, address: Ipv4Addr) -> bool {
        self.first() < address && address < self.last()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.contains(other.first()) || other.contains(self.first())
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.first(), self.bits)
    }
}
