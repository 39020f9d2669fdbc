//! The project's own Alchemy and Bun.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::CheckError;

/// The hook leans on the planner's internals, which change between betas. An untried version might
/// write in a way that the hook doesn't see, so only those that the tests deploy with are taken.
const SUPPORTED: [&str; 2] = ["2.0.0-beta.79", "2.0.0-beta.87"];

pub fn supported_help() -> String {
    format!("the supported versions of Alchemy are {}", SUPPORTED.join(" and "))
}

pub fn check_alchemy(config: &Path) -> Result<(), CheckError> {
    #[derive(Deserialize)]
    struct Manifest {
        version: String,
    }
    let Some(manifest) = installed(config, "alchemy/package.json") else {
        let help = format!("install the project's packages; {}", supported_help());
        return Err(CheckError::new("Alchemy is not installed in this project").help(help));
    };
    let manifest = fs::read(manifest).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let is_version =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c));
    let cause = match manifest {
        Some(Manifest { version }) if SUPPORTED.contains(&version.as_str()) => return Ok(()),
        Some(Manifest { version }) if is_version(&version) => {
            format!("can't watch the planner of Alchemy {version}")
        }
        _ => "can't tell which version of Alchemy is installed".to_owned(),
    };
    Err(CheckError::new(cause).help(supported_help()))
}

/// The one among the project's packages, or else the one on the PATH.
pub fn bun(config: &Path) -> PathBuf {
    installed(config, ".bin/bun").unwrap_or_else(|| "bun".into())
}

/// Looks where an import in `config` would.
fn installed(config: &Path, file: &str) -> Option<PathBuf> {
    let folders = config.ancestors().skip(1);
    folders.map(|folder| folder.join("node_modules").join(file)).find(|path| path.is_file())
}
