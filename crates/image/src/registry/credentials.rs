//! Logins for registries, from where `docker login` keeps them.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use forkspec_host::{Caller, settings, text};
use forkspec_model::{Context, Result, problem};
use serde::{Deserialize, Serialize};

use super::reference::{DEFAULT_REGISTRY, canonical_host};

/// Not `Debug`, so that it can't slip into a message.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct RegistryLogin {
    /// `user:password`, in base64.
    auth: String,
    identitytoken: String,
    #[serde(skip_serializing)]
    username: String,
    #[serde(skip_serializing)]
    password: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    auths: BTreeMap<String, RegistryLogin>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

/// After `sudo docker login` only root has one, which `sudo forkspec` then takes.
pub fn config_file() -> PathBuf {
    if let Some(folder) = settings::DOCKER_CONFIG.get() {
        return Path::new(&folder).join("config.json");
    }
    let [callers, own] = [Caller::find().home(), env::home_dir()]
        .map(|home| home.unwrap_or_default().join(".docker/config.json"));
    if !callers.exists() && own.exists() { own } else { callers }
}

pub fn find(file: &Path, registry: &str) -> Result<Option<RegistryLogin>> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.path_context("can't read", file)?,
    };
    let text = text::decode(text.as_bytes());
    if text.trim().is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a value, so only its place is passed on.
    let config: Config = serde_json::from_str(&text).map_err(|error| {
        problem!("{} is malformed at line {}", file.display(), error.line())
            .help("repair it, or remove it and run `docker login` again")
    })?;

    let own = config.cred_helpers.iter().find(|(address, _)| canonical_host(address) == registry);
    let helper = own.map_or(&config.creds_store, |(_, helper)| helper);
    let stored = config.auths.into_iter().find(|(address, _)| canonical_host(address) == registry);
    let login = match helper.as_str() {
        "" => None,
        helper => ask(helper, registry)?,
    };
    Ok(login.or(stored.map(|(_, login)| login)).and_then(|mut login| {
        if login.auth.is_empty() && !login.username.is_empty() {
            login.auth = BASE64_STANDARD.encode(format!("{}:{}", login.username, login.password));
        }
        (!login.auth.is_empty() || !login.identitytoken.is_empty()).then_some(login)
    }))
}

/// What Docker files a registry's login under.
pub fn address(registry: &str) -> String {
    match registry {
        DEFAULT_REGISTRY => format!("https://index.{registry}/v1/"),
        _ => registry.to_owned(),
    }
}

/// Speaks Docker's credential helper protocol.
fn ask(helper: &str, registry: &str) -> Result<Option<RegistryLogin>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }

    let program = format!("docker-credential-{helper}");
    let address = address(registry);
    let attempt = || {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = Caller::find().spawn(&mut command)?;
        // A helper that exits without reading is judged by what it printed.
        let _ = child.stdin.take().map(|mut input| input.write_all(address.as_bytes()));
        child.wait_with_output()
    };
    let output = attempt().with_context(|| format!("can't run {program}"))?;
    if String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        return Ok(None);
    }
    let Answer { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| problem!("{program} gave no login ({})", output.status))?;
    Ok(Some(match username.as_str() {
        "<token>" => RegistryLogin { username, identitytoken: secret, ..RegistryLogin::default() },
        _ => RegistryLogin { username, password: secret, ..RegistryLogin::default() },
    }))
}
