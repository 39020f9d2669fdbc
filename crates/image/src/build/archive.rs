//! Loading the one image in a tar file, from `docker save` or in OCI's layout.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use forkspec_model::{Context, Problem, Result, problem};
use forkspec_toolbox::disk;
use forkspec_toolbox::platform::HOST;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::buildah;
use crate::store::JobFolder;

const DOCKER_LIST: &str = "manifest.json";
const OCI_LIST: &str = "index.json";
const SAVE: &str = "`docker save --output FILE IMAGE`";

struct Archive<'a> {
    job: &'a JobFolder<'a>,
    copy: &'a Path,
    /// As the user wrote it.
    path: &'a str,
}

/// Leaves the image's id in `/job/id`.
pub fn load(job: &JobFolder, copy: &Path, path: &str) -> Result<()> {
    let archive = Archive { job, copy, path };
    let members = archive.run("tar -tf /run/image", "")?;
    let member = |name| members.lines().find(|line| line.trim_start_matches("./") == name);
    // Docker 25 and later write both lists. Only its own is sure to keep a HEALTHCHECK.
    let source = match (member(DOCKER_LIST), member(OCI_LIST)) {
        (Some(list), _) => archive.docker(list)?,
        (None, Some(list)) => archive.oci(list)?,
        (None, None) => {
            return Err(archive
                .problem("holds no image")
                .detail(format!("it has neither {DOCKER_LIST} nor {OCI_LIST}"))
                .help(format!("make it with {SAVE}; `docker export` saves only files")));
        }
    };
    let pull = r#"buildah pull --quiet "$1" > /job/ids; head -n 1 /job/ids > /job/id
        buildah inspect --type=image --format='{{.OCIv1.OS}}/{{.OCIv1.Architecture}}' "$(cat /job/id)""#;
    // buildah finds what it has loaded by name, which two archives may share.
    let _only_loader = job.store.claim("archives", || ())?;
    let (platform, own) = (archive.run(pull, source)?, format!("linux/{}", HOST.architecture));
    if platform.trim() != own {
        return Err(archive
            .problem(&format!("is for {}, and this machine is {own}", platform.trim()))
            .help(format!("build or pull the image with --platform {own}, and save it again")));
    }
    Ok(())
}

impl Archive<'_> {
    fn docker(&self, list: &str) -> Result<&'static str> {
        let images: Vec<Value> = self.read(list)?;
        self.only(&images, "/RepoTags/0")?;
        Ok("docker-archive:/run/image")
    }

    /// buildah takes only an index with one entry, and an image has one for each tag and platform.
    fn oci(&self, list: &str) -> Result<&'static str> {
        let index: Value = self.read(list)?;
        let mut seen = HashSet::new();
        let entries = index["manifests"].as_array().into_iter().flatten();
        let mut images: Vec<_> =
            entries.filter(|it| seen.insert(it["digest"].to_string())).cloned().collect();
        let fits = |image: &Value| {
            image["platform"]["architecture"].as_str().is_none_or(|it| it == HOST.architecture)
        };
        if images.iter().any(fits) {
            images.retain(fits);
        }
        let image = self.only(&images, "/annotations/org.opencontainers.image.ref.name")?;
        self.run("mkdir /job/oci; tar -xf /run/image -C /job/oci --no-same-owner", "")?;
        let index = json!({ "schemaVersion": 2, "manifests": [image] });
        disk::write(&self.job.path.join("oci").join(OCI_LIST), index.to_string(), 0o644)?;
        Ok("oci:/job/oci")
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

    fn read<T: DeserializeOwned>(&self, member: &str) -> Result<T> {
        let text = self.run(r#"tar -xOf /run/image --occurrence -- "$1""#, member)?;
        serde_json::from_str(&text).map_err(|error| self.damaged(&format!("{member}: {error}")))
    }

    /// What a script prints. It has the archive at a path with no colon, which tar and buildah
    /// would both give a meaning.
    fn run(&self, script: &str, argument: &str) -> Result<String> {
        let script =
            format!("ln -s \"/run/folder/$NAME\" /run/image; exec > /job/answer\n{script}");
        let exit = buildah::enclosure_for(self.job)
            .bind(self.copy.parent().unwrap_or(self.copy), "/run/folder")
            .env("NAME", self.copy.file_name().unwrap_or_default())
            .sh(&script, &[argument], |_| ())?;
        if !exit.succeeded {
            let cause = exit.tail.first().map_or("", |line| line.trim_start_matches("Error: "));
            // What comes before names buildah's temporary file.
            let cause = cause.split_once("happened during read: ").map_or(cause, |(_, why)| why);
            return Err(self.damaged(cause));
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
