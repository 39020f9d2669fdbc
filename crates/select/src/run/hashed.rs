//! Looks for hashed names in all of a run's images at once, since a server's may have the manifest
//! of the assets in another's.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use forkspec_context::{Reached, Rule};
use forkspec_image::WrittenFiles;
use forkspec_model::environment::Service;
use forkspec_observe::coverage::root::Root;

use super::suite::SuiteView;
use crate::digest::Digest;
use crate::hashed::{Built, HashedNames};
use crate::world::is_by_product;

/// Their files are many, and no edit renames them.
const PACKAGES: [&str; 6] = [
    "/node_modules/",
    "/site-packages/",
    "/dist-packages/",
    "/gems/",
    "/usr/lib/",
    "/usr/share/doc/",
];

/// `rules_of` says what a service is given, and `image_of` gives its root and what its build wrote.
pub(super) fn find<'a>(
    SuiteView { project, environment, .. }: SuiteView,
    rules_of: &dyn Fn(&Service) -> Vec<Rule>,
    image_of: &dyn Fn(&Service) -> Option<(&'a Path, WrittenFiles)>,
) -> HashedNames {
    let (mut rules, mut images) =
        (HashSet::from([Rule::Volume(project.suite().into())]), Vec::new());
    let mut seen = HashSet::new();
    for service in &environment.services {
        let given = rules_of(service);
        if given.iter().any(|rule| matches!(rule, Rule::Build { .. }))
            && seen.insert(&service.image)
        {
            images.extend(image_of(service));
        }
        rules.extend(given);
    }
    if images.is_empty() {
        return HashedNames::default();
    }
    let reached = rules.iter().flat_map(|rule| project.reach(rule)).flatten();
    let own = Vec::from_iter(reached.filter(|file| !file.is_folder));
    let copies = HashSet::<_>::from_iter(own.iter().map(|file| file.hash));

    let roots = Vec::from_iter(images.iter().map(|(root, _)| Root::at(root).ok()));
    let mut built = Vec::new();
    for (root, (_, written)) in roots.iter().zip(&images) {
        for (path, file) in written.iter().filter(|(_, file)| !copies.contains(&file.hash)) {
            let path = Path::new(OsStr::from_bytes(path));
            if !is_in_package(path) && !is_by_product(path) {
                let read = Box::new(move || root.as_ref()?.read(path));
                built.push(Built { path, content: Digest::from_sha256(file.hash), read });
            }
        }
    }
    let paths = BTreeSet::from_iter(own.iter().map(|Reached { path, .. }| path));
    let paths = paths.into_iter().filter(|path| !is_in_package(&Path::new("/").join(path)));
    let texts =
        paths.flat_map(|path| [Some(path.as_os_str().as_bytes().into()), project.bytes(path)]);
    HashedNames::find(&built, texts.flatten())
}

fn is_in_package(path: &Path) -> bool {
    let path = path.to_string_lossy();
    PACKAGES.iter().any(|folder| path.contains(folder))
}
