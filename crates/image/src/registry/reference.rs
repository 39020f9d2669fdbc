//! An image's name, as Docker reads it.

use std::fmt;

use forkspec_model::{Result, problem};

/// What a reference without a registry means.
pub const DEFAULT_REGISTRY: &str = "docker.io";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageReference {
    /// A host, perhaps with a port.
    pub registry: String,
    pub repository: String,
    /// `:tag` or `@digest`.
    pub version: String,
}

impl ImageReference {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| {
            // What comes before an `@` may be a login.
            let login = text.rsplit_once('@').filter(|(_, rest)| rest.contains('/'));
            let shown = login.map_or(text.into(), |(_, rest)| format!("...@{rest}"));
            problem!("\"{shown}\" is not an image reference: {why}")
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

    /// Whether two names are those of one image, as `redis` and `redis:latest` are.
    pub fn is_same(one: &str, other: &str) -> bool {
        Self::parse(one).is_ok_and(|one| Self::parse(other).is_ok_and(|other| one == other))
    }

    /// As BuildKit completes it, which keeps a tag beside a digest.
    pub fn in_full(text: &str) -> Result<String> {
        let Self { registry, repository, version } = Self::parse(text)?;
        let (name, digest) = text.split_once('@').unzip();
        let tag = name.and_then(|name| name.rsplit('/').next()?.split_once(':'));
        let tag = tag.zip(digest).map_or(String::new(), |((_, tag), _)| format!(":{tag}"));
        // It has no other names for this one.
        if let Some(rest) = text.strip_prefix("registry-1.docker.io/") {
            let latest = if rest.contains([':', '@']) { "" } else { ":latest" };
            return Ok(format!("{text}{latest}"));
        }
        Ok(format!("{registry}/{repository}{tag}{version}"))
    }
}

impl fmt::Display for ImageReference {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn short_names_are_completed() {
        let cases = [
            ("redis", format!("{DEFAULT_REGISTRY}/library/redis:latest")),
            ("team/app:1.0", format!("{DEFAULT_REGISTRY}/team/app:1.0")),
            ("localhost/app", "localhost/app:latest".into()),
            ("host.test:5000/a/b:v1@sha256:00ff", "host.test:5000/a/b@sha256:00ff".into()),
        ];
        for (text, full) in cases {
            assert_eq!(ImageReference::parse(text).unwrap().to_string(), full);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            "",
            "Redis",
            "redis:",
            "redis 7",
            "redis@7",
            "https://me:secret@host.test/app",
            "me:secret@host.test/app",
        ];
        let messages = cases.map(|text| ImageReference::parse(text).unwrap_err().message);
        insta::assert_snapshot!(messages.join("\n"));
    }

    proptest! {
        #[test]
        fn a_complete_reference_reads_as_itself(text in "[ab1./:@é]{0,10}") {
            if let Ok(reference) = ImageReference::parse(&text) {
                prop_assert_eq!(ImageReference::parse(&reference.to_string()).unwrap(), reference);
            }
        }
    }
}
