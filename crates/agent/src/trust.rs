//! Makes the programs of this container accept the environment's CA.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_agent::doing;
use forkspec_agent::protocol::{BUNDLE, CERTIFICATE, Process};

use crate::keystore;

/// Where other layouts keep their bundle.
const OTHER_BUNDLES: [&str; 4] = [
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/tls/cert.pem",
];
/// `update-ca-certificates` builds the bundle anew from here, as some entrypoints have it do.
const LOCAL_CERTIFICATE: &str = "/usr/local/share/ca-certificates/forkspec.crt";

/// `bundles` are the files that the service's own variables name.
pub fn install(pem: &str, bundles: &[PathBuf], service: &Process) -> io::Result<()> {
    for path in [CERTIFICATE, BUNDLE].map(Path::new) {
        // A link into a package that the image lacks.
        if path.is_symlink() && !path.exists() {
            fs::remove_file(path)?;
        }
        fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| append(path, ""))
            .map_err(doing(format!("make {}", path.display())))?;
    }
    let all = [CERTIFICATE, BUNDLE]
        .into_iter()
        .chain(OTHER_BUNDLES)
        .map(PathBuf::from)
        .chain(bundles.to_vec());
    for bundle in existing(all) {
        append(&bundle, &format!("\n{pem}"))
            .map_err(doing(format!("add the CA to {}", bundle.display())))?;
    }
    // It fails where there is no such folder, and then no such program either.
    let _ = fs::write(LOCAL_CERTIFICATE, pem);

    let base64: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let der = BASE64_STANDARD.decode(base64).map_err(io::Error::other)?;
    for store in existing(java_stores(service)) {
        fs::write(&store, keystore::with_certificate(&fs::read(&store)?, &der))?;
    }
    Ok(())
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

/// Each file once, however many links lead to it.
fn existing(paths: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    paths.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_file()).collect()
}

/// A JVM reads no variable for this without printing a notice, so its own store is changed.
fn java_stores(service: &Process) -> impl Iterator<Item = PathBuf> {
    let variable = |name| service.env.get(name).map_or("", String::as_str);
    let on_path = variable("PATH").split(':').map(|folder| Path::new(folder).join("java"));
    let programs = existing(on_path.chain(service.command.first().map(PathBuf::from)));
    let homes = programs.into_iter().filter_map(|java| Some(java.parent()?.parent()?.to_owned()));
    let installed = ["/usr/lib/jvm", "/usr/java", "/opt/java", "/opt"]
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let homes =
        homes.chain(installed.map(|entry| entry.path())).chain([variable("JAVA_HOME").into()]);
    homes.flat_map(|home| {
        ["lib", "jre/lib", "jdk/lib"].map(|lib| home.join(lib).join("security/cacerts"))
    })
}
