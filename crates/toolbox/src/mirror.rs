//! Which Debian mirrors the host knows.

use std::fs;
use std::process::Command;

use forkspec_host::settings::DEBIAN_MIRROR;

use crate::process;

pub fn chosen() -> Option<String> {
    Some(DEBIAN_MIRROR.text()?.trim_end_matches('/').to_owned())
}

/// The options that give an apt with settings of its own the host's sources and keys.
pub fn host_sources() -> Vec<String> {
    let mut options = Vec::new();
    for name in ["SourceList", "SourceParts", "Trusted", "TrustedParts"] {
        let mut ask = Command::new("apt-config");
        let answer = process::answer(ask.args(["shell", "P", &format!("Dir::Etc::{name}/f")]));
        if let Some(path) = answer.as_ref().and_then(|answer| answer.split('\'').nth(1)) {
            options.extend(["-o".into(), format!("Dir::Etc::{name}={path}")]);
        }
    }
    options
}

/// The addresses that may be Debian mirrors, likeliest first. A vendor's repository can look like
/// one; it then fails the check of Debian's signature.
pub fn on_host() -> Vec<String> {
    let mut list = Command::new("apt-get");
    list.args(["indextargets", "--no-release-info", "--format"]);
    list.arg("$(REPO_URI) $(RELEASE) $(COMPONENT)");
    among(&process::answer(&mut list).unwrap_or_default())
}

fn among(sources: &str) -> Vec<String> {
    const SUITES: [&str; 10] = [
        "bullseye",
        "bookworm",
        "trixie",
        "forky",
        "duke",
        "sid",
        "oldstable",
        "stable",
        "testing",
        "unstable",
    ];
    let mut found = Vec::new();
    for line in sources.lines() {
        let [address, suite, "main"] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        // Debian's cloud images keep the addresses in a list of their own.
        let addresses = match address.strip_prefix("mirror+file:") {
            Some(list) => fs::read_to_string(list.trim_end_matches('/')).unwrap_or_default(),
            None => address.to_owned(),
        };
        for address in addresses.lines().filter_map(|line| line.split_whitespace().next()) {
            let address = address.trim_end_matches('/').to_owned();
            if SUITES.contains(&suite) && address.starts_with("http") && !found.contains(&address) {
                found.push(address);
            }
        }
    }
    found.sort_by_key(|address| !address.ends_with("/debian"));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debian_comes_before_vendors_and_other_distributions_are_left_out() {
        let sources = "https://vendor.test/ bookworm main\n\
            http://mirror.test/debian/ bookworm main\n\
            http://mirror.test/debian/ bookworm main\n\
            http://mirror.test/debian-security/ bookworm-security main\n\
            http://mirror.test/ubuntu/ noble main\n";
        assert_eq!(among(sources), ["http://mirror.test/debian", "https://vendor.test"]);
    }

    #[test]
    fn a_mirror_list_is_read() {
        let list = tempfile::NamedTempFile::new().unwrap();
        fs::write(&list, "# nearest first\nhttps://mirror.test/debian\tpriority:1\n").unwrap();
        let sources = format!("mirror+file:{}/ trixie main", list.path().display());
        assert_eq!(among(&sources), ["https://mirror.test/debian"]);
    }
}
