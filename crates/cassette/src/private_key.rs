//! Stand-ins for private keys. An app parses a key, so it gets a valid one of the same kind. These
//! were made for this purpose, and open nothing.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_secret::replace::{Replacer, Swap, like_original};
use forkspec_secret::view::unescape;
use memchr::memmem;
use regex::bytes::Regex;

const LINE: usize = 64;
const P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x06\x05\x2b\x81\x04\x00\x22";
const P521: &[u8] = b"\x06\x05\x2b\x81\x04\x00\x23";
const K256: &[u8] = b"\x06\x05\x2b\x81\x04\x00\x0a";
const ED25519: &[u8] = b"\x06\x03\x2b\x65\x70";

/// A PEM label, what the key has in it, and its stand-in. The first that fits is taken.
const STAND_INS: [(&str, &[u8], &[u8]); 13] = [
    ("RSA PRIVATE KEY", b"", include_bytes!("private_key/rsa.der")),
    ("EC PRIVATE KEY", P384, include_bytes!("private_key/secp384r1.der")),
    ("EC PRIVATE KEY", P521, include_bytes!("private_key/secp521r1.der")),
    ("EC PRIVATE KEY", K256, include_bytes!("private_key/secp256k1.der")),
    ("EC PRIVATE KEY", b"", include_bytes!("private_key/prime256v1.der")),
    ("PRIVATE KEY", P256, include_bytes!("private_key/prime256v1.p8")),
    ("PRIVATE KEY", P384, include_bytes!("private_key/secp384r1.p8")),
    ("PRIVATE KEY", P521, include_bytes!("private_key/secp521r1.p8")),
    ("PRIVATE KEY", K256, include_bytes!("private_key/secp256k1.p8")),
    ("PRIVATE KEY", ED25519, include_bytes!("private_key/ed25519.p8")),
    ("PRIVATE KEY", b"", include_bytes!("private_key/rsa.p8")),
    ("OPENSSH PRIVATE KEY", b"ssh-rsa", include_bytes!("private_key/rsa.ssh")),
    ("OPENSSH PRIVATE KEY", b"", include_bytes!("private_key/ed25519.ssh")),
];

/// What is between a key's first and last lines, and what stands for it. A kind of key that has no
/// stand-in gets `otherwise` in base64. None for a key that is a stand-in.
pub fn swap(pem: &str, otherwise: &str) -> Option<Swap> {
    let plain = String::from_utf8(unescape(&unescape(pem.as_bytes()))).ok()?;
    let (label, rest) = plain.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let body = rest.split("-----").next()?.trim();
    let is_code =
        |line: &&str| line.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=".contains(&it));
    let joined: String = body.lines().map(str::trim).filter(is_code).collect();
    let real = match Replacer::new([(&*joined, "")]).finds(plain.as_bytes()) {
        true => joined,
        // Such as one whose lines are joined by spaces.
        false => body.into(),
    };
    let der = STANDARD.decode(real.replace(' ', "")).unwrap_or_default();
    let fits =
        |(own, mark, _): &&(&str, &[u8], _)| *own == label && memmem::find(&der, mark).is_some();
    let stand_in = STAND_INS.iter().find(fits).map_or(otherwise.as_bytes(), |(.., key)| key);
    (der != stand_in).then(|| Swap { placeholder: STANDARD.encode(stand_in), real })
}

/// Writes a replacement as its original was written: in lines, if that was a key's base64.
pub fn in_lines_like(original: &[u8], with: Vec<u8>) -> Vec<u8> {
    static BREAK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:\r|\\+r)?(?:\n|\\+n) *").expect("a fixed pattern"));
    let is_base64 = with.len() > LINE && STANDARD.decode(&with).is_ok();
    match BREAK.find(original).filter(|_| is_base64) {
        Some(end) => with.chunks(LINE).collect::<Vec<_>>().join(end.as_bytes()),
        None => like_original(original, with),
    }
}
