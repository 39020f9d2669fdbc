//! Every hostname in an environment has one owner.

use crate::environment::Environment;
use crate::{Location, Result, problem};

const SHARING: &str =
    "take it from one of them; routes can share a name if proxy() gives each a path";

struct Claim<'a> {
    hostname: String,
    owner: String,
    /// Routes can share a hostname, each with a path of its own.
    path: Option<&'a str>,
    location: &'a Option<Location>,
}

impl Environment {
    pub(crate) fn check_names(&self) -> Result<()> {
        let mut claims: Vec<Claim> = Vec::new();
        for claim in self.claims() {
            let clashes = |earlier: &&Claim| {
                earlier.hostname == claim.hostname
                    && match (earlier.path, claim.path) {
                        (Some(one), Some(other)) => one == other,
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
        let mut add = |hostname: &String, owner, path, location| {
            claims.push(Claim { hostname: hostname.to_lowercase(), owner, path, location });
        };
        for service in &self.services {
            let (name, location) = (&service.name, &service.location);
            for hostname in [name].into_iter().chain(&service.hostnames) {
                add(hostname, format!("service {name:?}"), None, location);
            }
            for route in &service.routes {
                add(
                    &route.hostname,
                    format!("a route to service {name:?}"),
                    Some(route.path.as_str()),
                    location,
                );
            }
        }
        for fake in &self.fakes {
            for hostname in &fake.hostnames {
                add(hostname, format!("fake {:?}", fake.key), None, &fake.location);
            }
        }
        claims
    }
}
