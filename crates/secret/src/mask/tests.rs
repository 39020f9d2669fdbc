use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use forkspec_model::event::Failure;
use proptest::prelude::*;

use super::*;

const TOKEN: &str = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Ys";

fn given(value: &str) -> Masker {
    let mut masker = Masker::default();
    masker.give("IT", value);
    masker
}

/// With `#` for each mark.
fn masked(masker: &mut Masker, name: Option<&str>, text: &str, place: Place) -> String {
    let edits = masker.edits(name, text, place);
    let once = apply(text, &edits);
    assert_eq!(apply(&once, &masker.edits(name, &once, place)), once, "masked twice");
    apply(text, &edits.into_iter().map(|(range, _)| (range, "#".into())).collect::<Vec<_>>())
}

#[test]
fn a_named_value_is_masked_in_any_syntax() {
    let cases = [
        r##"{"user":"ada","password":"#","accessToken": "#"}"##,
        r##"{\"client_secret\":\"#\"}"##,
        "{&quot;token&quot;:&quot;#&quot;}",
        "{ password: '#', tokens: [ '#', '#' ] }",
        r##"Parameters: {"password"=>"#"}"##,
        "GET /a?b=c&api_key=#&d=e 200",
        "user%5Bpassword%5D=#&next=%2F%3Ftoken%3D#",
        "postgres://app:#@db/app",
        "> Authorization: Bearer #\n> Cookie: a=#; b=#\n< Set-Cookie: sid=#; Path=/; Max-Age=5",
        "sent Bearer #.",
        "X-Api-Key: #",
        "\x1b[34m\"token\"\x1b[0m: \x1b[32m\"#\"",
        "<password>#</password>",
        r##"<input name="user[csrf_token]" type="hidden" value="#">"##,
        r##"[{"name":"session","value":"#"},["x-auth-token","#"]]"##,
        r##"{"token":{"type":"x","value":"#"}}"##,
        "run --password # --token=#",
        r##"{"token":"#…"##,
    ];
    for case in cases {
        let (mut masker, text) = (Masker::default(), case.replace('#', "hunter2zq"));
        assert_eq!(masked(&mut masker, None, &text, Place::Text), case);
        assert_eq!(masked(&mut masker, None, "is hunter2zq", Place::Text), "is #", "{case}");
    }
}

#[test]
fn ordinary_text_stays() {
    let texts = [
        r#"{"errors":{"password":["is too short"],"token":"required"},"max_tokens":100}"#,
        r#"{"token":"Hello","authorization":"APPROVED","key":"uploads/a.png","code":"not_found"}"#,
        r#"Invalid password: user not found. Parameters: {"password"=>"[FILTERED]"}"#,
        r#"waitFor("Password:", { timeout: 200 }); fetch(url, { credentials: "same-origin" })"#,
        "http://auth:3000/oauth2/x supabase/auth:v2.177.0 PWD=/app Basic usage, bearer of news",
        r#"secret "a": --env gives the variable TOKEN to the suite; session: 2024-spring"#,
        "commit 73ad02a5c1e94b7d8f60 id=550e8400-e29b-41d4-a716-446655440000",
    ];
    for text in texts {
        assert_eq!(Masker::default().mask(text, Place::Text), text);
    }
    let code = "const token = await login({ password: user2.password, auth: `Bearer ${t0ken1}` });";
    assert_eq!(Masker::default().mask(code, Place::Source), code);
}

#[test]
fn a_credential_s_header_is_masked_however_weak_its_value() {
    let cases = [
        ("authorization", "Basic YWRtaW46YWRtaW4=", "Basic #"),
        ("authorization", "Bearer test", "Bearer #"),
        ("authorization", "AWS4-HMAC-SHA256 Credential=a/b, Signature=c", "AWS4-HMAC-SHA256 #"),
        ("x-api-key", "test", "#"),
        ("cookie", "theme=dark; sid=1", "theme=#; sid=#"),
        (
            "set-cookie",
            "a=b; Expires=Wed, 21 Oct 2026, c=\"d\"",
            "a=#; Expires=Wed, 21 Oct 2026, c=\"#\"",
        ),
    ];
    let mut masker = Masker::default();
    for (name, value, expected) in cases {
        assert_eq!(masked(&mut masker, Some(name), value, Place::Request), expected);
    }
    let words = "an admin's test in the dark";
    assert_eq!(masker.mask(words, Place::Text), words);
}

