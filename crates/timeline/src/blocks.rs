//! The page's data: gzip in base64, in elements that a browser neither runs nor shows.
//!
//! Base64 has no `<`, so no text from the application can end its element.

use std::collections::HashMap;
use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

#[derive(Default)]
pub struct Blocks {
    pub html: String,
    ids: HashMap<[u8; 32], String>,
}

impl Blocks {
    /// Gives the element's id. The same content is stored once.
    pub fn add(&mut self, content: &[u8]) -> String {
        let next = format!("block-{}", self.ids.len());
        let id = self.ids.entry(Sha256::digest(content).into()).or_insert_with(|| {
            self.html += &element(&next, content);
            next
        });
        id.clone()
    }
}

pub fn element(id: &str, content: &[u8]) -> String {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let packed = gzip.write_all(content).and_then(|()| gzip.finish());
    let text = BASE64_STANDARD.encode(packed.expect("writing to memory can't fail"));
    format!("<script type=\"text/plain\" id=\"{id}\">{text}</script>\n")
}
