//! Gives each published port its number.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use crate::Result;
use crate::environment::{Environment, Service};
use crate::network::PublishedPort;
use crate::shared::FAKES_PORT;

/// A port of the tests' that leads to a service.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Binding<'a> {
    pub service: &'a Service,
    pub address: Option<IpAddr>,
    pub port: u16,
    pub target: u16,
}

impl Binding<'_> {
    /// Whether it answers at this address, if the tests have it.
    pub fn covers(&self, address: IpAddr) -> bool {
        self.address.is_none_or(|own| {
            own == address || (own.is_unspecified() && own.is_ipv4() == address.is_ipv4())
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        [(self, other), (other, self)].iter().any(|(a, b)| b.address.is_none_or(|it| a.covers(it)))
    }
}

impl Environment {
    /// As in Docker, a service that is only on internal networks publishes nothing.
    pub fn bindings(&self) -> Result<Vec<Binding<'_>>> {
        let (mut all, mut taken) = (Vec::new(), BTreeMap::<u16, Vec<Binding>>::new());
        for service in self.services.iter().filter(|service| !self.is_enclosed(service)) {
            for &PublishedPort { address, ports: (first, last), target } in
                &service.network.published
            {
                let rival = |new: &Binding| {
                    let is_fakes = new.port == FAKES_PORT && new.covers(Ipv4Addr::LOCALHOST.into());
                    if is_fakes && !self.fakes.is_empty() {
                        return Some("the fakes have".into());
                    }
                    let found = taken.get(&new.port)?.iter().find(|old| old.overlaps(new))?;
                    Some(format!("service {:?} has", found.service.name))
                };
                let at = |port| Binding { service, address, port, target };
                let Some(binding) = (first..=last).map(at).find(|it| rival(it).is_none()) else {
                    let what = match first == last {
                        true => {
                            format!("port {first}, which {}", rival(&at(first)).unwrap_or_default())
                        }
                        false => format!("one of the ports {first} to {last}, which are all taken"),
                    };
                    return Err(service
                        .refuse(format!("publishes {what}"))
                        .help("publish another port; replicas need a range with a port for each"));
                };
                taken.entry(binding.port).or_default().push(binding);
                all.push(binding);
            }
        }
        Ok(all)
    }
}
