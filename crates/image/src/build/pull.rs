//! Pulling an image from a registry, or from its mirror.

use std::fs;
use std::path::Path;

use forkspec_host::Progress;
use forkspec_host::settings::REGISTRY_MIRROR;
use forkspec_model::{Result, problem};
use forkspec_toolbox::disk;
use regex::Regex;
use serde_json::json;

use super::buildah;
use crate::registry::reference::{DEFAULT_REGISTRY, ImageReference};
use crate::registry::{at_mirror, credentials, is_loopback};
use crate::store::JobFolder;

/// Leaves the image's id in `/job/id`. `written` is the reference as the user wrote it.
pub fn run(
    job: &JobFolder,
    reference: &ImageReference,
    written: &str,
    progress: Progress,
) -> Result<()> {
    let mirror = REGISTRY_MIRROR.text().filter(|_| reference.registry == DEFAULT_REGISTRY);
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
        buildah::enclosure_for(job).online().file("/run/auth.json", auths.to_string());
    for file in disk::entries(&Path::new("/etc/docker/certs.d").join(registry)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        enclosure =
            enclosure.file(&format!("/run/certs/{name}"), fs::read(&file).unwrap_or_default());
    }
    let script = r#"buildah pull --policy=always --retry=1 --authfile=/run/auth.json --cert-dir=/run/certs "$@" > /job/id"#;
    let verify = format!("--tls-verify={}", !is_plain);
    let exit = enclosure.sh(script, &[&verify, &format!("docker://{source}")], |line| {
        if line.starts_with("Copying ") {
            progress(line);
        }
    })?;
    if exit.succeeded {
        return Ok(());
    }

    let cause = exit.tail.last().map_or("", |line| line.trim_start_matches("Error: "));
    let cause = cause.split_once(&format!("{source}: ")).map_or(cause, |(_, why)| why);
    let mentions = |words: &[&str]| words.iter().any(|word| cause.contains(word));
    let mut problem = problem!("can't pull {written} from {registry}").detail(cause);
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
            help += &format!(", or set {REGISTRY_MIRROR}");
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
        format!("check {REGISTRY_MIRROR}")
    } else if registry == DEFAULT_REGISTRY {
        format!(
            "check the network and https_proxy, or set {REGISTRY_MIRROR}; forkspec/debian and forkspec/node need no registry"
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
