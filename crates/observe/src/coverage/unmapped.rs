//! Says what to turn on when a bundler's output has no source maps.

use std::path::Path;

use forkspec_coverage::Script;

use super::subject::Subject;

const VITE: &str = "set `build.sourcemap: true` in Vite's config";
const WEBPACK: &str = "set `devtool: \"source-map\"` in webpack's config";
const NEXT_CLIENT: &str = "set `productionBrowserSourceMaps: true` in Next.js's config";
const NEXT_SERVER: &str = "set `experimental.serverSourceMaps: true` in Next.js's config, and with \
                           `output: \"standalone\"` copy all of .next/server into the image";

const CONFIG_EXTENSIONS: [&str; 5] = ["js", "mjs", "cjs", "ts", "mts"];

impl Subject<'_> {
    /// `script` has run, and is at `path` in the service.
    pub fn advise_on_maps(&self, path: &Path, script: &Script) {
        let is_known = !script.sources().is_empty() || !script.modules().is_empty();
        if is_known || path.iter().any(|name| name == "node_modules") {
            return;
        }
        let Some((folder, setting)) = self.bundler_of(path, script) else { return };
        let name = self.service.name();
        if !self.cache.warned.lock().unwrap().insert(format!("{name} {folder:?} {setting}")) {
            return;
        }
        // A bundler's own chunk may have no map though the others do.
        let is_mapped = |other: &Path| {
            other.starts_with(folder)
                && !other.iter().any(|name| name == "node_modules")
                && self.script(other, None).iter().any(|script| !script.outputs().is_empty())
        };
        if self.listings().any(|listing| listing.scripts.iter().any(|(other, _)| is_mapped(other)))
        {
            return;
        }
        let note = format!(
            "The bundles of service {name:?} have no source maps, so an edit selects every test \
             that loads them. To select by function, {setting}."
        );
        if self.cache.warned.lock().unwrap().insert(note.clone()) {
            self.scene.events.note(note);
        }
    }

    /// The folder of its output, and its setting for source maps.
    fn bundler_of<'a>(&self, path: &'a Path, script: &Script) -> Option<(&'a Path, &'static str)> {
        let within = |folder| path.ancestors().find(|above| above.ends_with(folder));
        if let Some(folder) = within(".next/static").or(within("_next/static")) {
            return Some((folder, NEXT_CLIENT));
        } else if let Some(folder) = within(".next/server") {
            return Some((folder, NEXT_SERVER));
        }
        // A bundle of one chunk may bear no mark of its maker.
        let has_config = |tool: &str| {
            let name = |extension| format!("{tool}.config.{extension}");
            CONFIG_EXTENSIONS.iter().any(|it| !self.origins().by_path(name(it).as_ref()).is_empty())
        };
        let setting = if script.text().contains("webpackChunk") {
            WEBPACK
        } else if script.text().contains("vite:preloadError")
            || has_config("vite") && within("assets").is_some()
        {
            VITE
        } else {
            (has_config("webpack") && script.is_minified()).then_some(WEBPACK)?
        };
        Some((path.parent()?, setting))
    }
}
