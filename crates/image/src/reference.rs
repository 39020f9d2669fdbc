//! An image's name, as Docker reads it.

use std::fmt;

use forkspec_model::{Problem, Result};

/// What a reference without a registry means.
pub const DEFAULT_REGISTRY: &str = "docker.io";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// A host, perhaps with a port.
    pub registry: String,
    pub repository: String,
    /// `:tag` or `@digest`.
    pub version: String,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| {
            let shown = crate::process::without_logins(text);
            Problem::new(format!("\"{shown}\" is not an image reference: {why}"))
                .help("write name, name:tag or host/name:tag")
        };
        let only = |part: &str, others: &str| {
            !part.is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        if text.contains("://") {
            return Err(invalid("it is a URL"));
        }
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, d)| (name, Some(d)));
        let (registry, rest) = match name.split_once('/') {
            Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => {
                (first, rest)
            }
            _ => (DEFAULT_REGISTRY, name),
        };
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        if !only(registry, ".-:[]") || !repository.split('/').all(|part| only(part, "._-")) {
            return Err(invalid("its name is empty or has a character that isn't allowed"));
        }
        if repository.contains(|c: char| c.is_ascii_uppercase()) {
            return Err(invalid("its name must be in lower case"));
        }
        if !only(tag, "._-") {
            return Err(invalid("its tag is empty or has a character that isn't allowed"));
        }
        let version = match digest {
            Some(digest) if only(digest, ":") && digest.contains(':') => format!("@{digest}"),
            Some(_) => return Err(invalid("its digest isn't of the form sha256:<hex>")),
            None => format!(":{tag}"),
        };
        let registry = canonical_host(registry).to_owned();
        let is_official = registry == DEFAULT_REGISTRY && !repository.contains('/');
        let repository = format!("{}{repository}", if is_official { "library/" } else { "" });
        Ok(Self { registry, repository, version })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}{}", self.registry, self.repository, self.version)
    }
}

/// The host and port of an address, with one name for the default registry.
pub fn canonical_host(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let host = address.split('/').next().unwrap_or_default();
    match host.strip_suffix(DEFAULT_REGISTRY) {
        Some("index." | "registry-1.") => DEFAULT_REGISTRY,
        _ => host,
    }
}
