//! Opens `--plan`, tells from its first keys which tool wrote it, and streams it to that reader.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use crate::error::CheckError;
use crate::flaw::{Flaw, MAX_BYTES};
use crate::input::{self, Limited};
use crate::plan::DeployPlan;
use crate::{pulumi, tofu};

const HEAD_BYTES: usize = 64 * 1024;

pub fn open(project: &Path, file: &Path) -> Result<DeployPlan, CheckError> {
    let (name, plan) = if file == Path::new("-") {
        ("standard input".to_owned(), read(io::stdin().lock()))
    } else {
        (file.display().to_string(), read_file(&project.join(file)))
    };
    plan.map_err(|flaw| CheckError {
        cause: format!("{name} {flaw}"),
        help: flaw.help().map(str::to_owned),
    })
}

fn read_file(path: &Path) -> Result<DeployPlan, Flaw> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(Flaw::TooLarge);
    }
    read(file)
}

pub fn read(source: impl Read) -> Result<DeployPlan, Flaw> {
    let mut text = input::decoded(source);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    let format = format_of(&head)?;
    let whole = Limited::new(head.as_slice().chain(text), MAX_BYTES);
    let json = BufReader::with_capacity(HEAD_BYTES, whole);
    match format {
        Format::Tofu => tofu::read(json),
        Format::PulumiDigest => pulumi::read_digest(json),
        Format::PulumiEvents => pulumi::read_events(json),
    }
}

enum Format {
    Tofu,
    PulumiDigest,
    PulumiEvents,
}

fn format_of(head: &[u8]) -> Result<Format, Flaw> {
    match head.trim_ascii_start() {
        [] => return Err(Flaw::Empty),
        [b'P', b'K', 3, 4, ..] => return Err(Flaw::BinaryPlan),
        [b'{', 0, ..] | [0, b'{', ..] => return Err(Flaw::UnmarkedUtf16),
        [b'{', ..] => {}
        _ => return Err(Flaw::NotJson),
    }
    let mut outline = Outline::default();
    // The head usually ends inside a value. The keys up to there are enough.
    let parsed = serde_json::Deserializer::from_slice(head).deserialize_map(&mut outline);
    let has = |keys: &[&str]| outline.keys.iter().any(|key| keys.contains(&key.as_str()));
    if has(&["@level", "@message"]) {
        Err(Flaw::TofuLog)
    } else if has(&["encrypted_data"]) && !has(&["lineage"]) {
        Err(Flaw::BinaryPlan)
    } else if has(&["lineage", "serial"]) {
        Err(Flaw::TofuState)
    } else if has(&["deployment", "checkpoint", "resourcePlans"]) {
        Err(Flaw::PulumiState)
    } else if has(tofu::KEYS) {
        // Checked here too, since a newer format may not even parse as the ones we know.
        outline.format_version.as_deref().map_or(Ok(()), tofu::check_version)?;
        Ok(Format::Tofu)
    } else if has(pulumi::EVENT_KEYS) {
        Ok(Format::PulumiEvents)
    } else if has(pulumi::DIGEST_KEYS) {
        Ok(Format::PulumiDigest)
    } else {
        let whole_file = head.len() < HEAD_BYTES;
        Err(parsed.err().filter(|e| whole_file || !e.is_eof()).map_or(Flaw::NotAPlan, Flaw::from))
    }
}

/// The first object's keys, kept even when the parse fails later.
#[derive(Default)]
struct Outline {
    keys: Vec<String>,
    format_version: Option<String>,
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let is_version = key == "format_version";
            self.keys.push(key);
            if is_version {
                self.format_version = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