#[test]
fn a_given_word_wrecks_nothing() {
    let mut masker = Masker::default();
    for value in
        ["1", "true", "production", "checkout", "signs up", "123456", "https://example.com/v1"]
    {
        masker.give("IT", value);
    }
    masker.publish("signs up");
    let text = r#"1 true production "signs up" 91234567 https://example.com/v2"#;
    assert_eq!(masker.mask(text, Place::Text), text);
    assert_eq!(masker.mask("the checkout works", Place::Name), "the checkout works");
    assert_eq!(masker.mask("checkout 123456", Place::Text), "[secret:IT] [secret:IT-3]");
}

#[test]
fn what_is_left_of_a_secret_is_masked() {
    let mut masker = given(TOKEN);
    masker.give("PHRASE", "correct horse battery staple");
    masker.give("LINES", "first line 1\nsecond line 2");
    let cases = [
        (format!("\"{}\"...", &TOKEN[..6]), "\"[secret:IT]\"..."),
        (format!("a {} b", &TOKEN[5..20]), "a [secret:IT:5-20] b"),
        (format!("{}\r\n  {}!", &TOKEN[..4], &TOKEN[4..]), "[secret:IT]!"),
        (format!("{}…", &STANDARD.encode(TOKEN)[..12]), "[secret:IT]…"),
        (
            "correct%20hor%7... (9 more characters)".into(),
            "[secret:PHRASE]%7... (9 more characters)",
        ),
        ("log: second line 2".into(), "log: [secret:LINES:13-26]"),
        ("second line…".into(), "[secret:LINES:13-26]…"),
        (format!("  | $ {}\n  | {}", &TOKEN[..9], &TOKEN[9..]), "  | $ [secret:IT]"),
    ];
    for (text, expected) in cases {
        assert_eq!(masker.mask(&text, Place::Text), expected);
    }
}

