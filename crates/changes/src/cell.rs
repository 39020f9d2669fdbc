//! A value in the form in which it is read and compared: `-` for NULL, or else its bytes in hex.
//! A long one is cut, and ends in `:LENGTH:DIGEST`. A row is its cells, joined by commas.

use forkspec_host::digest;

use crate::limits::{SHOWN_BINARY_BYTES, VALUE_BYTES};

pub const NULL: &str = "-";

pub fn of(bytes: &[u8]) -> String {
    match bytes.get(..VALUE_BYTES).filter(|_| bytes.len() > VALUE_BYTES) {
        Some(start) => format!("{}:{}:{}", hex::encode(start), bytes.len(), digest::of(bytes)),
        None => hex::encode(bytes),
    }
}

/// Text as it is, and other bytes as `\x00ff`. None for NULL.
pub fn show(cell: &str) -> Option<String> {
    let mut parts = cell.split(':');
    let bytes = hex::decode(parts.next()?).ok()?;
    let length = parts.next().and_then(|it| it.parse().ok()).unwrap_or(bytes.len());
    // A cut may fall inside a character.
    let is_torn = |error: &std::str::Utf8Error| length > bytes.len() && error.error_len().is_none();
    let torn = str::from_utf8(&bytes).err().filter(is_torn);
    let (shown, kept) = match as_text(&bytes[..torn.map_or(bytes.len(), |it| it.valid_up_to())]) {
        Some(text) => (text.to_owned(), text.len()),
        None => {
            let start = &bytes[..bytes.len().min(SHOWN_BINARY_BYTES)];
            (format!("\\x{}", hex::encode(start)), start.len())
        }
    };
    Some(if kept < length { format!("{shown}… ({length} bytes)") } else { shown })
}

pub fn as_text(bytes: &[u8]) -> Option<&str> {
    let is_odd = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    str::from_utf8(bytes).ok().filter(|_| !bytes.iter().any(is_odd))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn long_and_binary_values_say_so() {
        let long = format!("a{}", "é".repeat(VALUE_BYTES));
        let shown = show(&of(long.as_bytes())).unwrap();
        assert_eq!(shown, format!("a{}… (4001 bytes)", "é".repeat(999)));
        assert_ne!(of(format!("{long}a").as_bytes()), of(format!("{long}b").as_bytes()));
        assert_eq!(show(&of(b"\0\xff")).unwrap(), "\\x00ff");
        assert_eq!((show(NULL), show(&of(b""))), (None, Some(String::new())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]

        #[test]
        fn text_comes_back_and_nothing_else_panics(text in "\\PC{0,80}", junk in "[0-9a-g:-]{0,20}") {
            prop_assert_eq!(show(&of(text.as_bytes())), Some(text));
            show(&junk);
        }
    }
}
