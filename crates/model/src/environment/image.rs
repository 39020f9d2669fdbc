//! Where a service's image comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ImageSource {
    Dockerfile(Box<Build>),
    /// Also names a built-in image, or one in the user's own Docker.
    Registry {
        reference: String,
        /// None pulls it only if neither that Docker nor the cache has it.
        #[serde(default)]
        pull: Option<Pull>,
    },
    /// A tar file of the project with one image, from `docker save` or in OCI's layout.
    Archive {
        path: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Pull {
    Never,
    /// Again once the last pull is this old, but only once in a run.
    AfterSecs(u32),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Build {
    pub dockerfile: Dockerfile,
    /// A folder, relative to the project's root.
    pub context: String,
    /// More ignore patterns, applied after the ignore file's.
    pub exclude: Vec<String>,
    pub args: BTreeMap<String, String>,
    pub target: Option<String>,
    /// By the id that `RUN --mount=type=secret` gives.
    #[serde(default)]
    pub secrets: BTreeMap<String, BuildSecret>,
    /// What these names stand for in FROM and `--from`, in place of an image or a stage.
    #[serde(default)]
    pub contexts: BTreeMap<String, NamedContext>,
    /// The project's own images by their tags, also for the builds among them and in `contexts`.
    /// A build that names its own tag gets the registry's image.
    #[serde(default)]
    pub tagged: BTreeMap<String, ImageSource>,
    /// For its bases.
    #[serde(default)]
    pub pull: Option<Pull>,
    #[serde(default)]
    pub steps: StepSettings,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum NamedContext {
    /// Relative to the project's root.
    Folder(String),
    Image(ImageSource),
}

/// How a build's steps are run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StepSettings {
    pub offline: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub host_network: bool,
    /// Addresses by name.
    pub extra_hosts: BTreeMap<String, Vec<String>>,
    /// In bytes.
    #[cfg_attr(test, ts(type = "number | null"))]
    pub shm_size: Option<u64>,
    /// `soft:hard` by name.
    pub ulimits: BTreeMap<String, String>,
    /// The stages whose steps every run makes again. An empty list is all.
    pub no_cache: Option<Vec<String>>,
}

/// Where a secret's value is. The value itself is in no message and no record.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum BuildSecret {
    /// A variable of the host.
    Env(String),
    /// Relative to the project's root.
    File(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Dockerfile {
    Content(String),
    /// Relative to the project's root.
    Path(String),
}

impl Build {
    /// Of the project's root, with nothing else set.
    pub fn of_text(dockerfile: &str) -> Self {
        Self {
            dockerfile: Dockerfile::Content(dockerfile.into()),
            context: ".".into(),
            exclude: Vec::new(),
            args: BTreeMap::new(),
            target: None,
            secrets: BTreeMap::new(),
            contexts: BTreeMap::new(),
            tagged: BTreeMap::new(),
            pull: None,
            steps: StepSettings::default(),
        }
    }
}

impl From<Build> for ImageSource {
    fn from(build: Build) -> Self {
        Self::Dockerfile(Box::new(build))
    }
}

impl ImageSource {
    /// Its own, and those of the builds that it may start from.
    pub fn secrets(&self) -> impl Iterator<Item = (&String, &BuildSecret)> {
        let (mut found, mut rest) = (Vec::new(), vec![self]);
        while let Some(source) = rest.pop() {
            let Self::Dockerfile(build) = source else { continue };
            found.extend(&build.secrets);
            rest.extend(build.tagged.values());
            rest.extend(build.contexts.values().filter_map(|context| match context {
                NamedContext::Image(source) => Some(source),
                NamedContext::Folder(_) => None,
            }));
        }
        found.into_iter()
    }
}
