//! The host's way to the network: proxies, certificate authorities, and apt's and npm's settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use forkspec_host::Caller;
use forkspec_host::settings::{self, Setting};

use crate::{disk, process};

/// Where an enclosure holds the files below. A build's steps get them there too, since a mount
/// point outside `/dev` would end up in a layer.
pub const APT_CONFIG: &str = "/dev/forkspec/apt.conf";
pub const APT_LOGINS: &str = "/dev/forkspec/apt-auth.conf";
pub const CA_BUNDLE: &str = "/dev/forkspec/ca.crt";

/// The variables that point programs at those files.
pub const POINTERS: [(&str, &str); 8] = [
    ("APT_CONFIG", APT_CONFIG),
    ("CARGO_HTTP_CAINFO", CA_BUNDLE),
    ("CURL_CA_BUNDLE", CA_BUNDLE),
    ("GIT_SSL_CAINFO", CA_BUNDLE),
    ("NODE_EXTRA_CA_CERTS", CA_BUNDLE),
    ("PIP_CERT", CA_BUNDLE),
    ("REQUESTS_CA_BUNDLE", CA_BUNDLE),
    ("SSL_CERT_FILE", CA_BUNDLE),
];

/// The proxy variables, each in both spellings, since programs disagree on which they read.
pub fn proxies() -> Vec<(String, OsString)> {
    let mut found = Vec::new();
    for Setting(lower) in settings::PROXIES {
        let upper = lower.to_uppercase();
        for (name, other) in [(lower, upper.as_str()), (upper.as_str(), lower)] {
            let value = Setting(name).even_if_empty().or_else(|| Setting(other).even_if_empty());
            found.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
    found
}

/// As on Debian, Arch and Alpine; on Fedora; and on openSUSE.
const SYSTEM_STORES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
];

/// Every certificate that the host trusts, by its system store or by a variable.
pub fn ca_bundle() -> String {
    let mut files = Vec::from(SYSTEM_STORES.map(PathBuf::from));
    let variables = POINTERS.iter().filter(|(_, file)| *file == CA_BUNDLE);
    files.extend(variables.filter_map(|(name, _)| Setting(name).get()).map(PathBuf::from));
    files.extend(npm_setting("cafile").map(PathBuf::from));
    let apt_files = apt_settings(|key| key.ends_with("::cainfo"));
    files.extend(apt_files.lines().filter_map(|line| line.split('"').nth(1)).map(PathBuf::from));
    files.sort();
    files.dedup();

    // Only certificates: a PEM file may also hold a private key.
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let mut bundle = String::new();
    for bytes in files.iter().filter_map(|file| fs::read(file).ok()) {
        for block in String::from_utf8_lossy(&bytes).split(BEGIN).skip(1) {
            if let Some((body, _)) = block.split_once(END) {
                bundle.extend([BEGIN, body, END, "\n"]);
            }
        }
    }
    bundle
}

/// The part of apt's settings that says how to reach a mirror, less what names the host's files.
pub fn apt_network() -> String {
    const WANTED: [&str; 6] = ["http::", "https::", "check-", "forceipv", "retries", "max-future"];
    const FILES: [&str; 7] =
        ["cainfo", "capath", "crlfile", "sslcert", "sslkey", "auto-detect", "autodetect"];
    apt_settings(|key| {
        key.strip_prefix("acquire::").is_some_and(|key| {
            WANTED.iter().any(|start| key.starts_with(start))
                && !FILES.iter().any(|end| key.ends_with(end))
        })
    })
}

/// [`apt_network`] for an apt inside an enclosure.
pub fn apt_config() -> String {
    apt_network()
        + &format!("Acquire::https::CaInfo \"{CA_BUNDLE}\";\nDir::Etc::netrc \"{APT_LOGINS}\";\n")
}

/// The logins for private mirrors.
pub fn apt_logins() -> String {
    let mut files = disk::entries(Path::new("/etc/apt/auth.conf.d"));
    files.push("/etc/apt/auth.conf".into());
    files.iter().filter_map(|file| fs::read_to_string(file).ok()).map(|text| text + "\n").collect()
}

fn apt_settings(wanted: impl Fn(&str) -> bool) -> String {
    let dump = process::answer(Command::new("apt-config").args(["dump", "--no-empty"]));
    let is_wanted =
        |line: &&str| wanted(&line.split(' ').next().unwrap_or_default().to_lowercase());
    dump.unwrap_or_default().lines().filter(is_wanted).map(|line| format!("{line}\n")).collect()
}

/// The machine's and the user's npm settings as one file, in which later lines win.
pub fn npmrc() -> String {
    let homes = [env::home_dir(), Caller::find().home()].into_iter().flatten();
    let mut user: Vec<_> = match npm_variable("userconfig") {
        Some(file) => vec![file.into()],
        None => homes.map(|home| home.join(".npmrc")).collect(),
    };
    user.dedup();
    let files = ["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"].map(PathBuf::from);
    let files =
        files.into_iter().chain(npm_variable("globalconfig").map(PathBuf::from)).chain(user);
    files.filter_map(|file| fs::read_to_string(file).ok()).map(|text| text + "\n").collect()
}

/// Drops the settings that name the host's files, which an enclosure doesn't have.
pub fn portable_npmrc(npmrc: &str) -> String {
    let is_portable = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim();
        !["cafile", "cache", "prefix", "logs-dir"].contains(&key)
    };
    npmrc.lines().filter(is_portable).map(|line| format!("{line}\n")).collect()
}

/// The variables that choose a registry, and those that `npmrc` refers to as `${NAME}`.
pub fn npm_variables(npmrc: &str) -> Vec<(String, OsString)> {
    let named = npmrc.split("${").skip(1).filter_map(|rest| rest.split(['}', '?']).next());
    let mut found: Vec<_> =
        named.filter_map(|name| Some((name.to_owned(), Setting(name).even_if_empty()?))).collect();
    for key in ["registry", "proxy", "https_proxy", "noproxy", "strict_ssl"] {
        found.extend(npm_variable(key).map(|value| (format!("npm_config_{key}"), value)));
    }
    found
}

fn npm_variable(key: &str) -> Option<OsString> {
    let name = format!("npm_config_{key}");
    Setting(&name).even_if_empty().or_else(|| Setting(&name.to_uppercase()).even_if_empty())
}

fn npm_setting(key: &str) -> Option<OsString> {
    npm_variable(key).or_else(|| {
        let npmrc = npmrc();
        let mut pairs = npmrc.lines().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.rfind(|(name, _)| name.trim() == key)?;
        Some(value.trim().trim_matches('"').into())
    })
}
