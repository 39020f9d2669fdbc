//! What a container is given when it is made: its addresses, /etc/hosts and /etc/resolv.conf.

use std::collections::BTreeSet;
use std::net::IpAddr;

use forkspec_model::environment::Service;
use forkspec_model::network::Subnet;
use forkspec_model::{Result, problem};
use forkspec_sandbox::{Interface, NetworkPlan, OutletPlan};

use super::Network;

impl Network<'_> {
    pub fn plan(&self, service: &Service) -> NetworkPlan {
        let Some(service) = self.environment.network_holder(service) else {
            return self.harness_plan();
        };
        let interface = Interface {
            addresses: self.addresses.services[&service.name].clone(),
            hardware: service.network.mac_address,
            networks: service.network.networks.iter().map(|it| it.network.clone()).collect(),
            outlet: self.outlet().filter(|_| self.has_way_out(Some(service))),
        };
        let (hosts, resolver) = (self.hosts_file(Some(service)), self.resolver_file(service));
        NetworkPlan { interface, hosts, resolver }
    }

    /// The harness stands where Docker's host does: in every subnet, and at each address that a
    /// port is published on.
    pub fn harness_plan(&self) -> NetworkPlan {
        let own = [self.addresses.gateway(), self.addresses.host()];
        let mut addresses = Vec::from(own.map(|it| Subnet::new(it, self.addresses.common.bits)));
        addresses
            .extend(self.addresses.subnets.values().chain(self.addresses.ipv6_subnets.values()));
        for port in self.environment.services.iter().flat_map(|it| &it.network.published) {
            if let Some(address @ IpAddr::V4(_)) = port.address
                && !(address.is_loopback() || address.is_unspecified())
                && !addresses.iter().any(|subnet| subnet.contains(address))
            {
                addresses.push(Subnet::new(address, 32));
            }
        }
        let interface = Interface { addresses, outlet: self.outlet(), ..Interface::default() };
        NetworkPlan { interface, hosts: self.hosts_file(None), resolver: String::new() }
    }

    /// Refuses a new service for which the running containers would need other addresses.
    pub fn check_grown_from(&self, earlier: &Network, added: &Service) -> Result<()> {
        let (old, new) = (&earlier.addresses, &self.addresses);
        let moved = old.services.iter().find(|(name, own)| new.services[*name] != **own);
        let why = match moved {
            _ if old.subnets != new.subnets => "gives a network a subnet".into(),
            _ if old.ipv6_subnets != new.ipv6_subnets => "gives a network an IPv6 subnet".into(),
            Some((name, _)) => format!("would take the address of {name:?}"),
            None => return Ok(()),
        };
        Err(problem!("service {:?} {why} while the environment runs", added.name)
            .at(added.location.clone())
            .help("give the subnet in the environment, and this service a free address in it"))
    }

    fn outlet(&self) -> Option<OutletPlan> {
        let allowed = self.environment.allowed_hosts.iter();
        let ports: BTreeSet<_> = allowed.flat_map(|host| host.ports.clone()).collect();
        let address = Subnet::new(self.addresses.outlet(), self.addresses.common.bits);
        (!ports.is_empty()).then(|| OutletPlan { address, ports: ports.into_iter().collect() })
    }
}
