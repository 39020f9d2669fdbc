//! Which of the project's files a service has a copy of, and where.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forkspec_coverage::{Holdings, jvm};
use forkspec_model::environment::Adapter;

use super::listing::{Listing, SCRIPTS, has_extension, is_library};
use super::subject::Subject;
use super::{install, processes};

/// They run scripts, and no hook sees that.
const OTHER_RUNTIMES: [&str; 3] = ["bun", "bun.exe", "deno"];
const PYTHON: [&str; 2] = ["py", "wsgi"];
const RUBY: [&str; 3] = ["rb", "rake", "erb"];
const PHP: [&str; 3] = ["php", "phtml", "inc"];

impl Subject<'_> {
    /// Its image, then its volumes.
    pub fn listings(&self) -> impl Iterator<Item = std::sync::Arc<Listing>> {
        let (cache, project) = (self.cache, self.scene.project);
        let definition = self.service.definition;
        let image = cache.image_of(self.service, project);
        let key = format!("{} {:?}", definition.name, definition.volumes);
        let volumes = cache.listings.get(key.into(), || {
            let mut listing = Listing::default();
            for volume in &definition.volumes {
                listing.add(&self.root, volume.target.as_ref(), self.origins());
                // The boot may have used up a file, or changed it.
                let Some(source) = &volume.source else { continue };
                let source = Path::new(source);
                let Ok(selection) = project.volume(&source.to_string_lossy()) else { continue };
                for path in selection.paths().chain([Path::new("")]) {
                    let copy =
                        Path::new(&volume.target).join(path).components().collect::<PathBuf>();
                    let content = std::fs::read(
                        project.files().join(source).join(path).components().as_path(),
                    );
                    // By the copy's path, as a report is: that may not lead back to this source.
                    let same = content.map(|content| self.origins().by_content(&content, &copy));
                    listing.copies.extend(same.map(|same| (copy, same)));
                }
            }
            listing
        });
        image.into_iter().chain([volumes])
    }

    /// Whether it has code that its adapters would report on, once that is loaded.
    pub fn has_code_to_load(&self) -> bool {
        let is_any =
            self.service.definition.coverage.iter().any(|it| matches!(it, Adapter::Reports { .. }));
        let mut reported = self.take.holdings.iter().flat_map(|holdings| &holdings.reported);
        let is_compiled = |path: &Path| {
            !path.iter().any(|name| name == "node_modules")
                && self.script(path, None).iter().any(|script| !script.sources().is_empty())
        };
        let code = [&SCRIPTS[..], &PYTHON, &RUBY, &PHP].concat();
        reported.any(|file| is_any || has_extension(file, &code))
            || !self.artifacts().is_empty()
            || self.has(&Adapter::Node)
                && self.listings().any(|it| it.scripts.iter().any(|(path, _)| is_compiled(path)))
    }

    /// Whether it has loaded a script of its image or volumes that is not a tool of the system's.
    pub fn has_loaded_own_script(&self) -> bool {
        let is_own = |path: &Path| {
            self.usage.loaded.contains(path)
                && !["/usr/bin", "/usr/lib", "/usr/local", "/usr/share", "/opt/yarn"]
                    .iter()
                    .any(|tools| path.to_string_lossy().starts_with(tools))
        };
        self.listings().any(|listing| listing.scripts.iter().any(|(path, _)| is_own(path)))
    }

    /// `mentioned` are the files in its first take. `shared` tells if another service reports on one.
    pub fn holdings(
        &self,
        mentioned: &BTreeSet<&Path>,
        shared: &dyn Fn(&Path) -> bool,
    ) -> Holdings {
        let definition = self.service.definition;
        let is_mounted =
            |copy: &Path| definition.volumes.iter().any(|v| copy.starts_with(&v.target));
        let mut programs = processes::live(&self.root).into_iter().filter_map(|it| it.program());
        let has_other_runtime = programs.any(|name| OTHER_RUNTIMES.contains(&name.as_str()));
        // As in the hooks, which leave out libraries.
        let is_in = |copy: &Path, folder| copy.to_string_lossy().contains(folder);
        let reports = |copy: &Path, file: &Path| {
            let is_bare = copy.extension().is_none();
            let in_package = copy.iter().any(|name| name == "node_modules");
            definition.coverage.iter().any(|adapter| match adapter {
                Adapter::Node | Adapter::Browser if has_other_runtime => false,
                Adapter::Node => !in_package && (is_bare || has_extension(copy, &SCRIPTS)),
                Adapter::Browser => !in_package && has_extension(copy, &SCRIPTS),
                Adapter::Python => {
                    (is_bare || has_extension(copy, &PYTHON))
                        && !(is_library(copy) && is_mounted(copy))
                }
                Adapter::Ruby => {
                    (is_bare || has_extension(copy, &RUBY))
                        && !is_in(copy, "/gems/")
                        && !is_in(copy, "/lib/ruby/")
                }
                Adapter::Php => (is_bare || has_extension(copy, &PHP)) && !is_in(copy, "/vendor/"),
                Adapter::Go => has_extension(copy, &["go"]),
                Adapter::Jvm => has_extension(copy, &jvm::LANGUAGES),
                // A tool's settings may leave out any file, and another service may load that one.
                Adapter::Reports { .. } => mentioned.contains(file) || !shared(file),
            })
        };
        let mut holdings = Holdings::default();
        for listing in self.listings() {
            for (copy, files) in
                listing.copies.iter().filter(|copy| !copy.0.starts_with(install::REPORTS))
            {
                for file in files {
                    match reports(copy, file) {
                        true => holdings.reported.insert(file.clone()),
                        false => holdings.unreported.insert(file.clone()),
                    };
                }
            }
        }
        holdings.reported.retain(|file| !holdings.unreported.contains(file));
        holdings
    }
}
