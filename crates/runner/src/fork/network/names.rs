//! Which names a container knows.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use forkspec_model::container::NetworkMode;
use forkspec_model::environment::Service;
use forkspec_model::network::FIRST_OUTSIDE;
use forkspec_sandbox::{Answer, Zone};

use super::Network;
use crate::suite::harness;

/// Each name's services, with their addresses.
type Names<'a> = BTreeMap<String, Vec<(&'a Service, IpAddr)>>;

impl<'a> Network<'a> {
    /// That of a service, or else of the tests.
    pub fn zone(&self, viewer: Option<&Service>) -> Zone {
        if self.is_alone(viewer) {
            return Zone::default();
        }
        let (environment, gateway) = (self.environment, self.addresses.gateway());
        let blocked = environment.blocked_hosts.iter().map(|name| (name.clone(), Answer::Blocked));
        let mut names: BTreeMap<_, _> = blocked.collect();
        let at_gateway = |name: &String| (name.clone(), Answer::Addresses(vec![gateway]));
        if self.has_way_out(viewer) {
            let allowed = environment.allowed_hosts.iter().map(|host| host.hostname.clone());
            names.extend(allowed.map(|name| (name, Answer::Outside(FIRST_OUTSIDE))));
            names.extend(environment.fakes.iter().flat_map(|fake| &fake.hostnames).map(at_gateway));
        }
        let is_near = |other: &&Service| viewer.is_none_or(|own| self.are_near(own, other));
        let routes = environment.services.iter().filter(is_near).flat_map(|it| &it.routes);
        names.extend(routes.map(|route| at_gateway(&route.hostname)));
        names.extend([at_gateway(&harness::NAME.into())]);
        names.extend(self.services_seen_by(viewer).into_iter().map(|(name, owners)| {
            let addresses = self.running(owners).into_iter().map(|(_, address)| address);
            (name, Answer::Addresses(addresses.collect()))
        }));
        let Some(viewer) = viewer else {
            names.retain(|name, _| !name.ends_with(".localhost"));
            names.insert("*.localhost".into(), Answer::Addresses(vec![Ipv4Addr::LOCALHOST.into()]));
            return Zone { names, ..Zone::default() };
        };
        let has_next_server = !self.dns_servers(viewer).is_empty();
        Zone { names, search: viewer.network.dns_search.clone(), has_next_server }
    }

    /// Keys are in /etc/hosts as well as DNS, which spares most programs a query. Only DNS can give
    /// several addresses.
    pub(super) fn hosts_file(&self, viewer: Option<&Service>) -> String {
        let mut lines = String::new();
        for extra in viewer.iter().flat_map(|service| &service.network.extra_hosts) {
            if !self.is_suites_own(viewer, &extra.hostname) {
                let address = extra.address.unwrap_or(self.host_seen_by(viewer));
                lines += &format!("{address}\t{}\n", extra.hostname);
            }
        }
        let seen = if self.is_alone(viewer) { Names::new() } else { self.services_seen_by(viewer) };
        for Service { name, .. } in &self.environment.services {
            let mut extras = viewer.iter().flat_map(|service| &service.network.extra_hosts);
            let is_taken = viewer.is_some_and(|own| own.name == *name)
                || extras.any(|extra| extra.hostname.eq_ignore_ascii_case(name));
            if let Some([(_, address)]) = seen.get(&name.to_lowercase()).map(Vec::as_slice)
                && !is_taken
            {
                lines += &format!("{address}\t{name}\n");
            }
        }
        lines
    }

    pub(super) fn resolver_file(&self, service: &Service) -> String {
        let servers = self.dns_servers(service).into_iter();
        let mut lines: String = servers.map(|server| format!("nameserver {server}\n")).collect();
        let network = &service.network;
        for (word, list) in [("search", &network.dns_search), ("options", &network.dns_options)] {
            lines.extend((!list.is_empty()).then(|| format!("{word} {}\n", list.join(" "))));
        }
        lines
    }

    /// Whether the name is that of a service which this one shares no network with.
    pub fn is_apart(&self, viewer: &Service, hostname: &str) -> bool {
        let others = self.environment.services.iter();
        others.filter(|other| !self.are_near(viewer, other)).any(|other| {
            let aliases = other.network.networks.iter().flat_map(|it| &it.aliases);
            let more = aliases.chain(other.routes.iter().map(|route| &route.hostname));
            own_names(other).chain(more).any(|name| name.eq_ignore_ascii_case(hostname))
        })
    }

