//! Gives out a fork's addresses. They are the same in every fork of an environment.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use crate::environment::{Environment, Service};
use crate::network::{Membership, OUTSIDE, Subnet};
use crate::{Problem, Result};

const UNUSABLE: [Subnet; 4] = [
    OUTSIDE,
    Subnet::new(Ipv4Addr::UNSPECIFIED, 8),
    Subnet::new(Ipv4Addr::LOCALHOST, 8),
    Subnet::new(Ipv4Addr::new(224, 0, 0, 0), 3),
];

/// Every container has an address in one common subnet. The members of a network that has a subnet
/// of its own have another in that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addresses {
    pub common: Subnet,
    /// By the network's name. Each holds the tests' address.
    pub subnets: BTreeMap<String, Subnet>,
    /// By the service's name. The first is the one at which the tests reach it.
    pub services: BTreeMap<String, Vec<Subnet>>,
}

impl Addresses {
    /// Where the tests are, as Docker's host is.
    pub fn host(&self) -> Ipv4Addr {
        self.common.nth(1)
    }

    /// Where the routes and the fakes are. Ports 80 and 443 of [`Self::host`] stay free.
    pub fn gateway(&self) -> Ipv4Addr {
        self.common.nth(0xff01)
    }

    /// The way to the allowed hosts.
    pub fn outlet(&self) -> Ipv4Addr {
        self.common.nth(0xfffe)
    }

    /// Of one of the environment's services. With no network, its first.
    pub fn of(&self, service: &str, network: Option<&str>) -> Ipv4Addr {
        let own = &self.services[service];
        let subnet = network.map(|name| *self.subnets.get(name).unwrap_or(&self.common));
        let found = own.iter().find(|it| subnet.is_some_and(|subnet| subnet.contains(it.address)));
        found.unwrap_or(&own[0]).address
    }
}

impl Environment {
    /// A service that is added at the end changes nobody's address, unless it asks for one.
    pub fn addresses(&self) -> Result<Addresses> {
        let memberships = self.services.iter().flat_map(|service| &service.network.networks);
        let names: BTreeSet<_> = memberships.map(|it| it.network.as_str()).collect();
        let (mut subnets, mut given) = (BTreeMap::<String, Subnet>::new(), BTreeMap::new());
        for name in names {
            let Some((service, subnet)) = self.subnet(name)? else { continue };
            let refuse = |why: String| {
                let what = format!("is on network {name:?}, whose subnet {subnet} overlaps {why}");
                Err(service.refuse(what).help("give it another subnet"))
            };
            if let Some((other, taken)) = subnets.iter().find(|(_, it)| it.overlaps(subnet)) {
                return refuse(format!("{taken} of network {other:?}"));
            }
            if let Some(reserved) = UNUSABLE.iter().find(|it| it.overlaps(subnet)) {
                return refuse(format!("the reserved {reserved}"));
            }
            let (host, members) = self.assign(name, subnet)?;
            subnets.insert(name.into(), Subnet::new(host, subnet.bits));
            given.insert(name, members);
        }

        let candidates = (18..32).map(|n| [172, n]).chain((0..=255).rev().map(|n| [10, n]));
        let candidates = candidates.chain((64..128).map(|n| [100, n]));
        let common = candidates
            .map(|[a, b]| Subnet::new(Ipv4Addr::new(a, b, 0, 0), 16))
            .find(|candidate| subnets.values().all(|taken| !taken.overlaps(*candidate)))
            .ok_or_else(|| Problem::new("the networks' subnets leave no private address free"))?;
        let own = |(service, index): (&Service, u32)| {
            let in_common = Subnet::new(common.nth(index), common.bits);
            let on = |name: &str| given.get(name)?.get(service.name.as_str()).copied();
            let named = service.network.networks.iter().map(|it| on(&it.network));
            let mut all: Vec<_> = named.map(|it| it.unwrap_or(in_common)).collect();
            all.push(in_common);
            all.extend(given.keys().filter_map(|name| on(name)));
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
        Ok(Addresses { common, subnets, services })
    }

    /// The one that a member gives, or else one around the members' addresses.
    fn subnet<'a>(&'a self, network: &'a str) -> Result<Option<(&'a Service, Subnet)>> {
        let mut given =
            self.members(network).filter_map(|(service, it)| Some((service, it.subnet?)));
        if let Some((first, subnet)) = given.next() {
            let is_other = |other: Subnet| other.bits != subnet.bits || !other.overlaps(subnet);
            let Some((service, other)) = given.find(|(_, other)| is_other(*other)) else {
                return Ok(Some((first, subnet)));
            };
            let what = format!(
                "gives network {network:?} the subnet {other}, and {:?} gives it {subnet}",
                first.name
            );
            return Err(service.refuse(what).help("give a network's subnet once"));
        }
        let fixed = self.members(network).filter_map(|(service, it)| Some((service, it.address?)));
        let fixed: Vec<_> = fixed.collect();
        Ok(fixed.first().map(|&(service, address)| {
            let around = [24, 16, 8].map(|bits| Subnet::new(address, bits));
            let fits = |subnet: &&Subnet| fixed.iter().all(|(_, it)| subnet.has_host(*it));
            (service, *around.iter().find(fits).unwrap_or(&around[0]))
        }))
    }

    /// The tests' address, and each member's.
    fn assign<'a>(
        &'a self,
        network: &'a str,
        subnet: Subnet,
    ) -> Result<(Ipv4Addr, BTreeMap<&'a str, Subnet>)> {
        let members = || self.members(network);
        let gateway = members().find_map(|(service, it)| Some((service, it.gateway?)));
        let mut owners = BTreeMap::<Ipv4Addr, String>::new();
        let fixed = members().filter_map(|(service, it)| {
            Some((service, it.address?, format!("service {:?}", service.name)))
        });
        let of_gateway = gateway.map(|(service, address)| (service, address, "the gateway".into()));
        for (service, address, owner) in of_gateway.into_iter().chain(fixed) {
            let refuse =
                |why| service.refuse(format!("names {address} on network {network:?}, {why}"));
            if !subnet.has_host(address) {
                let problem = refuse(format!("which is no host of {subnet}"));
                return Err(problem.help("give an address in the network's subnet"));
            }
            if let Some(first) = owners.insert(address, owner) {
                return Err(refuse(format!("which {first} has")).help("give each its own address"));
            }
        }
        let mut take = |range: Subnet| {
            let all = range.first().max(subnet.first())..=range.last().min(subnet.last());
            let mut free = all.filter(|it| subnet.has_host(*it) && !owners.contains_key(it));
            let Some(address) = free.next() else {
                let message = format!("network {network:?} has no address left in {range}");
                return Err(Problem::new(message).help("give it a larger subnet or range"));
            };
            owners.insert(address, String::new());
            Ok(address)
        };
        let host = gateway.map_or_else(|| take(subnet), |(_, address)| Ok(address))?;
        let range = members().find_map(|(_, it)| it.range).unwrap_or(subnet);
        let mut given = BTreeMap::new();
        for service in self.services.iter().filter(|service| service.is_on(network)) {
            let is_here = |it: &&Membership| it.network == network;
            let fixed = service.network.networks.iter().find(is_here).and_then(|it| it.address);
            let address = fixed.map_or_else(|| take(range), Ok)?;
            given.insert(service.name.as_str(), Subnet::new(address, subnet.bits));
        }
        Ok((host, given))
    }
}
