//! Gives out a fork's addresses. They are the same in every fork of an environment.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::pool::Pool;
use crate::environment::{Environment, Service};
use crate::network::{OUTSIDE, Subnet};
use crate::{Problem, Result};

const UNUSABLE: [Subnet; 6] = [
    OUTSIDE,
    Subnet::v4(Ipv4Addr::UNSPECIFIED, 8),
    Subnet::v4(Ipv4Addr::LOCALHOST, 8),
    Subnet::v4(Ipv4Addr::new(224, 0, 0, 0), 3),
    Subnet { address: IpAddr::V6(Ipv6Addr::UNSPECIFIED), bits: 8 },
    // Link-local and multicast addresses.
    Subnet { address: IpAddr::V6(Ipv6Addr::new(0xfe00, 0, 0, 0, 0, 0, 0, 0)), bits: 7 },
];

/// Every container has an address in one common subnet. The members of a network that has a subnet
/// of its own have another in that, and one more if it has IPv6.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addresses {
    pub common: Subnet,
    /// By the network's name. Each holds the tests' address.
    pub subnets: BTreeMap<String, Subnet>,
    /// The same, for the networks that have IPv6.
    pub ipv6_subnets: BTreeMap<String, Subnet>,
    /// By the service's name. The first is the one at which the tests reach it.
    pub services: BTreeMap<String, Vec<Subnet>>,
}

impl Addresses {
    /// Where the tests are, as Docker's host is.
    pub fn host(&self) -> IpAddr {
        self.common.nth(1)
    }

    /// Where the routes and the fakes are. Ports 80 and 443 of [`Self::host`] stay free.
    pub fn gateway(&self) -> IpAddr {
        self.common.nth(0xff01)
    }

    /// The way to the allowed hosts.
    pub fn outlet(&self) -> IpAddr {
        self.common.nth(0xfffe)
    }

    /// Of one of the environment's services. With no network, its first.
    pub fn of(&self, service: &str, network: Option<&str>) -> IpAddr {
        let own = &self.services[service];
        let subnet = network.map(|name| *self.subnets.get(name).unwrap_or(&self.common));
        let found = own.iter().find(|it| subnet.is_some_and(|subnet| subnet.contains(it.address)));
        found.unwrap_or(&own[0]).address
    }

    /// The same in IPv6, if it has one.
    pub fn ipv6_of(&self, service: &str, network: Option<&str>) -> Option<IpAddr> {
        let mut own = self.services[service].iter().map(|it| it.address).filter(IpAddr::is_ipv6);
        let Some(network) = network else { return own.next() };
        let subnet = self.ipv6_subnets.get(network)?;
        own.find(|it| subnet.contains(*it))
    }
}

impl Environment {
    /// A service that is added at the end changes nobody's address, unless it asks for one.
    pub fn addresses(&self) -> Result<Addresses> {
        let memberships = self.services.iter().flat_map(|service| &service.network.networks);
        let in_order: Vec<_> = memberships.map(|it| it.network.as_str()).collect();
        let names = BTreeSet::from_iter(in_order.iter().copied());
        let ipv4 = Vec::from_iter(names.iter().map(|name| Pool::ipv4(self, name)));
        let mut ipv6 = Vec::from_iter(names.iter().filter_map(|name| Pool::ipv6(self, name)));
        ipv6.sort_by_key(|pool| in_order.iter().position(|name| *name == pool.network));
        let (subnets, given) = give_out(&ipv4, [])?;
        let private = (0..=u16::MAX).map(|n| Ipv6Addr::new(0xfd66, 0x6f72, 0x6b00, n, 0, 0, 0, 0));
        let (ipv6_subnets, given_ipv6) = give_out(&ipv6, private.map(|it| Subnet::new(it, 64)))?;

        let candidates = (18..32).map(|n| [172, n]).chain((0..=255).rev().map(|n| [10, n]));
        let candidates = candidates.chain((64..128).map(|n| [100, n]));
        let common = candidates
            .map(|[a, b]| Subnet::new(Ipv4Addr::new(a, b, 0, 0), 16))
            .find(|candidate| subnets.values().all(|taken| !taken.overlaps(*candidate)))
            .ok_or_else(|| Problem::new("the networks' subnets leave no private address free"))?;
        let own = |(service, index): (&Service, u128)| {
            let in_common = Subnet::new(common.nth(index), common.bits);
            let on = |name: &str| given.get(name)?.get(service.name.as_str()).copied();
            let named = service.network.networks.iter().map(|it| on(&it.network));
            let mut all: Vec<_> = named.map(|it| it.unwrap_or(in_common)).collect();
            all.push(in_common);
            all.extend(given.keys().filter_map(|name| on(name)));
            all.extend(
                given_ipv6.values().filter_map(|members| members.get(service.name.as_str())),
            );
            let mut seen = BTreeSet::new();
            all.retain(|it| seen.insert(it.address));
            (service.name.clone(), all)
        };
        let mut services: BTreeMap<_, Vec<_>> = self.services.iter().zip(2..).map(own).collect();
        for service in self.services.iter().filter(|it| it.container.network_owner().is_some()) {
            let holders = self.network_holder(service).map(|it| services[&it.name].clone());
            let tests = || vec![Subnet::new(common.nth(1), common.bits)];
            services.insert(service.name.clone(), holders.unwrap_or_else(tests));
        }
        Ok(Addresses { common, subnets, ipv6_subnets, services })
    }
}

/// By the network's name and then by the service's.
type Given<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Subnet>>;

/// The tests' address on each network that has a subnet, and its members'. One that names no
/// subnet gets the next of `spare` that is free, if there is one.
fn give_out<'a>(
    pools: &[Pool<'a>],
    spare: impl IntoIterator<Item = Subnet>,
) -> Result<(BTreeMap<String, Subnet>, Given<'a>)> {
    let mut named = BTreeMap::<&str, Subnet>::new();
    for pool @ Pool { network, .. } in pools {
        let Some((service, subnet)) = pool.subnet()? else { continue };
        let refuse = |why: String| {
            let what = format!("is on network {network:?}, whose subnet {subnet} overlaps {why}");
            Err(service.refuse(what).help("give it another subnet"))
        };
        if let Some((other, taken)) = named.iter().find(|(_, it)| it.overlaps(subnet)) {
            return refuse(format!("{taken} of network {other:?}"));
        }
        if let Some(reserved) = UNUSABLE.iter().find(|it| it.overlaps(subnet)) {
            return refuse(format!("the reserved {reserved}"));
        }
        named.insert(network, subnet);
    }
    let mut spare = spare.into_iter().filter(|it| named.values().all(|taken| !taken.overlaps(*it)));
    let (mut subnets, mut given) = (BTreeMap::new(), Given::new());
    for pool in pools {
        let Some(subnet) = named.get(pool.network).copied().or_else(|| spare.next()) else {
            continue;
        };
        let (host, members) = pool.assign(subnet)?;
        subnets.insert(pool.network.into(), host);
        given.insert(pool.network, members);
    }
    Ok((subnets, given))
}