    fn is_alone(&self, viewer: Option<&Service>) -> bool {
        let holder = viewer.and_then(|service| self.environment.network_holder(service));
        holder.is_some_and(|it| it.container.network == NetworkMode::None)
    }

    /// Only those in the fork. Any other would be asked in vain.
    fn dns_servers(&self, service: &Service) -> Vec<IpAddr> {
        let mut all = self.addresses.services.values().flatten();
        let known = Vec::from_iter(all.by_ref().map(|it| it.address));
        let is_inside = |server: &&IpAddr| {
            known.contains(server)
                || (server.is_loopback() && **server != forkspec_sandbox::RESOLVER)
        };
        service.network.dns_servers.iter().filter(is_inside).copied().collect()
    }

    /// A fake, a route or an allowed host takes the place of what `extra_hosts` led to.
    fn is_suites_own(&self, viewer: Option<&Service>, hostname: &str) -> bool {
        match self.zone(viewer).find(hostname) {
            Some(Answer::Addresses(all)) => *all == [self.addresses.gateway()],
            found => matches!(found, Some(Answer::Outside(_))),
        }
    }

    fn host_seen_by(&self, viewer: Option<&Service>) -> IpAddr {
        let first = viewer.and_then(|service| service.network.networks.first());
        let own = first.and_then(|it| self.addresses.subnets.get(&it.network));
        own.map_or(self.addresses.host(), |subnet| subnet.address)
    }

    /// A name has the services of the first of the viewer's networks that knows it, and for IPv6
    /// those of the first that knows it there. The tests get only IPv4.
    fn services_seen_by(&self, viewer: Option<&Service>) -> Names<'a> {
        let networks = viewer.map_or(&[][..], |service| &service.network.networks);
        let mut names = if networks.is_empty() { self.names_on(None) } else { Names::new() };
        let mut linkable = names.clone();
        for membership in networks {
            for (name, mut owners) in self.names_on(Some(&membership.network)) {
                linkable.entry(name.clone()).or_insert_with(|| owners.clone());
                owners.retain(|(owner, _)| membership.names || owner.network.networks.is_empty());
                let known = names.entry(name).or_default();
                let is_new =
                    |new: &IpAddr| known.iter().all(|(_, it)| it.is_ipv6() != new.is_ipv6());
                owners.retain(|(_, address)| is_new(address));
                known.extend(owners);
            }
        }
        // As in Docker, a guest in another's network has no name there. The tests know its key.
        for owners in names.values_mut().filter(|_| viewer.is_some()) {
            owners.retain(|(owner, _)| owner.container.network_owner().is_none());
        }
        names.retain(|_, owners| !owners.is_empty());
        // The tests know every link's name too, unless it has another meaning.
        let services = self.environment.services.iter();
        let linking = services.filter(|it| viewer.is_none_or(|own| own.name == it.name));
        for (alias, target) in linking.flat_map(|service| &service.network.links) {
            if let Some(owners) = linkable.get(&target.to_lowercase())
                && (viewer.is_some() || !names.contains_key(alias))
            {
                names.insert(alias.clone(), owners.clone());
            }
        }
        names
    }

    /// With no network, those of all of them, where a service's key leads to it alone.
    fn names_on(&self, network: Option<&str>) -> Names<'a> {
        let (mut names, services) = (Names::new(), &self.environment.services);
        let is_key = |name: &String| services.iter().any(|it| it.key().eq_ignore_ascii_case(name));
        let is_there = |service: &&Service| {
            // A guest in another's network is wherever that one is.
            self.environment.network_holder(service).is_none_or(|it| {
                it.container.network != NetworkMode::None
                    && network.is_none_or(|name| it.is_on(name))
            })
        };
        for service in services.iter().filter(is_there) {
            let memberships = service.network.networks.iter();
            let here = memberships.filter(|it| network.is_none_or(|name| it.network == name));
            let aliases = here.flat_map(|it| &it.aliases);
            for name in
                own_names(service).chain(aliases.filter(|it| network.is_some() || !is_key(it)))
            {
                let owners = names.entry(name.to_lowercase()).or_default();
                if owners.iter().all(|(owner, _)| owner.name != service.name) {
                    owners.push((service, self.addresses.of(&service.name, network)));
                    let ipv6 = network.and_then(|_| self.addresses.ipv6_of(&service.name, network));
                    owners.extend(ipv6.map(|address| (service, address)));
                }
            }
        }
        names
    }
}

fn own_names(service: &Service) -> impl Iterator<Item = &String> {
    [&service.name].into_iter().chain(&service.network.replica_of).chain(&service.hostnames)
}