#[test]
fn a_value_has_its_mark_however_its_quotes_blanks_and_bytes_are_written() {
    let pem =
        format!("-----BEGIN PRIVATE KEY-----\n{TOKEN}\nAb3{TOKEN}\n-----END PRIVATE KEY-----");
    let cases = [
        ("it's\"mine\"42!", "'#'", r#"it''s"mine"42!"#.into()),
        ("it's\"mine\"42!", "a,\"#\",b", r#"it's""mine""42!"#.into()),
        ("it's\"mine\"42!", "A='#'", r#"it'\''s"mine"42!"#.into()),
        ("blue4  horse7 x", "- paragraph: #", "blue4 horse7 x".into()),
        ("blue4  horse7 x", "echo #", r"blue4\ \ horse7\ x".into()),
        ("grüße4köln77", "$'#'", r"gr\303\274\303\237e4k\303\266ln77".into()),
        ("grüße4köln77", "| #", "gr\\303\\274\\3\n| 03\\237e4k\\303\\266ln77".into()),
        ("grüße4köln77", "?a=#", "gr%FC%DFe4k%F6ln77".into()),
        ("пароль7", "?a=#", "%u043F%u0430%u0440%u043E%u043B%u044C7".into()),
        ("пароль7", "x-name: #", "пароль7".bytes().map(char::from).collect()),
        ("hunter2", "<Buffer #>", "68 75 6e 74 65 72 32".into()),
        ("hunter2zq", "<Buffer #... 2 more bytes>", "68 75 6e 74 65 72 32 ".into()),
        ("hunter2", "Buffer(7) [ #]", "104, 117, 110, 116,\n  101, 114, 50 ".into()),
        ("hunter2", r#"{"type":"Buffer","data":[#]}"#, "104,117,110,116,101,114,50".into()),
        (&pem, "it: '#'", pem.replace('\n', "\\n' +\n  '")),
        (&pem, "#", pem.replace('\n', " ")),
    ];
    for (value, around, written) in cases {
        let masked = given(value).mask(&around.replace('#', &written), Place::Text);
        assert_eq!(masked, around.replace('#', "[secret:IT]"));
    }
    let text = "acme-shop.test sells for acmeshop";
    assert_eq!(given("Acme Shop").mask(text, Place::Text), text);
}

#[test]
fn only_a_secret_that_cant_be_guessed_has_the_same_mark_in_each_run() {
    let mark = |value, place| Masker::default().mask(&format!("password={value}"), place);
    assert_eq!(mark(TOKEN, Place::Text), mark(TOKEN, Place::Text));
    assert_ne!(mark("hunter2", Place::Text), mark("hunter2", Place::Text));
    assert_eq!(mark("hunter2", Place::Source), "password=[secret]");
}

#[test]
fn thousands_of_tokens_that_begin_alike_are_told_apart() {
    let mut masker = Masker::default();
    let tokens: Vec<_> = (1000..3000).map(|number| format!("{TOKEN}{number}{TOKEN}")).collect();
    let mut mark = |text: &str| masker.mask(text, Place::Text);
    let named: Vec<_> = tokens.iter().map(|token| mark(&format!("token={token}"))).collect();
    assert_eq!(named.iter().collect::<std::collections::HashSet<_>>().len(), tokens.len());
    for (token, named) in tokens.iter().zip(named).step_by(50) {
        assert_eq!(format!("token={}", mark(token)), named);
    }
}

#[test]
fn a_failed_comparison_says_so_if_only_masked_parts_differ() {
    let (expected, actual) = (Some(TOKEN.into()), Some(STANDARD.encode(TOKEN)));
    let mut failure = Failure { expected, actual, ..Failure::new("no") };
    given(TOKEN).mask_all(&mut failure);
    assert_eq!(failure.message, "no\nthe two values differ in a part that is masked");
}

const ENCODINGS: [fn(&str) -> String; 9] = [
    str::to_owned,
    |text| form_urlencoded::byte_serialize(text.as_bytes()).collect(),
    |text| serde_json::to_string(text).unwrap().replace('/', "\\/"),
    |text| text.chars().map(|char| format!("&#{};", u32::from(char))).collect(),
    |text| STANDARD.encode(text),
    |text| STANDARD.encode(format!("a:{text}")),
    |text| format!("path/to{}", URL_SAFE_NO_PAD.encode(format!("x{text}y"))),
    |text| {
        let code = STANDARD.encode(text).into_bytes();
        String::from_utf8(code.chunks(10).collect::<Vec<_>>().join(&b"\r\n"[..])).unwrap()
    },
    |text| text.bytes().map(|byte| format!("{byte:02X}")).collect(),
];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(500))]

    #[test]
    fn a_value_has_its_mark_under_any_two_encodings(
        secret in r#"[a-z0-9]{4}[ -~é😀\n]{2,24}[A-Z0-9]{4}"#,
        inner in 0..ENCODINGS.len(),
        outer in 0..ENCODINGS.len(),
    ) {
        let text = format!("before {} after", ENCODINGS[outer](&ENCODINGS[inner](&secret)));
        let masked = given(&secret).mask(&text, Place::Text);
        prop_assert!(masked.starts_with("before ") && masked.ends_with(" after"), "{masked}");
        prop_assert!(masked.contains("[secret:IT]"), "{masked}");
    }

    #[test]
    fn any_text_can_be_masked(
        text in r#"(password|Cookie|token|://|Basic|name|value|eyJ|\.\.\.|\[secret:IT\]|YWRhOmé|[ =:;@"'\\%&<>\[\]{}…é\n\r\x1b]|hunter2|41){0,16}"#,
    ) {
        let mut masker = given("hunter2");
        for name in [None, Some("cookie"), Some("authorization")] {
            prop_assert!(!apply(&text, &masker.edits(name, &text, Place::Request)).contains("hunter2"));
        }
    }
}
