//! Credentials that nobody has declared: by their shape in replies, and in requests.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_model::fake::UpstreamRequest;
use regex::Regex;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::studio::{CASSETTE, Studio, body, get, request};
use crate::upstream::{path, reply};

const RANDOM: &str = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Ys";
const UUID: &str = "3f2b8c1e-9a4d-4e7b-b5c6-0d1e2f3a4b5c";
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

fn seen(path: &str, answer: &str) -> String {
    let answer = answer.to_owned();
    let studio = Studio::new(move |_| reply(200, &[], &answer));
    body(&studio.recorder().call(get(path)).unwrap())
}

/// Answers with the request's body.
fn echoing() -> Studio {
    Studio::new(|asked| reply(200, &[], asked.split_once("\n\n").unwrap().1))
}

fn log_in(password: &str) -> UpstreamRequest {
    request("POST /login", &[], json!({ "user": "ada", "password": password }).to_string())
}

/// Lets in only "hunter2".
fn doorman() -> Studio {
    Studio::new(|asked| match asked.contains("hunter2") {
        true => reply(200, &[], r#"{"access_token":"REAL-token"}"#),
        false => reply(401, &[], ""),
    })
}

/// The length of the check in each mark.
fn checks(cassette: &str) -> Vec<usize> {
    let marks = Regex::new(r"forkspec-secret-[a-z0-9-]+\.?([0-9a-f]*)~").unwrap();
    marks.captures_iter(cassette).map(|mark| mark[1].len()).collect()
}

#[test]
fn a_random_value_is_a_token_under_a_doubtful_name_or_alone() {
    let placeholder = Regex::new("forkspec-token-[a-z-]*[0-9a-f]{8}").unwrap();
    for answer in [
        r#"{"access":"@"}"#,
        r#"{"data":{"refresh":"@"}}"#,
        r#"{"key":"@","name":"ci"}"#,
        r#"{"tokens":["the","@"]}"#,
        r#"{"tokens":[{"id":"tok_1A2b3C4d5E6f7G8h","value":"@"}]}"#,
        r#"{"secrets":{"deploy":"@"}}"#,
        r#"{"inner":"{\"access\":\"@\"}"}"#,
        r#"<r><Key kind="a">@</Key></r>"#,
        r#"[{"key":"DEPLOY_TOKEN","value":"@"}]"#,
        r#"{"kty":"EC","x":"f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8T","d":"@"}"#,
        r#"{"Name":"db","SecretString":"@"}"#,
        r#"{"api_key_live":"@"}"#,
        r#"{"token":{"plain":"@"}}"#,
        r#"{"keys":{"primary":"@"}}"#,
        "[default]\naws_secret_access_key = @\n",
        "a=1&refresh=@",
        "user: ada\nkey: @\n",
        "@\n",
        "\"@\"",
    ] {
        let seen = seen("/", &answer.replace('@', RANDOM));
        assert_eq!(placeholder.replace_all(&seen, "@"), answer);
    }
    assert!(placeholder.is_match(&seen("/", &format!(r#"{{"note":"use ghp_{RANDOM} here"}}"#))));
    assert!(placeholder.is_match(&seen("/v1/login", UUID)));
    for answer in [
        json!({ "clone": format!("https://{RANDOM}@git.test/a.git") }),
        json!({ "key": format!("a!{RANDOM}#(b") }),
        json!({ "access": format!("{RANDOM}.x9Zq") }),
    ] {
        assert!(!seen("/", &answer.to_string()).contains(RANDOM), "{answer}");
    }
}

#[test]
fn ids_stay() {
    let ordinary = json!({
        "id": "ch_1A2b3C4d5E6f7G8h9I0jKlMn", "uuid": UUID, "next_cursor": RANDOM, "etag": RANDOM,
        "sha": "9fceb02d0ae598e95dc970b74767f19372d61af8", "sid": format!("SM{RANDOM}"),
        "idempotency_key": UUID, "public_key": RANDOM, "key": format!("uploads/{RANDOM}.png"),
        "keys": [{ "kid": RANDOM, "n": RANDOM }], "access": "read-write", "code": "card_declined",
        "appid": UUID, "text": "Try:\ntoken = response.token\npassword: required\n",
    });
    for answer in [&ordinary.to_string(), UUID, "ch_1A2b3C4d5E6f7G8h9I0jKlMn"] {
        assert_eq!(seen("/orders", answer), answer);
    }
    let studio = Studio::new(|_| reply(200, &[], json!({ "id": RANDOM }).to_string()));
    let later = format!("/orders?key={RANDOM}&page_token=page-0002&max_tokens=100&token=tok_visa");
    assert!(!studio.record([get("/new"), get(&later)]).contains("forkspec-"));
}

#[test]
fn a_private_key_gives_way_to_a_valid_one_of_its_kind() {
    let kind = |pem: &str| {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
        let key = rustls::crypto::ring::sign::any_supported_type(&key).unwrap();
        key.public_key().unwrap().len()
    };
    for algorithm in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384] {
        let real = rcgen::KeyPair::generate_for(algorithm).unwrap().serialize_pem();
        let file = json!({ "private_key": real }).to_string();
        let field = |json: &[u8], name: &str| {
            serde_json::from_slice::<Value>(json).unwrap()[name].as_str().unwrap().to_owned()
        };
        let in_base64 = seen("/", &json!({ "data": STANDARD.encode(&file) }).to_string());
        let in_base64 = STANDARD.decode(field(in_base64.as_bytes(), "data")).unwrap();
        let plain = [seen("/", &real), field(seen("/", &file).as_bytes(), "private_key")];
        assert!(plain.iter().flat_map(|pem| pem.lines()).all(|line| line.len() <= 64));
        for pem in plain.into_iter().chain([field(&in_base64, "private_key")]) {
            assert_eq!(kind(&pem), kind(&real));
            assert!(!pem.contains(real.lines().nth(2).unwrap()));
        }
    }
}

#[test]
fn what_the_app_sends_goes_out_but_not_into_the_cassette() {
    let mut studio = echoing();
    studio.replay().matching.headers = vec!["authorization".into(), "x-api-key".into()];
    let basic = format!("Basic {}", STANDARD.encode("ada:REAL-basic"));
    let multipart =
        "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nREAL part\r\n--b--";
    let packed = STANDARD.encode(r#"{"password":"REAL-packed"}"#);
    let calls = [
        request("POST /json", &[], r#"{"user":"admin","password":"admin","pin":4711}"#),
        request("POST /form?api_key=REAL%2Fq&page=2", &[FORM], "client_secret=REAL+f(o)rm&a=b"),
        request("POST /xml", &[], "<a secret=\"REAL-attr\"><Password>REAL&amp;x</Password></a>"),
        request("POST /parts", &[("content-type", "multipart/form-data; boundary=b")], multipart),
        request("POST /basic", &[("authorization", &basic), ("x-api-key", RANDOM)], &basic),
        request("POST /other", &[("x-auth-token", "REAL-header")], "again: REAL-header"),
        request("POST /packed", &[], json!({ "data": packed }).to_string()),
        request("POST /url", &[], r#"{"db":"postgres://me:REAL0url@h/db"}"#),
    ];
    let recorder = studio.recorder();
    for call in calls {
        let sent = STANDARD.decode(&call.body_base64).unwrap();
        assert_eq!(body(&recorder.call(call).unwrap()).as_bytes(), sent);
    }
    recorder.finish().unwrap();
    let written = format!("{}\n{}", recorder.replaced().join("\n"), studio.cassette());
    for value in ["REAL", "4711", RANDOM, &basic, &packed] {
        assert!(!written.contains(value), "{value} in {written}");
    }
    insta::assert_snapshot!(written);
}

#[test]
fn a_credential_is_found_in_a_path_on_a_line_and_under_a_qualified_name() {
    for call in [
        get(&format!("/weather?appid={RANDOM}")),
        get(&format!("/bot123456789:{RANDOM}/getMe")),
        get(&format!("/v1/token/{RANDOM}/info")),
        request("POST /", &[], r#"{"password_old":"REAL-1","passwordNew":"REAL-2"}"#),
        request("POST /", &[], r#"{"auth": ["ada", "REAL-1"]}"#),
        request("POST /", &[], "db:\n  user: ada\n  password: REAL#1\n"),
        request("POST /", &[], json!({ "file": "[db]\npassword = REAL-1\n" }).to_string()),
    ] {
        let cassette = echoing().record([call]);
        assert!(!cassette.contains(RANDOM) && !cassette.contains("REAL"), "{cassette}");
    }
    assert!(echoing().record([get(&format!("/v1/tokens/{RANDOM}"))]).contains(RANDOM));
}

#[test]
fn a_word_is_replaced_only_in_the_call_that_sent_it() {
    let studio = Studio::new(|_| reply(200, &[], "no swordfish today"));
    assert!(!studio.record([log_in("swordfish")]).contains("swordfish"));
    assert_eq!(studio.record([log_in("swordfish"), get("/menu")]).matches("swordfish").count(), 1);
}

#[test]
fn nothing_in_a_cassette_depends_on_a_password_that_has_no_rival() {
    let record = |password| {
        Studio::new(|_| reply(200, &[], r#"{"access_token":"REAL-token"}"#))
            .record([log_in(password)])
    };
    assert_eq!(record("hunter2"), record(RANDOM));
    assert_eq!(checks(&record("hunter2")), [0]);
}

#[test]
fn a_right_and_a_wrong_password_are_told_apart() {
    let together = doorman();
    assert_eq!(checks(&together.record([log_in("hunter2"), log_in("wrong")])), [1, 1]);
    assert_eq!(checks(&together.record([log_in("hunter2")])), [1, 1]);

    let apart = doorman();
    let first = apart.record([log_in("hunter2")]);
    assert_eq!(apart.record([log_in("hunter2")]), first);
    assert_eq!(checks(&apart.record([log_in("wrong")])), [0, 2]);
}

#[test]
fn recording_again_takes_a_password_out_of_the_older_calls() {
    let studio = doorman();
    let old = |path| {
        let url = format!("https://api.pay.test{path}");
        let sent = json!({ "user": "ada", "password": "hunter2" });
        json!({ "request": { "method": "POST", "url": url, "json": sent }, "response": { "status": 200 } })
    };
    studio
        .write(CASSETTE, &json!({ "version": 1, "calls": [old("/login"), old("/x")] }).to_string());
    let cassette = studio.record([log_in("hunter2")]);
    assert!(!cassette.contains("hunter2"));
    assert_eq!(checks(&cassette), [0, 0]);
}

#[test]
fn a_cassette_past_a_limit_is_neither_read_nor_written() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let answer = deep.clone();
    let studio = Studio::new(move |asked| match path(asked) {
        "/deep" => reply(200, &[], &answer),
        _ => reply(200, &[], vec![0; (50 << 20) + 1]),
    });
    let refusal = || studio.start(&[]).err().unwrap().message;
    studio.record([get("/deep")]);
    let large = studio.recorder().call(get("/large")).unwrap_err();
    assert_eq!(large.details, [format!("the cassette {CASSETTE} would be larger than 50 MB")]);

    studio.write(CASSETTE, &deep);
    assert_eq!(refusal(), format!("the cassette {CASSETTE} is nested more than 120 levels deep"));
    let file = std::fs::File::create(studio.folder.path().join(CASSETTE)).unwrap();
    file.set_len(95 << 20).unwrap();
    assert_eq!(refusal(), format!("the cassette {CASSETTE} is larger than 50 MB"));
}
