//! Where an image is pulled from, and as whom.

pub mod credentials;
pub mod reference;

use std::net::IpAddr;

use forkspec_host::settings::REGISTRY_MIRROR;
use forkspec_model::{Result, problem};

use self::reference::ImageReference;

pub fn at_mirror(reference: &ImageReference, url: &str) -> Result<ImageReference> {
    if url.contains('@') {
        return Err(problem!("{REGISTRY_MIRROR} holds a login")
            .help("give only the mirror's address, and log in with `docker login`"));
    }
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    let path = format!("{}/{}", address.trim_end_matches('/'), reference.repository);
    let (registry, repository) = path.split_once('/').unwrap_or_default();
    Ok(ImageReference {
        registry: registry.into(),
        repository: repository.into(),
        version: reference.version.clone(),
    })
}

/// As in Docker, a registry on this machine may do without TLS.
pub fn is_loopback(registry: &str) -> bool {
    let host = registry
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
        .map_or(registry, |(host, _)| host);
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_may_do_without_tls() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000", "[::1]", "[::1]:5000"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["localhost.test", "127.0.0.1.test:5000", "192.0.2.1:5000"] {
            assert!(!is_loopback(registry), "{registry}");
        }
    }

    #[test]
    fn a_mirror_may_have_a_path() {
        let mirrored =
            at_mirror(&ImageReference::parse("redis:7").unwrap(), "https://mirror.test/hub/");
        assert_eq!(mirrored.unwrap().to_string(), "mirror.test/hub/library/redis:7");
    }
}
