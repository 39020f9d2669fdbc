//! How a service is connected, and which hosts lie beyond a fork.

mod subnet;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

pub use self::subnet::Subnet;

/// Inside a fork, these stand for the allowed hosts. No real host has one.
pub const OUTSIDE: Subnet = Subnet::v4(FIRST_OUTSIDE, 16);
pub const FIRST_OUTSIDE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceNetwork {
    /// With none, it is on all of the environment's.
    pub networks: Vec<Membership>,
    pub published: Vec<PublishedPort>,
    /// Names that only this service knows, each with the key of the one that it leads to.
    pub links: BTreeMap<String, String>,
    pub extra_hosts: Vec<ExtraHost>,
    /// Asked for the names that the fork doesn't know.
    pub dns_servers: Vec<IpAddr>,
    pub dns_search: Vec<String>,
    pub dns_options: Vec<String>,
    pub mac_address: Option<[u8; 6]>,
    /// The key that it shares with the other replicas.
    pub replica_of: Option<String>,
}

/// A service's place on a network. What is said of the network itself, any member may say.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    pub network: String,
    /// Names on this network alone. Several services may have one.
    pub aliases: Vec<String>,
    #[serde(flatten)]
    pub ipv4: Addressing,
    /// With this, the network has IPv6 as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub ipv6: Option<Addressing>,
    /// Whether the network has no way out.
    pub internal: bool,
    /// Whether members can look each other up, which they can't on Docker's default bridge.
    pub names: bool,
}

/// What a member says of addresses, in one version of IP.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Addressing {
    pub address: Option<IpAddr>,
    pub subnet: Option<Subnet>,
    /// The part of the subnet from which members with no `address` get theirs.
    pub range: Option<Subnet>,
    /// The tests' address in the subnet.
    pub gateway: Option<IpAddr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PublishedPort {
    /// None for every address of the tests.
    pub address: Option<IpAddr>,
    /// It takes the first of these that is free.
    pub ports: (u16, u16),
    pub target: u16,
}

/// A line of /etc/hosts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ExtraHost {
    pub hostname: String,
    /// None for that of the tests.
    pub address: Option<IpAddr>,
}

/// A name that is let through to the real network.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AllowedHost {
    /// Written as a route's is.
    pub hostname: String,
    pub ports: Vec<u16>,
    /// Where it leads, in place of a look-up. Only this can be the machine's own or link-local.
    pub address: Option<IpAddr>,
}

impl ServiceNetwork {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
