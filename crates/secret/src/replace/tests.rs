use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use proptest::prelude::*;

use super::*;

const PLACEHOLDER: &str = "key-placeholder";

type Encoding = fn(&[u8]) -> Vec<u8>;

fn each_byte(data: &[u8], write: fn(u8) -> String) -> Vec<u8> {
    data.iter().flat_map(|&byte| write(byte).into_bytes()).collect()
}

fn each_char(data: &[u8], write: fn(char) -> String) -> Vec<u8> {
    String::from_utf8_lossy(data).chars().flat_map(|char| write(char).into_bytes()).collect()
}

fn json(data: &[u8]) -> Vec<u8> {
    serde_json::to_string(&String::from_utf8_lossy(data)).unwrap().replace('/', "\\/").into()
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Each gives text, so any can go inside any other.
const ENCODINGS: [Encoding; 13] = [
    <[u8]>::to_vec,
    |data| for_query(b"", data.into()),
    |data| form_urlencoded::byte_serialize(data).collect::<String>().into(),
    |data| each_byte(data, |byte| format!("%{byte:02x}")),
    json,
    |data| {
        each_char(data, |char| {
            char.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()
        })
    },
    |data| each_char(data, |char| format!("&#{};", u32::from(char))),
    |data| STANDARD.encode([b"user:", data].concat()).into(),
    |data| format!("path/to{}", URL_SAFE.encode([b"x", data, b"y"].concat())).into(),
    |data| URL_SAFE_NO_PAD.encode(data).into(),
    |data| STANDARD.encode(data).as_bytes().chunks(10).collect::<Vec<_>>().join(&b"\r\n"[..]),
    |data| each_byte(data, |byte| format!("{byte:02X}")),
    |data| STANDARD.encode(gzip(data)).into(),
];

fn hide(secret: &str, data: &[u8]) -> Vec<u8> {
    Replacer::new([(secret, PLACEHOLDER)]).replace(data).unwrap()
}

#[test]
fn an_echo_keeps_its_encoding_and_its_surroundings() {
    let basic = |key: &str| format!("Basic {}\nnext", STANDARD.encode(format!("me:{key}")));
    let cases = [
        ("a 1/abc b".to_string(), "a key-placeholder b".to_string()),
        ("?k=1%2Fabc&l=1%252fabc".into(), "?k=key-placeholder&l=key-placeholder".into()),
        (
            r#"{"a":"1\/abc","b":"\"1\\\/abc\""}"#.into(),
            r#"{"a":"key-placeholder","b":"\"key-placeholder\""}"#.into(),
        ),
        ("<b>1&#x2F;ABC</b>".into(), "<b>key-placeholder</b>".into()),
        (basic("1/abc"), basic(PLACEHOLDER)),
    ];
    for (echo, hidden) in cases {
        assert_eq!(String::from_utf8(hide("1/abc", echo.as_bytes())).unwrap(), hidden);
    }
    assert_eq!(hide("1/abc", &widen("a 1/abc b")), widen("a key-placeholder b"));
    assert_eq!(hide("1/abc", b"\xff\x001/abc\x00"), b"\xff\x00key-placeholder\x00");

    let mut unpacked = String::new();
    let packed = hide("1/abc", &gzip(b"a 1/abc b"));
    MultiGzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    assert_eq!(unpacked, "a key-placeholder b");
}

#[test]
fn the_longer_of_two_secrets_goes_first() {
    let replacer = Replacer::new([("abcde", "<short>"), ("abcde-fgh", "<long>")]);
    assert_eq!(replacer.replace(b"abcde-fgh abcde").unwrap(), b"<long> <short>");
}

#[test]
fn what_cant_be_removed_is_an_error() {
    assert!(Replacer::new([("abcde", "xabcdex")]).replace(b"abcde").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(600))]

    #[test]
    fn a_secret_is_found_under_any_two_encodings(
        secret in r#"[a-z0-9]{3}[ -~é😀\n]{1,24}[A-Z0-9]{3}"#,
        inner in 0..ENCODINGS.len(),
        outer in 0..ENCODINGS.len(),
    ) {
        let wrap = |middle: &[u8]| [b"before: ", middle, b" :after"].concat();
        let echo = wrap(&ENCODINGS[outer](&wrap(&ENCODINGS[inner](secret.as_bytes()))));
        let hidden = hide(&secret, &echo);
        prop_assert!(Replacer::new([(PLACEHOLDER, "")]).finds(&hidden), "{}", String::from_utf8_lossy(&hidden));
        prop_assert!(hidden.ends_with(b"after"));
    }

    #[test]
    fn data_without_the_secret_is_untouched(
        data in prop::collection::vec(prop::sample::select(&b"%\\&#;ux1aF=\n\0\xff "[..]), 0..60),
        encoding in 0..ENCODINGS.len(),
    ) {
        for data in [ENCODINGS[encoding](&data), data] {
            prop_assert_eq!(hide("1/abc", &data), data);
        }
    }
}
