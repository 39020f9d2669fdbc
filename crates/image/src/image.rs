//! What is known of an image.

use std::time::SystemTime;

use forkspec_model::lifecycle::HealthTimes;
use serde::{Deserialize, Serialize};

pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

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
    pub health_times: HealthTimes,
    /// The TCP ones, in order.
    pub exposed_ports: Vec<u16>,
    /// From VOLUME.
    pub volumes: Vec<String>,
    pub stop_signal: Option<String>,
}

/// With what a build that starts from it must know. Finding one saves starting the daemon.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StoredImage {
    pub image: Image,
    pub architecture: String,
    /// The instructions of its ONBUILD.
    pub triggers: Vec<String>,
    /// When it was built or pulled.
    pub made: Option<SystemTime>,
}

impl StoredImage {
    pub fn age_secs(&self) -> u64 {
        self.made.and_then(|made| made.elapsed().ok()).map_or(u64::MAX, |age| age.as_secs())
    }
}

/// The command that runs `script` in an image's shell.
pub fn in_shell(shell: &[String], script: String) -> Vec<String> {
    let shell = if shell.is_empty() { &["/bin/sh".into(), "-c".into()] } else { shell };
    [shell, &[script]].concat()
}
