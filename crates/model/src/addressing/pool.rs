//! Gives out the addresses of one network, in one version of IP.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::environment::{Environment, Service};
use crate::network::{Addressing, Subnet};
use crate::{Problem, Result};

pub struct Pool<'a> {
    pub network: &'a str,
    /// Those that get an address, with what each says.
    members: Vec<(&'a Service, Addressing)>,
    /// The sizes to try for a subnet around the fixed addresses.
    usual_bits: &'static [u8],
}

impl<'a> Pool<'a> {
    pub fn ipv4(environment: &'a Environment, network: &'a str) -> Self {
        let members = environment.services.iter().filter(|service| service.is_on(network));
        let said = |service: &Service| service.membership(network).map(|it| it.ipv4);
        let members = members.map(|service| (service, said(service).unwrap_or_default()));
        Self { network, members: members.collect(), usual_bits: &[24, 16, 8] }
    }

    /// If any member asks for IPv6, all that name the network have it, unless they turn it off.
    pub fn ipv6(environment: &'a Environment, network: &'a str) -> Option<Self> {
        let members = || environment.members(network);
        let able = members().filter(|(service, _)| !service.turns_ipv6_off());
        let able = able.map(|(service, it)| (service, it.ipv6.unwrap_or_default())).collect();
        let pool = Self { network, members: able, usual_bits: &[64, 48] };
        members().any(|(_, it)| it.ipv6.is_some()).then_some(pool)
    }

    fn said<T>(
        &self,
        field: impl Fn(&Addressing) -> Option<T>,
    ) -> impl Iterator<Item = (&'a Service, T)> {
        self.members.iter().filter_map(move |(service, it)| Some((*service, field(it)?)))
    }

    /// The one that a member gives, or else one around the members' addresses.
    pub fn subnet(&self) -> Result<Option<(&'a Service, Subnet)>> {
        let mut given = self.said(|it| it.subnet);
        if let Some((first, subnet)) = given.next() {
            let is_other = |other: Subnet| other.bits != subnet.bits || !other.overlaps(subnet);
            let Some((service, other)) = given.find(|(_, other)| is_other(*other)) else {
                return Ok(Some((first, subnet)));
            };
            let what = format!(
                "gives network {:?} the subnet {other}, and {:?} gives it {subnet}",
                self.network, first.name
            );
            return Err(service.refuse(what).help("give a network's subnet once"));
        }
        let fixed = || self.said(|it| it.address);
        Ok(fixed().next().map(|(service, address)| {
            let around = |bits: &u8| Subnet::new(address, *bits);
            let fits = |subnet: &Subnet| fixed().all(|(_, it)| subnet.has_host(it));
            let found = self.usual_bits.iter().map(around).find(fits);
            (service, found.unwrap_or(around(&self.usual_bits[0])))
        }))
    }

    /// The tests' address, and each member's.
    pub fn assign(&self, subnet: Subnet) -> Result<(Subnet, BTreeMap<&'a str, Subnet>)> {
        let (network, gateway) = (self.network, self.said(|it| it.gateway).next());
        let mut owners = BTreeMap::<IpAddr, String>::new();
        let fixed = self.said(|it| it.address);
        let fixed = fixed.map(|(service, it)| (service, it, format!("service {:?}", service.name)));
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
            let both = if range.bits > subnet.bits { range } else { subnet };
            let all = both.addresses().take_while(|_| range.overlaps(subnet));
            let mut free = all.filter(|it| subnet.has_host(*it) && !owners.contains_key(it));
            let Some(address) = free.next() else {
                let message = format!("network {network:?} has no address left in {range}");
                return Err(Problem::new(message).help("give it a larger subnet or range"));
            };
            owners.insert(address, String::new());
            Ok(address)
        };
        let host = gateway.map_or_else(|| take(subnet), |(_, address)| Ok(address))?;
        let range = self.said(|it| it.range).next().map_or(subnet, |(_, range)| range);
        let mut given = BTreeMap::new();
        for (service, own) in &self.members {
            let address = own.address.map_or_else(|| take(range), Ok)?;
            given.insert(service.name.as_str(), Subnet::new(address, subnet.bits));
        }
        Ok((Subnet::new(host, subnet.bits), given))
    }
}
