//! What the gateway, which ends HTTP and HTTPS for a fork's names, shares with the runner.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use forkspec_agent::names::specificity;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An abstract Unix socket. A connection carries one JSON [`Table`], and is closed once it holds.
pub const SOCKET: &str = "forkspec-gateway";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub routes: Vec<Route>,
    /// The services, by their addresses.
    pub callers: BTreeMap<IpAddr, String>,
    /// Pairs of services or fakes that can't reach each other.
    pub cuts: Vec<(String, String)>,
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
    /// The most exact name wins, and then the longest path.
    pub fn route(&self, host: &str, path: &str) -> Option<&Route> {
        let routes = self.routes.iter().filter(|route| route.below(path).is_some());
        let ranked = routes.filter_map(|route| Some((specificity(&route.hostname, host)?, route)));
        ranked.max_by_key(|(rank, route)| (*rank, route.path.len())).map(|(_, route)| route)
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
        let owner = |host, path| table.route(host, path).map(|route| route.owner.as_str());
        assert_eq!(owner("x.a.test", "/api/1"), Some("api"));
        assert_eq!(owner("X.a.test.", "/api?q"), Some("api"));
        assert_eq!(owner("x.a.test", "/apiary"), Some("web"));
        assert_eq!(owner("z.y.a.test", "/api"), Some("any"));
        assert_eq!(owner("a.test", "/"), None);
        assert_eq!(owner("ba.test", "/"), None);
    }
}
