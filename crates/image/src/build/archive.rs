//! Loading the one image in a tar file, from `docker save` or in OCI's layout.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use forkspec_model::{Context, Problem, Result, problem};
use forkspec_toolbox::disk;
use forkspec_toolbox::platform::HOST;
use serde_json::{Value, json};

use super::daemon::DockerClient;
use crate::store::JobFolder;

const DOCKER_LIST: &str = "manifest.json";
const OCI_LIST: &str = "index.json";
const SAVE: &str = "`docker save --output FILE IMAGE`";
/// How many lists may lie within each other.
const DEEPEST: usize = 4;

struct Archive<'a> {
    client: &'a DockerClient,
    job: &'a JobFolder<'a>,
    copy: &'a Path,
    /// As the user wrote it.
    path: &'a str,
}

/// Leaves the image's id in `/job/id`.
pub fn load(client: &DockerClient, job: &JobFolder, copy: &Path, path: &str) -> Result<()> {
    let archive = Archive { client, job, copy, path };
    let members = archive.run(
        "mkdir /job/files; tar -xf /run/image -C /job/files --no-same-owner; ls /job/files",
        "",
    )?;
    let has = |name| members.lines().any(|member| member == name);
    // Docker 25 and later write both lists. Only its own is sure to keep a HEALTHCHECK.
    let (config, layers) = match (has(DOCKER_LIST), has(OCI_LIST)) {
        (true, _) => archive.docker()?,
        (false, true) => archive.oci()?,
        (false, false) => {
            return Err(archive
                .problem("holds no image")
                .detail(format!("it has neither {DOCKER_LIST} nor {OCI_LIST}"))
                .help(format!("make it with {SAVE}; `docker export` saves only files")));
        }
    };
    let settings = archive.read(&config)?;
    let [os, architecture] = ["os", "architecture"].map(|it| settings[it].as_str().unwrap_or("?"));
    let (platform, own) = (format!("{os}/{architecture}"), format!("linux/{}", HOST.architecture));
    if platform != own {
        return Err(archive
            .problem(&format!("is for {platform}, and this machine is {own}"))
            .help(format!("build or pull the image with --platform {own}, and save it again")));
    }
    // The daemon reads only Docker's list. Without tags in it, it tells the image's id.
    let list = json!([{ "Config": config, "Layers": layers }]);
    disk::write(&job.path.join("files").join(DOCKER_LIST), list.to_string(), 0o644)?;
    let loaded = archive.run("tar -C /job/files -c . | docker image load --quiet", "")?;
    let id = loaded.trim().strip_prefix("Loaded image ID: ");
    disk::write(&job.path.join("id"), id.ok_or_else(|| archive.damaged(loaded.trim()))?, 0o644)
}

impl Archive<'_> {
    /// The paths of the image's configuration and of its layers.
    fn docker(&self) -> Result<(String, Value)> {
        let list = self.read(DOCKER_LIST)?;
        let image = self.only(list.as_array().map_or(&[], Vec::as_slice), "/RepoTags/0")?;
        Ok((image["Config"].as_str().unwrap_or_default().into(), image["Layers"].clone()))
    }

    /// An image has an entry for each tag and platform, and an entry may be another list.
    fn oci(&self) -> Result<(String, Value)> {
        let blob = |entry: &Value| {
            format!("blobs/{}", entry["digest"].as_str().unwrap_or_default().replace(':', "/"))
        };
        let mut document = self.read(OCI_LIST)?;
        for _ in 0..DEEPEST {
            if let Some(layers) = document["layers"].as_array() {
                return Ok((blob(&document["config"]), layers.iter().map(blob).collect()));
            }
            let mut seen = HashSet::new();
            let entries = document["manifests"].as_array().into_iter().flatten();
            let mut images: Vec<_> =
                entries.filter(|it| seen.insert(it["digest"].to_string())).cloned().collect();
            let architecture = |image: &Value| image["platform"]["architecture"].clone();
            // Those are attestations.
            images.retain(|image| architecture(image) != "unknown");
            let fits =
                |it: &Value| architecture(it).as_str().is_none_or(|it| it == HOST.architecture);
            if images.iter().any(fits) {
                images.retain(fits);
            }
            let image = self.only(&images, "/annotations/org.opencontainers.image.ref.name")?;
            document = self.read(&blob(image))?;
        }
        Err(self.damaged("its lists lead to no image"))
    }

    /// `name` points at an image's name in its entry.
    fn only<'a>(&self, images: &'a [Value], name: &str) -> Result<&'a Value> {
        let problem = match images {
            [image] => return Ok(image),
            [] => self.problem("holds no image"),
            _ => {
                let names = images.iter().map(|image| image.pointer(name).and_then(Value::as_str));
                let names: Vec<_> = names.map(|name| name.unwrap_or("one with no name")).collect();
                self.problem(&format!("holds {} images", images.len())).detail(names.join(", "))
            }
        };
        Err(problem.help(format!("save exactly one, named with its tag: {SAVE}")))
    }

    /// In the enclosure, since a member may be a symlink to anywhere.
    fn read(&self, member: &str) -> Result<Value> {
        let text = self.run(r#"cd /job/files; head -c 16M -- "$1""#, member)?;
        serde_json::from_str(&text).map_err(|error| self.damaged(&format!("{member}: {error}")))
    }

    /// What a script prints. It has the archive at a path with no colon, to which tar would give
    /// a meaning.
    fn run(&self, script: &str, argument: &str) -> Result<String> {
        let script =
            format!("ln -s \"/run/folder/$NAME\" /run/image; exec > /job/answer\n{script}");
        let exit = (self.client.enclosure_for(self.job))
            .bind(self.copy.parent().unwrap_or(self.copy), "/run/folder")
            .env("NAME", self.copy.file_name().unwrap_or_default())
            .sh(&script, &[argument], |_| ())?;
        if !exit.succeeded {
            let cause = exit.tail.first().map_or("", String::as_str);
            return Err(self.damaged(cause.trim_start_matches("Error response from daemon: ")));
        }
        let answer = fs::read(self.job.path.join("answer")).context("can't read an archive")?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    }

    fn damaged(&self, cause: &str) -> Problem {
        self.problem("can't be loaded").detail(cause).help(format!(
            "it must be a whole tar file, plain or in gzip: make it again with {SAVE}"
        ))
    }

    fn problem(&self, complaint: &str) -> Problem {
        problem!("image archive \"{}\" {complaint}", self.path)
    }
}
