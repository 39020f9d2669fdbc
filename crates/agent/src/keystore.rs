//! Java's store of trusted certificates. Every JVM reads the JKS format, whatever it came with.

const MAGIC: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const DIGEST_BYTES: usize = 20;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The object identifier that comes before each certificate in PKCS #12.
const CERTIFICATE_BAG: [u8; 12] = [6, 10, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 0x16, 1];

/// A JKS store with all that `store`, JKS or unencrypted PKCS #12, trusts, and one more.
pub fn with_certificate(store: &[u8], certificate: &[u8]) -> Vec<u8> {
    let jks = store.strip_prefix(&MAGIC).and_then(|rest| {
        let (count, rest) = rest.split_first_chunk()?;
        Some((u32::from_be_bytes(*count), rest.get(..rest.len().checked_sub(DIGEST_BYTES)?)?))
    });
    let (count, entries) = jks.unwrap_or_default();
    let mut added = if jks.is_some() { Vec::new() } else { pkcs12_certificates(store) };
    added.push(certificate);

    let mut bytes = [&MAGIC[..], &(count + added.len() as u32).to_be_bytes(), entries].concat();
    for (index, certificate) in added.into_iter().enumerate() {
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        bytes.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        bytes.extend(text(&format!("forkspec-{index}")));
        bytes.extend(0u64.to_be_bytes());
        bytes.extend(text("X.509"));
        bytes.extend((certificate.len() as u32).to_be_bytes());
        bytes.extend(certificate);
    }
    // The digest covers the store's customary password, and a phrase that the format fixes.
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest =
        sha1_smol::Sha1::from([&password, &b"Mighty Aphrodite"[..], &bytes].concat()).digest();
    bytes.extend(digest.bytes());
    bytes
}

fn pkcs12_certificates(store: &[u8]) -> Vec<&[u8]> {
    let after_bags = (0..store.len()).filter_map(|at| store[at..].strip_prefix(&CERTIFICATE_BAG));
    after_bags.filter_map(|bag| content(content(bag)?)).collect()
}

/// What is inside the DER value that `bytes` begins with.
fn content(bytes: &[u8]) -> Option<&[u8]> {
    let ([_, first], rest) = bytes.split_first_chunk()?;
    let (digits, rest) = rest.split_at_checked(usize::from(first.saturating_sub(0x80)).min(4))?;
    let long = digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit));
    rest.get(..if digits.is_empty() { usize::from(*first) } else { long })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_either_format_trusted() {
        let has =
            |store: &[u8], part: &[u8]| store.windows(part.len()).any(|window| window == part);
        let pkcs12 =
            [&[0x30, 0x80][..], &CERTIFICATE_BAG, &[0xa0, 0x81, 5, 4, 3], b"old", b"rest"].concat();
        let once = with_certificate(&pkcs12, b"new");
        let twice = with_certificate(&once, b"newer");
        assert_eq!((once[11], twice[11]), (2, 3));
        assert!([&b"\x03old"[..], b"\x03new", b"\x05newer"].iter().all(|part| has(&twice, part)));
        assert_eq!(with_certificate(&MAGIC, b"only")[11], 1);
    }
}
