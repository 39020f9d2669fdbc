//! Rebuilding without the builder. If only the files of a Dockerfile's last COPY steps have changed,
//! the new image is the one that the builder made last, with one more layer: a *patch*.
//!
//! Nothing here is taken on trust. A step's files are first placed as they were for the builder, and
//! unless that gives the very layer that the builder made, the builder runs.

mod changes;
mod placing;
mod writing;

use std::fs;
use std::path::PathBuf;

use forkspec_context::{FileSet, Listing};
use forkspec_host::digest;
use forkspec_model::{Context, Logged, Result};
use forkspec_toolbox::disk;
use serde::{Deserialize, Serialize};

use self::changes::Changes;
use crate::build::layers::LayerGraph;
use crate::build::plan::{BuildPlan, PlainCopy};
use crate::image::{Image, StoredImage};
use crate::store::ImageStore;

/// Under the images' folder: one file for each [`Origin`].
pub const ORIGINS: &str = "patchable-1";

/// An image that the builder has made, with the files that it made it from.
#[derive(Serialize, Deserialize)]
struct Origin {
    key: String,
    id: String,
    files: Listing,
    /// Of what each plain copy read.
    digests: Vec<Option<String>>,
}

pub struct Patcher<'a> {
    store: &'a ImageStore,
    plan: &'a BuildPlan,
    files: &'a FileSet,
    /// Stands for all that the image is made from but the files of its context.
    settings: String,
}

impl<'a> Patcher<'a> {
    /// None if no edit to the context could do without the builder.
    pub fn new(
        store: &'a ImageStore,
        plan: &'a BuildPlan,
        files: &'a FileSet,
        settings: String,
    ) -> Option<Self> {
        plan.last_copies.iter().any(Option::is_some).then_some(Self {
            store,
            plan,
            files,
            settings,
        })
    }

    /// Lets later edits start from this image of the builder's, which is stored under `key`.
    pub fn remember(&self, key: &str, image: &Image) {
        let (key, id, files) = (key.into(), image.id.clone(), self.files.listing());
        let bytes = postcard::to_stdvec(&Origin { key, id, files, digests: self.digests() });
        let written = (bytes.context("can't list a build's files"))
            .and_then(|bytes| disk::write(&self.origin_file(), bytes, 0o644));
        written.or_log("the next edit will need the builder");
    }

    /// Makes the image that `key` stands for, unless that takes the builder.
    pub fn patch(&self, key: &str) -> Result<Option<StoredImage>> {
        let Some((origin, built)) = self.origin() else { return Ok(None) };
        let graph = LayerGraph(self.store);
        let Some(layers) = graph.separate(&origin.id)? else { return Ok(None) };
        let steps = graph.last_steps(&origin.id, self.plan.last_copies.len())?;
        let (files, mut changes) = (self.files.listing(), Changes::new(self.store, &layers));
        let copies = self.plan.last_copies.iter().zip(self.digests()).zip(&origin.digests);
        for (index, ((copy, now), before)) in copies.enumerate() {
            let Some(copy) = copy.as_ref().filter(|_| now != *before) else { continue };
            let step = steps.get(index).copied().flatten().ok_or("its layer is not known");
            let add = |step| changes.add(copy, self.sources(copy), step, &origin.files, &files);
            if let Err(doubt) = step.and_then(add) {
                tracing::info!(
                    "a COPY to /{} takes the builder: {doubt}",
                    copy.destination.display()
                );
                return Ok(None);
            }
        }
        let id = digest::of_list(["patch", key, &origin.id]);
        writing::write(self.store, &id, &origin.id, &changes)?;
        Ok(Some(StoredImage { image: Image { id, ..built.image }, ..built }))
    }

    fn origin(&self) -> Option<(Origin, StoredImage)> {
        let file = self.origin_file();
        let origin: Origin = postcard::from_bytes(&fs::read(&file).ok()?).ok()?;
        let built = self.store.find(&origin.key).filter(|built| built.image.id == origin.id)?;
        disk::mark_used(&file);
        Some((origin, built))
    }

    /// Its name stands for all that a patch can't change.
    fn origin_file(&self) -> PathBuf {
        let copies = || self.plan.last_copies.iter().flatten();
        let all = self.plan.sources.iter().enumerate();
        let others = all.filter(|(index, _)| !copies().any(|copy| copy.sources.contains(index)));
        let others: Vec<_> = others.map(|(_, source)| source.clone()).collect();
        let name = digest::of_list([&self.settings, &self.files.digest_for(&others)]);
        self.store.folder.join(ORIGINS).join(name)
    }

    fn digests(&self) -> Vec<Option<String>> {
        let digest = |copy| self.files.digest_for(self.sources(copy));
        self.plan.last_copies.iter().map(|copy| copy.as_ref().map(digest)).collect()
    }

    fn sources(&self, copy: &PlainCopy) -> &'a [String] {
        &self.plan.sources[copy.sources.clone()]
    }
}
