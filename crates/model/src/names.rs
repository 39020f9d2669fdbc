//! Every hostname in an environment has one owner, but for the aliases on a network.

use crate::environment::Environment;
use crate::{Location, Result, problem};

const SHARING: &str =
    "take it from one of them; routes can share a name if proxy() gives each a path";

/// What may share a name with others of its kind.
#[derive(Clone, Copy)]
enum Kind<'a> {
    Own,
    Alias,
    /// Each with a path of its own.
    Route {
        path: &'a str,
        container: &'a str,
    },
    Other,
}

struct Claim<'a> {
    hostname: String,
    owner: String,
    kind: Kind<'a>,
    location: &'a Option<Location>,
}

impl Environment {
    pub(crate) fn check_names(&self) -> Result<()> {
        let mut claims: Vec<Claim> = Vec::new();
        for claim in self.claims() {
            let clashes = |earlier: &&Claim| {
                earlier.hostname == claim.hostname
                    && match (earlier.kind, claim.kind) {
                        (
                            Kind::Route { path, container },
                            Kind::Route { path: other, container: twin },
                        ) => path == other && (earlier.owner != claim.owner || container == twin),
                        (Kind::Alias, Kind::Alias | Kind::Own) | (Kind::Own, Kind::Alias) => false,
                        _ => earlier.owner != claim.owner,
                    }
            };
            if let Some(earlier) = claims.iter().find(clashes) {
                let Claim { hostname, owner, .. } = &claim;
                let first = &earlier.owner;
                return Err(problem!(
                    "the hostname {hostname} has two owners: {first} and {owner}"
                )
                .details(earlier.location.iter().map(|at| format!("the first is at {at}")))
                .at(claim.location.clone())
                .help(SHARING));
            }
            claims.push(claim);
        }
        Ok(())
    }

    fn claims(&self) -> Vec<Claim<'_>> {
        let mut claims = Vec::new();
        let mut add = |hostname: &String, owner, kind, location| {
            claims.push(Claim { hostname: hostname.to_lowercase(), owner, kind, location });
        };
        for service in &self.services {
            let (name, location) = (service.key(), &service.location);
            let own = [&service.name].into_iter().chain(&service.network.replica_of);
            for hostname in own.chain(&service.hostnames) {
                add(hostname, format!("service {name:?}"), Kind::Own, location);
            }
            for alias in service.network.networks.iter().flat_map(|it| &it.aliases) {
                add(alias, format!("service {name:?}"), Kind::Alias, location);
            }
            for route in &service.routes {
                let kind = Kind::Route { path: &route.path, container: &service.name };
                add(&route.hostname, format!("a route to service {name:?}"), kind, location);
            }
        }
        for fake in &self.fakes {
            for hostname in &fake.hostnames {
                add(hostname, format!("fake {:?}", fake.key), Kind::Other, &fake.location);
            }
        }
        for host in &self.allowed_hosts {
            add(&host.hostname, "allowedHosts".into(), Kind::Other, &None);
        }
        // Any other name may be blocked for those who don't know it anyway.
        let is_allowed = |name: &&String| self.allowed_hosts.iter().any(|it| it.hostname == **name);
        for hostname in self.blocked_hosts.iter().filter(is_allowed) {
            add(hostname, "blockedHosts".into(), Kind::Other, &None);
        }
        claims
    }
}
