//! Which part of a file's name is a hash, and which files may hold such names.

use std::collections::HashSet;
use std::path::Path;

const ASSETS: [&str; 17] = [
    "js", "mjs", "cjs", "css", "wasm", "svg", "png", "jpg", "jpeg", "gif", "webp", "avif", "ico",
    "woff", "woff2", "ttf", "otf",
];
const TEXTS: [&str; 12] =
    ["html", "js", "mjs", "cjs", "css", "map", "json", "webmanifest", "svg", "txt", "rsc", "meta"];
/// They are sorted by hash or by size, and no server reads them.
const REPORTS: [&str; 3] = ["/.next/diagnostics/", "/.next/cache/", ".nft.json"];

/// Rollup, Rolldown and esbuild.
const SHORT: usize = 8;
const TURBOPACK: usize = 13;

/// Each hash, and its path with `#` in its place. A hash may look like a word, so a word passes for
/// one in a folder that has others. That does no harm, as it gets the same label in every build.
pub(super) fn hashes_in<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<(String, String)> {
    let found = Vec::from_iter(paths.filter_map(|path| Some((path.parent(), hash_in(path)?))));
    let is_random =
        |hash: &str| hash.bytes().skip(1).any(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'Z'));
    let random = found.iter().filter(|(_, (hash, _))| is_random(hash));
    let folders = HashSet::<_>::from_iter(random.map(|(folder, _)| *folder));
    found.into_iter().filter(|(folder, _)| folders.contains(folder)).map(|(_, hash)| hash).collect()
}

pub(super) fn hash_in(path: &Path) -> Option<(String, String)> {
    let (folder, name) = path.to_str()?.rsplit_once('/')?;
    let (stem, extension) = name.strip_suffix(".map").unwrap_or(name).rsplit_once('.')?;
    if !ASSETS.contains(&extension) {
        return None;
    }
    let hash = turbopack(stem).or_else(|| {
        stem.rsplit('.').find_map(|part| turbopack(part).or(hexadecimal(part)).or(short(part)))
    })?;
    Some((hash.into(), format!("{folder}/{}", name.replace(hash, "#"))))
}

pub(super) fn may_refer(path: &Path) -> bool {
    let is_text = path.extension().is_some_and(|own| TEXTS.iter().any(|text| own == *text));
    let is_report = REPORTS.iter().any(|report| path.to_string_lossy().contains(report));
    (is_text || path.ends_with("BUILD_ID")) && !is_report
}

/// The last `length` bytes, if they are all of it or follow a dash.
fn ending(part: &str, length: usize) -> Option<&str> {
    let (before, end) = part.split_at_checked(part.len().checked_sub(length)?)?;
    (before.is_empty() || before.ends_with('-')).then_some(end)
}

fn turbopack(part: &str) -> Option<&str> {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'_' | b'-' | b'~' | b'.');
    // webpack's `1234.0123abcd` is as long.
    let has_hexadecimal = |hash: &str| hash.rsplit('.').any(|it| hexadecimal(it).is_some());
    ending(part, TURBOPACK).filter(|hash| {
        hash.starts_with(['0', '1', '2', '3', '4'])
            && hash.bytes().all(is_digit)
            && !has_hexadecimal(hash)
    })
}

fn hexadecimal(part: &str) -> Option<&str> {
    let is_hash = |it: &&str| it.len() >= SHORT && it.bytes().all(|byte| byte.is_ascii_hexdigit());
    part.rsplit(['-', '_']).find(is_hash)
}

fn short(part: &str) -> Option<&str> {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ending(part, SHORT).filter(|hash| *hash != part && hash.bytes().all(is_digit))
}
