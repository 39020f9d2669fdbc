//! What the gateway shares with the runner. It ends HTTP and HTTPS for a fork's names, and passes
//! on its published ports.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use forkspec_agent::names::specificity;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An abstract Unix socket. A connection carries one JSON [`Table`], and is closed once it holds,
/// or after the reason why it can't.
pub const SOCKET: &str = "forkspec-gateway";
/// The CA's key and certificate, in the harness.
pub const AUTHORITY: &str = "/.forkspec/authority.pem";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub routes: Vec<Route>,
    /// Where it listens for them.
    pub address: Option<IpAddr>,
    pub published: BTreeMap<SocketAddr, Forward>,
    /// The services, by their addresses.
    pub callers: BTreeMap<IpAddr, String>,
    /// Pairs of services or fakes that can't reach each other.
    pub cuts: Vec<(String, String)>,
    /// Callers, each with an owner of routes that it shares no network with.
    pub apart: BTreeSet<(String, String)>,
    /// The callers that are only on internal networks, and so reach no published port.
    pub enclosed: BTreeSet<String>,
}

/// Where a published port leads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forward {
    pub owner: String,
    /// The first of these that answers.
    pub upstream: Vec<SocketAddr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub hostname: String,
    pub path: String,
    pub strip_path: bool,
    /// The key of a service or a fake.
    pub owner: String,
    pub is_fake: bool,
    pub upstream: SocketAddr,
}

impl Table {
    /// The most exact name wins, and then the longest path. Replicas take turns.
    pub fn route(&self, host: &str, path: &str, turn: impl FnOnce() -> usize) -> Option<&Route> {
        let rank = |route: &Route| {
            route.below(path)?;
            Some((specificity(&route.hostname, host)?, route.path.len()))
        };
        let best = self.routes.iter().filter_map(rank).max()?;
        let equals = Vec::from_iter(self.routes.iter().filter(|route| rank(route) == Some(best)));
        Some(equals[if equals.len() > 1 { turn() % equals.len() } else { 0 }])
    }

    pub fn is_apart(&self, caller: IpAddr, owner: &str) -> bool {
        self.callers.get(&caller).is_some_and(|it| self.apart.contains(&(it.clone(), owner.into())))
    }

    pub fn is_cut(&self, caller: IpAddr, owner: &str) -> bool {
        let Some(caller) = self.callers.get(&caller) else { return false };
        self.cuts.iter().any(|(a, b)| (a == caller && b == owner) || (a == owner && b == caller))
    }
}

impl Route {
    /// What follows this route's own path in a request's path and query, if they are under it.
    pub fn below<'a>(&self, target: &'a str) -> Option<&'a str> {
        let own = self.path.trim_end_matches('/');
        let rest = target.strip_prefix(own)?;
        (own.is_empty() || rest.is_empty() || rest.starts_with(['/', '?'])).then_some(rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_exact_route_wins() {
        let route = |(hostname, path, owner): (&str, &str, &str)| Route {
            hostname: hostname.into(),
            path: path.into(),
            strip_path: false,
            owner: owner.into(),
            is_fake: false,
            upstream: ([127, 0, 0, 1], 80).into(),
        };
        let routes =
            [("*.a.test", "/", "any"), ("x.a.test", "/api", "api"), ("x.a.test", "/", "web")];
        let table = Table { routes: routes.map(route).into(), ..Table::default() };
        let owner = |host, path| table.route(host, path, || 0).map(|route| route.owner.as_str());
        assert_eq!(owner("x.a.test", "/api/1"), Some("api"));
        assert_eq!(owner("X.a.test.", "/api?q"), Some("api"));
        assert_eq!(owner("x.a.test", "/apiary"), Some("web"));
        assert_eq!(owner("z.y.a.test", "/api"), Some("any"));
        assert_eq!(owner("a.test", "/"), None);
        assert_eq!(owner("ba.test", "/"), None);
    }
}
