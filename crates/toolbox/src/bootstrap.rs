//! From a host that has only apt to a Debian root, without installing anything on the host.
//!
//! The host's apt downloads a first root: mmdebstrap, npm and all that they need, unpacked but not
//! configured. Those two then run inside it, so the host's own versions don't matter.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, iter};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use forkspec_host::Progress;
use forkspec_host::settings::DEBIAN_MIRROR;
use forkspec_model::{Annotate, Context, Problem, Result, problem};
use sha2::{Digest, Sha512};

use crate::enclosure::Enclosure;
use crate::platform::{HOST, NpmPackage};
use crate::process::{self, without_logins};
use crate::{disk, mirror, network};

pub const SUITE: &str = "trixie";
pub const BASE_OPTIONS: [&str; 7] = [
    "--variant=minbase",
    "--include=ca-certificates,netbase",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=path-exclude=/usr/share/locale/*/LC_MESSAGES/*.mo",
    "--dpkgopt=path-exclude=/usr/share/info/*.gz",
    "--dpkgopt=path-exclude=/usr/share/man/*.gz",
    "--dpkgopt=path-exclude=/usr/share/doc/*/changelog*",
];
pub const BASE_FILES: [(&str, &str, u32); 5] = [
    (
        "usr/sbin/policy-rc.d",
        "#!/bin/sh\n# Installing a service doesn't start it.\nexit 101\n",
        0o755,
    ),
    ("etc/apt/apt.conf.d/forkspec", APT_DEFAULTS, 0o644),
    ("etc/hostname", "localhost\n", 0o644),
    ("etc/hosts", "127.0.0.1 localhost\n", 0o644),
    ("etc/resolv.conf", "", 0o644),
];
const APT_DEFAULTS: &str = r#"Acquire::Languages "none";
Acquire::GzipIndexes "true";
Dpkg::Use-Pty "false";
DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; };
"#;

/// Debian's public keys for the suite: Ubuntu and older Debian don't have them.
const KEYS: [(&str, &str); 2] = [
    ("archive.asc", include_str!("../keys/debian-trixie-archive.asc")),
    ("release.asc", include_str!("../keys/debian-trixie-release.asc")),
];

pub struct BootstrapRoot {
    work: PathBuf,
    pub mirror: String,
}

impl BootstrapRoot {
    pub fn download(work: &Path, progress: Progress) -> Result<Self> {
        let apt = work.join("apt");
        for folder in ["lists/partial", "archives/partial", "none"] {
            disk::make_dir(&apt.join(folder))?;
        }
        for (name, key) in KEYS {
            disk::write(&apt.join("keys").join(name), key, 0o644)?;
        }
        disk::write(&apt.join("status"), "", 0o644)?;
        disk::write(&apt.join("apt.conf"), private_apt(&apt), 0o600)?;
        disk::write(&apt.join("ca.crt"), network::ca_bundle(), 0o644)?;

        let mirror = choose_mirror(&apt, progress)?;
        let mut download = apt_get(&apt);
        download.args(["install", "--yes", "--download-only", "--no-install-recommends"]);
        download.args(["?essential", "apt", "mount", "mawk", "mmdebstrap", "npm"]);
        process::run(download, progress)?.or_fail("can't download Debian's packages")?;

        progress("Unpacking mmdebstrap and npm");
        unpack_debs(&apt.join("archives"), &work.join("seed"))?;
        Ok(Self { work: work.to_owned(), mirror })
    }

    fn enclosure(&self) -> Enclosure {
        Enclosure::new(&self.work.join("seed")).online().bind(&self.work, "/work")
    }

    /// Makes a minimal Debian in the work folder, under `name`.
    pub fn make_debian(&self, name: &str, progress: Progress) -> Result<()> {
        let target = format!("/work/{name}");
        let mut argv = vec!["mmdebstrap", "--mode=root", "--verbose", "--aptopt=/run/apt.conf"];
        argv.extend(BASE_OPTIONS);
        argv.extend(["--keyring=/work/apt/keys", SUITE, &target, "/run/sources.list"]);
        self.enclosure()
            .file("/run/apt.conf", network::apt_config() + "APT::Sandbox::User \"root\";\n")
            .file("/run/sources.list", sources(&self.mirror))
            .run(&argv, progress)?
            .or_fail("mmdebstrap failed")?;

        // mmdebstrap leaves the host's settings in the root that it makes.
        let root = self.work.join(name);
        let mut settings = disk::entries(&root.join("etc/apt/sources.list.d"));
        settings.push(root.join("etc/apt/apt.conf.d/99mmdebstrap"));
        for file in settings {
            fs::remove_file(&file).path_context("can't remove", &file)?;
        }
        let public = sources(&without_logins(&self.mirror));
        disk::write(&root.join("etc/apt/sources.list"), public, 0o644)?;
        BASE_FILES
            .iter()
            .try_for_each(|(path, text, mode)| disk::write(&root.join(path), text, *mode))
    }

