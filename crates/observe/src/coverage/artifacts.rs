//! The Go programs, jars and classes in an image. A rebuild changes them, and coverage tells why.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_context::Project;
use forkspec_coverage::go::{Binary, Build};
use forkspec_coverage::{Artifact, jvm};
use forkspec_model::environment::{Adapter, Service};
use rustix::fs::OFlags;

use super::cache::{Artifacts, Cache, Program};
use super::listing::{has_extension, is_jvm_code};
use super::root::Root;
use super::subject::Subject;

impl Cache {
    /// Those that the adapters of `service` would report on. `image` is the root of its image.
    pub fn artifacts(&self, service: &Service, image: &Path, project: &Project) -> Arc<Artifacts> {
        let [go, jvm] = [Adapter::Go, Adapter::Jvm].map(|it| service.coverage.contains(&it));
        self.artifacts.get((image.into(), go, jvm), || {
            let Some(root) = Root::at(image).ok().filter(|_| go || jvm) else {
                return Artifacts::new();
            };
            let artifact = |path: &PathBuf| match is_jvm_code(path) {
                true if jvm => {
                    let file = BufReader::new(root.open(path, OFlags::RDONLY).ok()?);
                    jvm::artifact(path.to_str()?, file, self.jvm_sources(project))
                }
                // Which of them it was made from shows once it runs.
                false if go && !has_extension(path, &["so", "a"]) => Some(Artifact {
                    rest: go_binary(&root, path).ok()?.variables()?,
                    sources: self.origins(project).with_extension("go").cloned().collect(),
                    ..Artifact::default()
                }),
                _ => None,
            };
            let listing = self.image(image, project);
            listing.compiled.iter().filter_map(|it| Some((it.clone(), artifact(it)?))).collect()
        })
    }
}

pub fn go_binary(root: &Root, path: &Path) -> Program {
    let open = || root.open(path, OFlags::RDONLY).map_err(|_| Build::NotGo);
    let (build, mut bytes) = (Build::of(open()?), Vec::new());
    if build != Build::Covered || open()?.read_to_end(&mut bytes).is_err() {
        return Err(build);
    }
    Binary::read(bytes).ok_or(build)
}

impl Subject<'_> {
    pub fn artifacts(&self) -> Arc<Artifacts> {
        self.cache.artifacts(self.service.definition, self.service.image, self.scene.project)
    }

    /// Every test then depends on what they hold beside their functions' bodies.
    pub fn add_artifacts(&mut self) {
        for (path, artifact) in self.artifacts().iter() {
            self.take.outputs.entry(path.clone()).or_insert_with(|| artifact.sources.clone());
        }
    }
}
