//! Lays a record out as a page: an index, the viewer, then a block for each test and attachment.
//!
//! `ui/src/record.ts` describes the index and the blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use forkspec_model::Result;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::blocks::{self, Blocks};
use crate::{attachment, record, viewer};

/// What the tree and its search need of a test.
const INDEXED: [&str; 8] =
    ["id", "name", "group", "parent", "tags", "status", "durationMs", "forkMs"];
const HEADLINE_CHARACTERS: usize = 200;

/// A replayed page inherits this, so it too can fetch nothing. Its styles are inline.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; \
                      font-src data:; base-uri 'none'; form-action 'none'";

/// The whole timeline of `record`, which is what `--json` writes. Attachments are read from
/// `project_root`, and one that is missing becomes a note.
pub fn html(record: &Value, project_root: &Path) -> Result<String> {
    record::check(record)?;

    let mut blocks = Blocks::default();
    let mut kinds = BTreeSet::new();
    let tests = record["tests"].as_array().into_iter().flatten();
    let tests = tests.map(|test| store_test(test, project_root, &mut blocks, &mut kinds)).collect();
    let of_the_run = record.as_object().into_iter().flatten().filter(|(key, _)| *key != "tests");
    let mut index: Value = of_the_run.map(|(key, value)| (key.clone(), value.clone())).collect();
    index["tests"] = tests;

    let viewer = inline(viewer::SCRIPT);
    let mut allowed = vec![hash(&viewer)];
    index["players"] = json!({});
    for (kind, script) in viewer::PLAYERS.into_iter().filter(|(kind, _)| kinds.contains(*kind)) {
        allowed.push(hash(script));
        index["players"][kind] = blocks.add(script.as_bytes()).into();
    }

    let (allowed, style) = (allowed.join(" "), viewer::STYLE);
    let licences = viewer::LICENCES.replace('&', "&amp;").replace('<', "&lt;");
    let index = blocks::element("index", index.to_string().as_bytes());
    let blocks = blocks.html;
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}; script-src {allowed}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>forkspec</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<div id="app"><p id="no-script">This forkspec timeline needs JavaScript. If a CI server shows it without, download the file and open it.</p></div>
<pre id="licences" hidden>{licences}</pre>
{index}<script>{viewer}</script>
{blocks}</html>
"#
    ))
}

/// Gives the test's entry in the index, and adds the kinds of its attachments to `kinds`.
fn store_test(
    test: &Value,
    project_root: &Path,
    blocks: &mut Blocks,
    kinds: &mut BTreeSet<String>,
) -> Value {
    let mut details = test.clone();
    let attachments = details.get_mut("attachments").and_then(Value::as_array_mut);
    for entry in attachments.into_iter().flatten().filter(|entry| entry.is_object()) {
        let field = |key: &str| entry[key].as_str().unwrap_or_default();
        let loaded = attachment::load(project_root, field("kind"), field("path"));
        if loaded.content.is_some() {
            kinds.insert(field("kind").to_owned());
        }
        entry["block"] = loaded.content.map(|content| blocks.add(&content)).into();
        entry["note"] = loaded.note.into();
    }

    let known = INDEXED.iter().filter_map(|&key| Some((key.to_owned(), test.get(key)?.clone())));
    let mut entry: Map<_, _> = known.collect();
    let headline = test["error"]["message"].as_str().and_then(|message| message.lines().next());
    let headline = headline.map(|line| line.chars().take(HEADLINE_CHARACTERS).collect::<String>());
    entry.insert("headline".into(), headline.into());
    entry.insert("file".into(), test["location"]["file"].clone());
    entry.insert("lines".into(), json!(source_lines(test)));
    entry.insert("block".into(), blocks.add(details.to_string().as_bytes()).into());
    entry.into()
}

/// By file: the lines of the test itself, of its failures, and of its ops and assertions.
fn source_lines(test: &Value) -> BTreeMap<&str, BTreeSet<u64>> {
    let lists = ["earlierErrors", "events"].into_iter().filter_map(|key| test[key].as_array());
    let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
    for item in [test, &test["error"]].into_iter().chain(lists.flatten()) {
        let location = &item["location"];
        if let (Some(file), Some(line)) = (location["file"].as_str(), location["line"].as_u64()) {
            lines.entry(file).or_default().insert(line);
        }
    }
    lines
}

/// These two would change where a `<script>` ends. Minified code has them only in literals.
fn inline(script: &str) -> String {
    script.replace("</script", "\\x3C/script").replace("<!--", "\\x3C!--")
}

fn hash(script: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(script)))
}