    /// Downloads a package with the host's npm settings, and checks it against its pin.
    pub fn npm_pack(&self, package: &NpmPackage, progress: Progress) -> Result<PathBuf> {
        let spec = format!("{}@{}", package.name, package.version);
        progress(&format!("Downloading {spec}"));
        let script =
            r#"npm pack --loglevel=error --no-update-notifier --pack-destination=/work "$1""#;
        self.enclosure()
            .env("npm_config_cache", "/work/npm-cache")
            .npmrc(&network::npmrc())
            .sh(script, &[&spec], progress)?
            .or_fail(format!("can't download {spec}"))
            .help("check `registry` in ~/.npmrc, and https_proxy")?;

        let stem = package.name.trim_start_matches('@').replace('/', "-");
        let file = self.work.join(format!("{stem}-{}.tgz", package.version));
        if BASE64_STANDARD.encode(Sha512::digest(disk::read(&file)?)) != package.sha512 {
            return Err(problem!("the download of {spec} has the wrong checksum").help(
                "check `registry` in ~/.npmrc: it serves a file that isn't the publisher's",
            ));
        }
        Ok(file)
    }
}

/// A root in which `$APT` is an apt-get that knows only `mirror`.
pub fn with_apt(root: &Path, mirror: &str) -> Enclosure {
    Enclosure::new(root)
        .online()
        .file("/run/sources.list", sources(mirror))
        .env("APT", "apt-get -qy -o Dir::Etc::SourceList=/run/sources.list")
}

fn sources(mirror: &str) -> String {
    format!("deb {mirror} {SUITE} main\n")
}

/// Unpacks every package in a folder, without running its scripts.
fn unpack_debs(folder: &Path, into: &Path) -> Result<()> {
    for package in disk::entries(folder) {
        if package.extension().is_some_and(|extension| extension == "deb") {
            let mut unpack = Command::new("dpkg-deb");
            unpack.arg("--extract").arg(&package).arg(into);
            process::run(unpack, |_| ())?.or_fail(format!("can't unpack {}", package.display()))?;
        }
    }
    Ok(())
}

/// Settings that keep apt away from the host's sources, state and hooks, but on its network.
fn private_apt(folder: &Path) -> String {
    let paths = [
        ("Dir::Etc::Main", "none/apt.conf"),
        ("Dir::Etc::Parts", "none"),
        ("Dir::Etc::Preferences", "none/preferences"),
        ("Dir::Etc::PreferencesParts", "none"),
        ("Dir::Etc::SourceList", "sources.list"),
        ("Dir::Etc::SourceParts", "none"),
        ("Dir::Etc::Trusted", "none/trusted.gpg"),
        ("Dir::Etc::TrustedParts", "keys"),
        ("Dir::State", ""),
        ("Dir::State::status", "status"),
        ("Dir::Cache", ""),
        ("Dir::Log", ""),
        ("Acquire::https::CaInfo", "ca.crt"),
    ];
    let mut settings = network::apt_network();
    for (key, path) in paths {
        settings += &format!("{key} \"{}\";\n", folder.join(path).display());
    }
    settings += &format!("APT::Architectures \"{}\";\n", HOST.architecture);
    settings + "APT::Sandbox::User \"root\";\nAcquire::Languages \"none\";\n"
}

fn apt_get(folder: &Path) -> Command {
    let mut command = Command::new("apt-get");
    command.arg("--quiet").env("APT_CONFIG", folder.join("apt.conf")).env("LC_ALL", "C");
    command.envs(network::proxies());
    command
}

/// The first mirror with an index that Debian signed. Leaves that index in place.
fn choose_mirror(apt: &Path, progress: Progress) -> Result<String> {
    let mut problem = Problem::new("no Debian mirror could be reached").help(format!(
        "check the network and http_proxy, or set {DEBIAN_MIRROR} to a mirror's address"
    ));
    let known = mirror::chosen().map_or_else(mirror::on_host, |chosen| vec![chosen]);
    let fallback =
        iter::once_with(|| mirror::chosen().is_none().then(|| default_mirror(apt, progress)));
    let update = |mirror: String| {
        disk::write(&apt.join("sources.list"), sources(&mirror), 0o600)?;
        let mut update = apt_get(apt);
        update.args(["update", "-o", "APT::Update::Error-Mode=any"]);
        process::run(update, progress)?.or_fail("apt-get update failed").map(|()| mirror)
    };
    for mirror in known.into_iter().map(Ok).chain(fallback.flatten()) {
        let failure = match mirror.and_then(update) {
            Ok(mirror) => return Ok(mirror),
            Err(failure) => failure,
        };
        tracing::warn!("gave up on a mirror: {failure}");
        let lines = failure.details.iter().flat_map(|detail| detail.lines());
        problem.details.extend(lines.filter(|line| line.starts_with("E:")).map(String::from));
    }
    Err(problem)
}

/// Ubuntu's apt settings name no Debian mirror, but its debootstrap package does.
fn default_mirror(apt: &Path, progress: Progress) -> Result<String> {
    let folder = apt.join("debootstrap");
    disk::make_dir(&folder.join("lists/partial"))?;
    let host_apt_get = |args: &[&str]| {
        let mut command = apt_get(apt);
        command.args(mirror::host_sources()).arg("-o");
        command.arg(format!("Dir::State::Lists={}", folder.join("lists").display()));
        command.args(args).current_dir(&folder);
        process::run(command, progress)
    };
    // One broken source fails the update, though the others may do.
    host_apt_get(&["update"])?;
    host_apt_get(&["download", "debootstrap"])?.or_fail("can't download debootstrap")?;
    unpack_debs(&folder, &folder)?;
    let script = fs::read_to_string(folder.join("usr/sbin/debootstrap")).unwrap_or_default();
    let address = script.lines().find_map(|line| line.strip_prefix("DEF_MIRROR="));
    let address = address.ok_or_else(|| Problem::new("debootstrap names no mirror"))?;
    Ok(address.trim_matches('"').to_owned())
}
