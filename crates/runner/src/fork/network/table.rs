//! What the gateway is told: routes, fakes and published ports.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use forkspec_gateway::{Forward, Route, Table};
use forkspec_model::Result;
use forkspec_model::shared::FAKES_PORT;
use forkspec_sandbox::Interface;

use super::{Network, holder_name};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

impl Network<'_> {
    pub fn table(&self, harness: &Interface, cuts: &[(String, String)]) -> Result<Table> {
        let (routes, published) = (self.routes(), self.published(harness)?);
        let address = (!routes.is_empty()).then(|| self.addresses.gateway());
        let mut table = Table { routes, address, published, cuts: cuts.into(), ..Table::default() };
        let (services, fakes) = (&self.environment.services, &self.environment.fakes);
        // The gateway knows a caller by its address, which a guest has from another.
        let holder = |name: &String| holder_name(self.environment, name);
        let shared =
            cuts.iter().flat_map(|(a, b)| [(holder(a), b.clone()), (a.clone(), holder(b))]);
        table.cuts.extend(shared.filter(|pair| !cuts.contains(pair)));
        for service in services.iter().filter(|it| it.container.network_owner().is_none()) {
            let name = &service.name;
            let own = self.addresses.services[name].iter();
            table.callers.extend(own.map(|it| (it.address, name.clone())));
            let far = services.iter().filter(|other| !self.are_near(service, other));
            table.apart.extend(far.map(|other| (name.clone(), other.name.clone())));
            if !self.has_way_out(Some(service)) {
                table.enclosed.insert(name.clone());
                table.apart.extend(fakes.iter().map(|fake| (name.clone(), fake.key.clone())));
            }
        }
        Ok(table)
    }

    fn routes(&self) -> Vec<Route> {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for service in &self.environment.services {
            for route in &service.routes {
                by_place.entry((&route.hostname, &route.path)).or_default().push((service, route));
            }
        }
        let of_services = by_place.into_values().flat_map(|replicas| self.running(replicas));
        let of_services = of_services.map(|(service, route)| Route {
            hostname: route.hostname.clone(),
            path: route.path.clone(),
            strip_path: route.strip_path,
            owner: service.name.clone(),
            is_fake: false,
            upstream: (self.addresses.of(&service.name, None), route.port).into(),
        });
        let of_fakes = self.environment.fakes.iter().flat_map(|fake| {
            fake.hostnames.iter().map(|hostname| Route {
                hostname: hostname.clone(),
                path: "/".into(),
                strip_path: false,
                owner: fake.key.clone(),
                is_fake: true,
                upstream: (Ipv4Addr::LOCALHOST, FAKES_PORT).into(),
            })
        });
        of_services.chain(of_fakes).collect()
    }

    /// As in Docker, a stopped service's ports are closed.
    fn published(&self, harness: &Interface) -> Result<BTreeMap<SocketAddr, Forward>> {
        let own = harness.addresses.iter().map(|it| it.address);
        let own = Vec::from_iter(own.filter(|it| *it != self.addresses.gateway()));
        // Each listener costs every snapshot, and a service can't guess the tests' address.
        let mut extras = self.environment.services.iter().flat_map(|it| &it.network.extra_hosts);
        let has_subnets = self.addresses.subnets.len() + self.addresses.ipv6_subnets.len() > 0;
        let is_known = has_subnets || extras.any(|it| it.address.is_none());
        let mut published = BTreeMap::new();
        for binding in self.environment.bindings()? {
            let owner = &binding.service.name;
            let named = binding.address.filter(|it| it.is_loopback() || own.contains(it));
            let all =
                LOOPBACK.into_iter().chain(named).chain(own.iter().copied().filter(|_| is_known));
            for address in all.filter(|it| binding.covers(*it) && !self.stopped.contains(owner)) {
                let own =
                    [Some(self.addresses.of(owner, None)), self.addresses.ipv6_of(owner, None)];
                let upstream =
                    own.into_iter().flatten().map(|it| (it, binding.target).into()).collect();
                published.insert(
                    (address, binding.port).into(),
                    Forward { owner: owner.clone(), upstream },
                );
            }
        }
        Ok(published)
    }
}
