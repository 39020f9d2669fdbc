//! What a test has attached itself, which may be anything.

use crate::mask::{Masker, Place};

const LEFT_OUT: &str = "(left out: it holds a secret, and is not UTF-8 text that can be masked)\n";
/// PNG and JPEG. No text can be read in their bytes.
const PICTURES: [&[u8]; 2] = [b"\x89PNG\r\n", b"\xff\xd8\xff"];

pub fn mask(masker: &mut Masker, file: Vec<u8>) -> Vec<u8> {
    if let Some(text) = as_text(&file) {
        return masker.mask(text, Place::Text).into();
    }
    if PICTURES.iter().any(|start| file.starts_with(start)) {
        return file;
    }
    // Without its zeros, UTF-16 is readable too.
    let readable = String::from_utf8_lossy(&file).replace('\0', "");
    if masker.edits(None, &readable, Place::Text).is_empty() { file } else { LEFT_OUT.into() }
}

pub fn as_text(file: &[u8]) -> Option<&str> {
    str::from_utf8(file).ok().filter(|text| !text.contains('\0'))
}
