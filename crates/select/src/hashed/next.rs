//! What Next.js draws at random for each build: its id, its keys, and the ids of server actions.

use std::path::Path;

use serde_json::Value;

use super::Built;

/// A shorter value may be in a file by chance.
const SHORTEST: usize = 8;
/// An action's id begins with the arguments that it uses.
const ACTION_HASH: usize = 40;
const PRERENDERED: &str = "prerender-manifest.json";

/// Each value that a file declares, with what it stands for.
pub(super) fn values(file: &Built) -> Vec<(String, String)> {
    let json = || (file.read)().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let mut found = Vec::new();
    let mut add = |value: Option<&str>, what: &str| {
        let value = value.map(str::trim).filter(|value| value.len() >= SHORTEST);
        found.extend(value.map(|it| (it.into(), format!("{} {what}", file.path.display()))));
    };
    if file.path.ends_with("BUILD_ID") {
        add((file.read)().as_deref().and_then(|bytes| str::from_utf8(bytes).ok()), "");
    } else if file.path.ends_with(PRERENDERED)
        && let Some(manifest) = json()
    {
        for (name, key) in manifest["preview"].as_object().into_iter().flatten() {
            add(key.as_str(), name);
        }
    } else if file.path.ends_with("server/server-reference-manifest.json")
        && let Some(manifest) = json()
    {
        add(manifest["encryptionKey"].as_str(), "");
        let runtimes = ["node", "edge"].map(|runtime| manifest[runtime].as_object());
        for (id, action) in runtimes.into_iter().flatten().flatten() {
            let hash = id.get(id.len().saturating_sub(ACTION_HASH)..);
            add(hash, &format!("{} {}", action["filename"], action["exportedName"]));
        }
    }
    found
}

/// The manifest that every boot reads tells hosting platforms the size of each static page.
pub(super) fn without_sizes(path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut manifest: Value =
        path.ends_with(PRERENDERED).then(|| serde_json::from_slice(bytes).ok())??;
    for route in manifest.get_mut("routes")?.as_object_mut()?.values_mut() {
        route.as_object_mut()?.remove("htmlSize");
    }
    serde_json::to_vec(&manifest).ok()
}
