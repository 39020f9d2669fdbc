//! A path as a string. A byte that is not UTF-8 is a NUL, which no name holds, and two hex digits.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text += &chunk.valid().replace('\0', "\x0000");
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    serializer.serialize_str(&text)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let text = String::deserialize(deserializer)?;
    let mut pieces = text.split('\0');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2).ok_or(D::Error::custom("a cut escape"))?;
        bytes.push(u8::from_str_radix(hex, 16).map_err(D::Error::custom)?);
        bytes.extend(rest.as_bytes());
    }
    Ok(OsString::from_vec(bytes).into())
}
