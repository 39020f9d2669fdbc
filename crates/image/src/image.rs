//! What is known of an image.

use forkspec_model::lifecycle::HealthTimes;
use serde::{Deserialize, Serialize};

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

/// With what a build that starts from it must know. Finding one saves starting buildah.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StoredImage {
    pub image: Image,
    /// From SHELL; empty for the default.
    #[serde(default)]
    pub shell: Vec<String>,
    /// It has ONBUILD instructions, which may read anything in a context.
    pub has_triggers: bool,
}

/// The command that runs `script` in an image's shell.
pub fn in_shell(shell: &[String], script: String) -> Vec<String> {
    let shell = if shell.is_empty() { &["/bin/sh".into(), "-c".into()] } else { shell };
    [shell, &[script]].concat()
}
