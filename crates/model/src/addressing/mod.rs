//! Who is on which network, at which address, and with which published port.

mod addresses;
mod pool;
mod published;

pub use self::addresses::Addresses;
pub use self::published::Binding;
use crate::environment::{Environment, Service};
use crate::network::Membership;
use crate::{Problem, Result, problem};

impl Service {
    /// What the suite calls it, together with its replicas.
    pub fn key(&self) -> &str {
        self.network.replica_of.as_deref().unwrap_or(&self.name)
    }

    pub fn is_on(&self, network: &str) -> bool {
        let own = &self.network.networks;
        own.is_empty() || own.iter().any(|it| it.network == network)
    }

    fn membership(&self, network: &str) -> Option<&Membership> {
        self.network.networks.iter().find(|it| it.network == network)
    }

    fn turns_ipv6_off(&self) -> bool {
        let value =
            |links| self.container.sysctls.get(&format!("net.ipv6.conf.{links}.disable_ipv6"));
        value("eth0").or(value("all")).is_some_and(|value| value != "0")
    }

    pub fn shares_network_with(&self, other: &Self) -> bool {
        let own = &self.network.networks;
        own.is_empty() || own.iter().any(|it| other.is_on(&it.network))
    }

    fn refuse(&self, what: impl std::fmt::Display) -> Problem {
        problem!("service {:?} {what}", self.name).at(self.location.clone())
    }
}

impl Environment {
    /// Whether all of its networks are internal, so that it reaches only their members.
    pub fn is_enclosed(&self, service: &Service) -> bool {
        let own = &service.network.networks;
        let is_internal = |name| self.members(name).any(|(_, it)| it.internal);
        !own.is_empty() && own.iter().all(|it| is_internal(&it.network))
    }

    /// Those that name the network.
    fn members<'a>(
        &'a self,
        network: &'a str,
    ) -> impl Iterator<Item = (&'a Service, &'a Membership)> {
        self.services
            .iter()
            .filter_map(move |service| Some((service, service.membership(network)?)))
    }

    pub(crate) fn check_network(&self) -> Result<()> {
        for (index, service) in self.services.iter().enumerate() {
            for target in service.network.links.values() {
                if !self.services.iter().any(|it| it.name == *target || it.key() == target) {
                    let problem =
                        service.refuse(format!("links to {target:?}, which is not defined"));
                    return Err(problem.help("give the key of a service"));
                }
            }
            let own = service.network.mac_address;
            let mut earlier = self.services[..index].iter();
            if let Some(twin) = earlier.find(|it| own.is_some() && it.network.mac_address == own) {
                let problem = service.refuse(format!("has the MAC address of {:?}", twin.name));
                return Err(problem.help("give each its own"));
            }
        }
        self.addresses()?;
        self.bindings().map(drop)
    }
}
