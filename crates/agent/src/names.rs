//! Hostnames, the wildcards that stand for them, and where they lead.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

/// How exactly `pattern` names `host`, if it does: higher is more exact. `*.example.com` stands
/// for every name below example.com, at any depth.
pub fn specificity(pattern: &str, host: &str) -> Option<usize> {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    match pattern.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
        None => pattern.eq_ignore_ascii_case(&host).then_some(usize::MAX),
    }
}

/// What one container's DNS knows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Zone {
    /// By a name or a wildcard.
    pub names: BTreeMap<String, Answer>,
    /// The domains that its programs try after a name.
    pub search: Vec<String>,
    /// Whether resolv.conf has a later server, which is then asked for all other names.
    pub has_next_server: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Addresses(Vec<IpAddr>),
    /// A host of the real network. Each such name gets an address of its own, from this one up.
    Outside(Ipv4Addr),
    /// A name that is expected to fail.
    Blocked,
}

impl Zone {
    pub fn find(&self, host: &str) -> Option<&Answer> {
        let ranked =
            self.names.iter().filter_map(|(name, it)| Some((specificity(name, host)?, it)));
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, answer)| answer)
    }
}
