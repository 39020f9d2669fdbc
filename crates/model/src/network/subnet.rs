//! A range of IPv4 or IPv6 addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Subnet {
    /// Any of its addresses. On an interface, the interface's own.
    pub address: IpAddr,
    pub bits: u8,
}

impl Subnet {
    pub fn new(address: impl Into<IpAddr>, bits: u8) -> Self {
        Self { address: address.into(), bits }
    }

    pub const fn v4(address: Ipv4Addr, bits: u8) -> Self {
        Self { address: IpAddr::V4(address), bits }
    }

    /// Its address as a number, and the bits of that which tell its hosts apart.
    fn numbers(self) -> (u128, u128) {
        let (own, all) = match self.address {
            IpAddr::V4(it) => (it.to_bits().into(), u32::MAX.into()),
            IpAddr::V6(it) => (it.to_bits(), u128::MAX),
        };
        (own, all.checked_shr(self.bits.into()).unwrap_or(0))
    }

    pub fn first(self) -> IpAddr {
        self.nth(0)
    }

    pub fn last(self) -> IpAddr {
        self.nth(self.numbers().1)
    }

    pub fn nth(self, index: u128) -> IpAddr {
        let (own, host_mask) = self.numbers();
        let number = (own & !host_mask).wrapping_add(index);
        match self.address {
            IpAddr::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
            IpAddr::V6(_) => Ipv6Addr::from_bits(number).into(),
        }
    }

    pub fn addresses(self) -> impl Iterator<Item = IpAddr> {
        (0..=self.numbers().1).map(move |index| self.nth(index))
    }

    pub fn contains(self, address: IpAddr) -> bool {
        (self.first()..=self.last()).contains(&address)
    }

    /// Whether an interface can have the address. IPv6 has no broadcast address.
    pub fn has_host(self, address: IpAddr) -> bool {
        let is_broadcast = address.is_ipv4() && address == self.last();
        self.contains(address) && address != self.first() && !is_broadcast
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
