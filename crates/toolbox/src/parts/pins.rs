//! The Debian packages that are pinned to one file each, and the two places that have them.
//!
//! A mirror drops a file once it is superseded. Debian's snapshot archive keeps it, by its SHA-1.

use std::path::Path;

use forkspec_host::Progress;
use forkspec_host::settings::DEBIAN_SNAPSHOT;
use forkspec_model::{Result, problem};

use crate::disk;
use crate::enclosure::Enclosure;
use crate::platform::HOST;
use crate::process::without_logins;
use crate::toolbox::Toolbox;

/// `scripts/pin` writes it. Each line has a part, a path in Debian's pool, its SHA-256 and SHA-1.
const PINS: &str = include_str!("pins.txt");

const SNAPSHOT: &str = "https://snapshot.debian.org";

/// The address may hold a login, so it travels in the environment.
const DOWNLOAD: &str = r#"/usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root \
    download-file "$ADDRESS" "/debs/$1" "SHA256:$2""#;

#[derive(Debug, Clone, Copy)]
pub struct PinnedPackage {
    path: &'static str,
    pub sha256: &'static str,
    sha1: &'static str,
}

/// The packages of one part of the toolbox, for this processor.
pub fn of(part: &str) -> Vec<PinnedPackage> {
    for_processor(part, HOST.architecture)
}

fn for_processor(part: &str, architecture: &str) -> Vec<PinnedPackage> {
    let pin = |line: &'static str| match line.split(' ').collect::<Vec<_>>()[..] {
        [owner, path, sha256, sha1] if owner == part => Some(PinnedPackage { path, sha256, sha1 }),
        _ => None,
    };
    let ending = format!("_{architecture}.deb");
    PINS.lines().filter_map(pin).filter(|pin| pin.path.ends_with(&ending)).collect()
}

/// Puts a part's packages in `folder`.
pub fn download(toolbox: &Toolbox, part: &str, folder: &Path, progress: Progress) -> Result<()> {
    disk::make_dir(folder)?;
    let mirror = toolbox.mirror()?;
    let snapshot = DEBIAN_SNAPSHOT.text();
    let snapshot = snapshot.as_deref().unwrap_or(SNAPSHOT).trim_end_matches('/');
    'packages: for PinnedPackage { path, sha256, sha1 } in of(part) {
        let name = path.rsplit('/').next().unwrap_or_default();
        progress(&format!("Downloading {name}"));
        let mut problem = problem!("can't download {name}").help(format!(
            "check the network, https_proxy and {DEBIAN_SNAPSHOT}, and run again; \
             or use `forkspec toolbox install` with a release's toolbox"
        ));
        for address in [format!("{mirror}/pool/main/{path}"), format!("{snapshot}/file/{sha1}")] {
            let enclosure = Enclosure::new(&toolbox.root()).online().bind(folder, "/debs");
            let exit = enclosure.env("ADDRESS", &address).sh(DOWNLOAD, &[name, sha256], |_| ())?;
            if exit.succeeded {
                continue 'packages;
            }
            // apt would go on from what another source has left.
            disk::remove(&folder.join(name))?;
            let failure = format!("{}: {}", without_logins(&address), cause(&exit.tail));
            tracing::warn!("gave up on {failure}");
            problem = problem.detail(failure);
        }
        return Err(problem);
    }
    Ok(())
}

/// apt says `E: Failed to fetch ADDRESS  CAUSE`.
fn cause(output: &[String]) -> &str {
    let said = output.iter().find_map(|line| line.strip_prefix("E: Failed to fetch "));
    let cause = said.and_then(|line| Some(line.split_once("  ")?.1));
    cause.or(output.last().map(String::as_str)).unwrap_or("apt-helper failed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_processors_have_the_same_versions_pinned() {
        let mut count = 0;
        for part in ["builder", "criu", "chromium"] {
            let paths = |architecture| -> Vec<_> {
                let pins = for_processor(part, architecture);
                assert!(pins.iter().all(|pin| (pin.sha256.len(), pin.sha1.len()) == (64, 40)));
                pins.iter().map(|pin| pin.path.replace(architecture, "")).collect()
            };
            assert!(!paths("amd64").is_empty());
            assert_eq!(paths("amd64"), paths("arm64"));
            count += 2 * paths("amd64").len();
        }
        assert_eq!(count, PINS.lines().count());
    }
}
