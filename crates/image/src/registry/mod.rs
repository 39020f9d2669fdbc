//! Where an image is pulled from, and as whom.

pub mod credentials;
pub mod reference;

use forkspec_host::settings::REGISTRY_MIRROR;
use forkspec_model::{Result, problem};

use self::reference::{ImageReference, canonical_host};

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

/// The mirror's host, if it goes without TLS. The daemon allows that by itself only on loopback.
pub fn plain_mirror() -> Option<String> {
    let url = REGISTRY_MIRROR.text().filter(|url| url.starts_with("http://") && !url.contains('@'));
    url.map(|url| canonical_host(&url).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_may_have_a_path() {
        let mirrored =
            at_mirror(&ImageReference::parse("redis:7").unwrap(), "https://mirror.test/hub/");
        assert_eq!(mirrored.unwrap().to_string(), "mirror.test/hub/library/redis:7");
    }
}
