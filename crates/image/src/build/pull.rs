//! Pulling an image from a registry, or from its mirror.

use forkspec_host::Progress;
use forkspec_host::settings::REGISTRY_MIRROR;
use forkspec_model::{Result, problem};
use regex::Regex;
use serde_json::json;

use super::daemon::DockerClient;
use crate::registry::reference::{DEFAULT_REGISTRY, ImageReference};
use crate::registry::{at_mirror, credentials};
use crate::store::JobFolder;

const FAILED: &str = "Error response from daemon: ";

/// Leaves the image's id in `/job/id`. `written` is the reference as the user wrote it.
pub fn run(
    client: &DockerClient,
    job: &JobFolder,
    reference: &ImageReference,
    written: &str,
    progress: Progress,
) -> Result<()> {
    let mirror = REGISTRY_MIRROR.text().filter(|_| reference.registry == DEFAULT_REGISTRY);
    let source =
        mirror.as_ref().map_or_else(|| Ok(reference.clone()), |url| at_mirror(reference, url))?;
    let registry = &source.registry;

    // A broken credential helper must not stand in the way of a public image.
    let config = credentials::config_file();
    let login = credentials::find(&config, registry);
    let auths = match &login {
        Ok(Some(login)) => json!({ "auths": { credentials::address(registry): login } }),
        _ => json!({ "auths": {} }),
    };
    let enclosure = client.enclosure_for(job).file("/run/client/config.json", auths.to_string());
    let script =
        r#"docker image pull "$1"; docker image inspect --format='{{.Id}}' "$1" > /job/id"#;
    let exit = enclosure.sh(script, &[&source.to_string()], |line| {
        if line.ends_with(": Pull complete") {
            progress(line);
        }
    })?;
    if exit.succeeded {
        return Ok(());
    }

    // The body of a registry's answer may have several lines.
    let said = exit.tail.iter().rposition(|line| line.starts_with(FAILED));
    let cause = exit.tail[said.unwrap_or(exit.tail.len().saturating_sub(1))..].join(" ");
    let cause = cause.trim_start_matches(FAILED);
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
    } else if mentions(&[
        "unauthorized",
        "authentication required",
        "denied",
        "no basic auth",
        "401 Unauthorized",
    ]) {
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

/// The HTTP status in the daemon's message. Its words vary with the request, and with the answer's body.
fn status(cause: &str) -> Option<u16> {
    let numbered = Regex::new(r"(?:failed with status:|HTTP status:|parsing HTTP) (\d{3})\b");
    match numbered.ok()?.captures(cause) {
        Some(found) => found[1].parse().ok(),
        None => ["toomanyrequests:", "too many requests"]
            .iter()
            .any(|words| cause.contains(words))
            .then_some(429),
    }
}
