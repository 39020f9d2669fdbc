//! What is known of each image, by the key of everything that it was made from. A record that is
//! found saves starting buildah.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use forkspec_model::{Context, Logged, Result};
use serde::{Deserialize, Serialize};

use crate::disk;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Hex. It changes whenever the content or the configuration may have.
    pub id: String,
    pub config: ImageConfig,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageConfig {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub env: Vec<(String, String)>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    /// Ready to run.
    pub healthcheck: Option<Vec<String>>,
    pub stop_signal: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub image: Image,
    /// From SHELL; empty for the default.
    #[serde(default)]
    pub shell: Vec<String>,
    /// It has ONBUILD instructions, which may read anything in a context.
    pub has_triggers: bool,
}

impl Record {
    /// From the output of `buildah inspect`.
    pub fn from_inspection(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Inspection {
            #[serde(rename = "FromImageID")]
            id: String,
            #[serde(rename = "Docker")]
            docker: Docker,
        }
        #[derive(Deserialize)]
        struct Docker {
            config: Option<Config>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Config {
            entrypoint: Option<Vec<String>>,
            cmd: Option<Vec<String>>,
            env: Option<Vec<String>>,
            user: Option<String>,
            working_dir: Option<String>,
            healthcheck: Option<Healthcheck>,
            stop_signal: Option<String>,
            shell: Option<Vec<String>>,
            on_build: Option<Vec<String>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Healthcheck {
            test: Option<Vec<String>>,
        }

        let inspection: Inspection =
            serde_json::from_slice(json).context("can't read the image's configuration")?;
        let given = inspection.docker.config.unwrap_or_default();
        let shell = given.shell.unwrap_or_default();
        let test = given.healthcheck.and_then(|check| check.test).unwrap_or_default();
        let healthcheck = match test.split_first() {
            Some((kind, argv)) if kind == "CMD" => Some(argv.to_vec()),
            Some((kind, line)) if kind == "CMD-SHELL" => Some(in_shell(&shell, line.join(" "))),
            _ => None,
        };
        let pair =
            |entry: &String| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
        let config = ImageConfig {
            entrypoint: given.entrypoint.unwrap_or_default(),
            cmd: given.cmd.unwrap_or_default(),
            env: given.env.iter().flatten().filter_map(pair).collect(),
            user: given.user.filter(|user| !user.is_empty()),
            workdir: given.working_dir.filter(|workdir| !workdir.is_empty()),
            healthcheck,
            stop_signal: given.stop_signal.filter(|signal| !signal.is_empty()),
        };
        let has_triggers = given.on_build.is_some_and(|triggers| !triggers.is_empty());
        Ok(Self { image: Image { id: inspection.id, config }, shell, has_triggers })
    }
}

/// The command that runs `script` in an image's shell.
pub fn in_shell(shell: &[String], script: String) -> Vec<String> {
    let shell = if shell.is_empty() { &["/bin/sh".into(), "-c".into()] } else { shell };
    [shell, &[script]].concat()
}

/// One file for each key. Its modification time is its last use.
#[derive(Debug, Clone)]
pub struct Records(pub PathBuf);

impl Records {
    pub fn find(&self, key: &str) -> Option<Record> {
        let file = self.0.join(key);
        let record =
            serde_json::from_slice(&fs::read(&file).ok()?).or_log("an image is made again")?;
        mark_used(&file);
        Some(record)
    }

    pub fn save(&self, key: &str, record: &Record) -> Result<()> {
        let json = serde_json::to_vec(record).context("can't record an image")?;
        disk::write(&self.0.join(key), json, 0o644)
    }
}

pub fn mark_used(path: &Path) {
    // At worst it is pruned early, and made again.
    File::open(path)
        .and_then(|file| file.set_modified(SystemTime::now()))
        .or_log(format_args!("could not mark {} as used", path.display()));
}
