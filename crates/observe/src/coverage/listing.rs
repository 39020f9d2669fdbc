//! The files in an image or a volume that are copies of the project's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use forkspec_coverage::{Origins, jvm};

use super::root::Root;

pub const SCRIPTS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
/// No Go program is smaller.
const LEAST_PROGRAM: u64 = 512 << 10;
const JVM: &str = "libjvm.so";
const JVM_AGENTS: &str = "libinstrument.so";

#[derive(Default)]
pub struct Listing {
    /// For a path in the container: the project's files that have its content.
    pub copies: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// What a browser might be sent, with sizes.
    pub scripts: Vec<(PathBuf, u64)>,
    /// Jars, classes, and what may be a program.
    pub compiled: BTreeSet<PathBuf>,
    /// Each JVM, and the library with which one loads an agent.
    jvm_libraries: Vec<PathBuf>,
}

impl Listing {
    pub fn add(&mut self, root: &Root, top: &Path, origins: &Origins) {
        for (path, size) in root.walk(top, &|_| true) {
            if has_extension(&path, &SCRIPTS[..3]) {
                self.scripts.push((path.clone(), size));
            }
            if is_jvm_code(&path) || size >= LEAST_PROGRAM {
                self.compiled.insert(path.clone());
            }
            if path.ends_with(JVM) || path.ends_with(JVM_AGENTS) {
                self.jvm_libraries.push(path.clone());
            }
            let content = origins.has_size(size).then(|| root.read(&path)).flatten();
            let same = content.map(|content| origins.by_content(&content, &path));
            self.copies.extend(same.filter(|same| !same.is_empty()).map(|same| (path, same)));
        }
    }

    fn has_jvm(&self) -> bool {
        self.jvm_libraries.iter().any(|path| path.ends_with(JVM))
    }

    /// A JVM that `jlink` has left without that library would refuse to start with an agent.
    pub fn takes_agents(&self) -> bool {
        let jvms = self.jvm_libraries.iter().filter(|path| path.ends_with(JVM));
        let mut homes = jvms.filter_map(|path| path.ancestors().nth(2));
        self.has_jvm() && homes.all(|home| self.jvm_libraries.contains(&home.join(JVM_AGENTS)))
    }
}

pub fn is_jvm_code(path: &Path) -> bool {
    has_extension(path, &["class"]) || has_extension(path, &jvm::ARCHIVES)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// As in the hook, which watches no such file unless it is told that it is the project's.
pub fn is_library(path: &Path) -> bool {
    let path = path.to_string_lossy();
    ["/site-packages/", "/dist-packages/", "/lib/python3"].iter().any(|part| path.contains(part))
}
