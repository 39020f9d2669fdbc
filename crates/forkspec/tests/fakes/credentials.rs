//! Credentials that no fake declares stay out of a cassette, which still replays.

use serde_json::json;

use crate::project::{Project, Run};
use crate::shop::{CASSETTE, cassette, recording};
use crate::upstream::{Upstream, path, reply};

const RANDOM: &str = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Ys";

/// Its tests may use `post(path, body, headers)` and `logIn(user, password)`.
fn client(tests: &str) -> Project {
    Project::suite(&format!(
        r#"import {{ replayFake }} from "forkspec";
        const secrets = process.env.DECLARE ? {{ PAY_KEY: "pay-placeholder" }} : {{}};
        const pay = replayFake({{ name: "Pay", hostnames: ["api.pay.test"], secrets, match: {{ headers: ["authorization"] }} }});
        export const env = defineEnvironment({{ name: "client", services: {{}}, fakes: {{ pay }} }});
        const post = async (path, body, headers) => {{
          const response = await fetch("https://api.pay.test" + path, {{ method: "POST", body, headers }});
          return {{ status: response.status, text: await response.text() }};
        }};
        const logIn = (user, password) => post("/login", JSON.stringify({{ user, password }}));
        {tests}"#
    ))
}

#[test]
fn a_recording_without_its_credentials_replays() {
    let upstream = Upstream::start(|asked| match path(asked) {
        "/login" if asked.contains("REAL-right") => {
            reply(200, &[], json!({ "access": RANDOM, "id": "ch_1A2b3C4d5E6f7G8h" }).to_string())
        }
        "/me" if asked.contains(RANDOM) => reply(200, &[], "ada"),
        "/key" => {
            let armour = |edge| format!("-----{edge} PRIVATE KEY-----\n");
            reply(200, &[], format!("{}{RANDOM}REAL0\n{}", armour("BEGIN"), armour("END")))
        }
        "/echo" => reply(200, &[], asked.split_once("\n\n").unwrap().1),
        "/upload" => reply(200, &[], ""),
        _ => reply(401, &[], ""),
    });
    let project = client(
        r#"import { createPrivateKey, sign } from "node:crypto";
        const same = (a, b) => expectRaw("the answer", a).toEqual(b);
        const steps = {
          async right() {
            const { access, id } = JSON.parse((await logIn("ada", "REAL-right")).text);
            same(id, "ch_1A2b3C4d5E6f7G8h");
            same((await post("/me", "", { authorization: "Bearer " + access })).text, "ada");
          },
          wrong: async () => same((await logIn("ada", "REAL-wrong")).status, 401),
          key: async () => same(sign("sha256", "", createPrivateKey((await post("/key")).text)).length, 256),
          async syntaxes() {
            const key = "?api_key=REAL8Zw3Nc6Hb1Jd5Fg0Ys7Lm2Xv9";
            for (const body of ['{"password":"REAL \\"é"}', "<a><Password>REAL&amp;x</Password></a>"])
              same((await post("/echo" + key, body)).text, body);
            const form = new URLSearchParams({ client_secret: "REAL/f&rm" });
            same((await post("/echo", form)).text, String(form));
            const parts = new FormData();
            parts.set("password", "REAL-part");
            parts.set("file", new Blob([new Uint8Array([255, 0])]));
            same((await post("/upload", parts, { authorization: "Basic " + btoa("ada:REAL-basic") })).status, 200);
          },
        };
        globalThis.steps = steps;
        for (const [name, step] of Object.entries(steps)) env.test(name, step);
        env.test("another user", () => logIn("bob", "REAL-right"));
        env.test("another key", () => post("/echo?api_key=other", '{"password":"x"}'));"#,
    );
    let snippet = "for (const step of Object.values(globalThis.steps)) await step()";
    let eval = recording(&project, &upstream, &["eval", snippet]).output().unwrap();
    let said = Run::from(eval).exits(0).stderr;
    assert!(said.contains("replaced access in the reply to POST /login"), "{said}");
    assert!(said.contains("replaced password in the request POST /login"), "{said}");
    let written = said + &cassette(&project);
    assert!(!written.contains("REAL") && !written.contains(RANDOM), "{written}");

    let run = project.test(&[]).exits(1);
    let failed = run.statuses().into_iter().filter(|(_, status)| *status != "passed");
    let failed: Vec<_> = failed.map(|(name, _)| name).collect();
    assert_eq!(failed, ["another user", "another key"], "{}", run.output());
}

#[test]
fn a_cassette_of_the_first_release_replays() {
    let project = client(
        r#"env.test("logs in", async () => {
          const { access_token } = JSON.parse((await logIn("ada", "hunter2")).text);
          const me = await post("/me?key=pay-placeholder", "", { authorization: "Bearer " + access_token });
          expectRaw("the answer", me.text).toBe("ada, with pay-placeholder");
        });
        env.test("another password", () => logIn("ada", "hunter3"));"#,
    )
    .file(CASSETTE, include_str!("first-release.json"));
    let run = project.test(&["--env", "DECLARE=1"]).exits(1);
    assert_eq!(run.statuses(), [("logs in", "passed"), ("another password", "failed")]);
}
