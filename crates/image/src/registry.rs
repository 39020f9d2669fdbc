//! Pulling an image from a registry, or from its mirror.

use std::net::IpAddr;
use std::path::Path;
use std::{env, fs};

use forkspec_model::{Problem, Result};
use regex::Regex;
use serde_json::json;

use crate::buildah::{Buildah, Job};
use crate::reference::{DEFAULT_REGISTRY, Reference};
use crate::{Progress, credentials, disk};

const MIRROR: &str = "FORKSPEC_REGISTRY_MIRROR";

/// Leaves the image's id in `/job/id`. `written` is the reference as the user wrote it.
pub fn pull(
    buildah: &Buildah,
    job: &Job,
    reference: &Reference,
    written: &str,
    progress: Progress,
) -> Result<()> {
    let mirror = env::var(MIRROR)
        .ok()
        .filter(|url| !url.is_empty() && reference.registry == DEFAULT_REGISTRY);
    let source =
        mirror.as_ref().map_or_else(|| Ok(reference.clone()), |url| at_mirror(reference, url))?;
    let registry = &source.registry;
    let is_plain =
        is_loopback(registry) || mirror.as_ref().is_some_and(|url| url.starts_with("http://"));

    // A broken credential helper must not stand in the way of a public image.
    let config = credentials::config_file();
    let login = credentials::find(&config, registry);
    let auths = match &login {
        Ok(Some(login)) => json!({ "auths": { registry: login } }),
        _ => json!({ "auths": {} }),
    };
    let mut enclosure =
        buildah.enclosure_for(job).online().file("/run/auth.json", auths.to_string());
    for file in disk::entries(&Path::new("/etc/docker/certs.d").join(registry)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        enclosure =
            enclosure.file(&format!("/run/certs/{name}"), fs::read(&file).unwrap_or_default());
    }
    let script = r#"buildah pull --policy=always --retry=1 --authfile=/run/auth.json --cert-dir=/run/certs "$@" > /job/id"#;
    let verify = format!("--tls-verify={}", !is_plain);
    let argv = ["sh", "-ec", script, "sh", &verify, &format!("docker://{source}")];
    let outcome = enclosure.run(&argv, &|line| {
        if line.starts_with("Copying ") {
            progress(line);
        }
    })?;
    if outcome.succeeded {
        return Ok(());
    }

    let cause = outcome.tail.last().map_or("", |line| line.trim_start_matches("Error: "));
    let cause = cause.split_once(&format!("{source}: ")).map_or(cause, |(_, why)| why);
    let mentions = |words: &[&str]| words.iter().any(|word| cause.contains(word));
    let mut problem = Problem::new(format!("can't pull {written} from {registry}")).detail(cause);
    let status = status(cause);
    // These come first, since the body of such an answer may hold any word.
    let help = if status == Some(429) {
        let mut help = format!("{registry} has a rate limit, and it is reached: wait, or ");
        help += &match &login {
            Ok(Some(_)) => {
                format!("run `docker login {registry}` for an account with a higher one")
            }
            _ => format!("log in with `docker login {registry}`, which usually raises it"),
        };
        if let Err(failure) = login {
            problem = problem.detail(failure.message);
        }
        if registry == DEFAULT_REGISTRY {
            help += &format!(", or set {MIRROR}");
        }
        help
    } else if matches!(status, Some(500..600)) {
        format!("{registry} has a fault of its own: try again later")
    } else if mentions(&["unauthorized", "authentication required", "denied", "username/password"])
    {
        match login {
            Ok(Some(_)) => format!(
                "the login from {} was refused: check the name, or run `docker login {registry}` again",
                config.display()
            ),
            Ok(None) => format!(
                "check the name, or run `docker login {registry}`: {} has no login for it",
                config.display()
            ),
            Err(failure) => {
                problem = problem.detail(failure.message);
                failure.help.unwrap_or_else(|| {
                    format!("check the credential helper in {}, and PATH", config.display())
                })
            }
        }
    } else if mentions(&["manifest unknown", "name unknown", "not found"]) {
        "check the image's name and tag".into()
    } else if mentions(&["x509"]) {
        format!(
            "add the registry's CA to this machine, or to /etc/docker/certs.d/{registry}/ca.crt"
        )
    } else if mirror.is_some() {
        format!("check {MIRROR}")
    } else if registry == DEFAULT_REGISTRY {
        format!(
            "check the network and https_proxy, or set {MIRROR}; forkspec/debian and forkspec/node need no registry"
        )
    } else {
        "check the registry's address, the network and https_proxy".into()
    };
    Err(problem.help(help))
}

/// The HTTP status in buildah's message. Its words vary with the request, and with the answer's body.
fn status(cause: &str) -> Option<u16> {
    let numbered =
        Regex::new(r"(?:StatusCode:|HTTP status:|code from registry|parsing HTTP) (\d{3})\b");
    match numbered.ok()?.captures(cause) {
        Some(found) => found[1].parse().ok(),
        None => ["toomanyrequests:", "too many requests"]
            .iter()
            .any(|words| cause.contains(words))
            .then_some(429),
    }
}

fn at_mirror(reference: &Reference, url: &str) -> Result<Reference> {
    if url.contains('@') {
        return Err(Problem::new(format!("{MIRROR} holds a login"))
            .help("give only the mirror's address, and log in with `docker login`"));
    }
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    let path = format!("{}/{}", address.trim_end_matches('/'), reference.repository);
    let (registry, repository) = path.split_once('/').unwrap_or_default();
    Ok(Reference {
        registry: registry.into(),
        repository: repository.into(),
        version: reference.version.clone(),
    })
}

/// As in Docker, a registry on this machine may do without TLS.
fn is_loopback(registry: &str) -> bool {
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
        let mirrored = at_mirror(&Reference::parse("redis:7").unwrap(), "https://mirror.test/hub/");
        assert_eq!(mirrored.unwrap().to_string(), "mirror.test/hub/library/redis:7");
    }
}
