use serde_json::json;

use crate::{RESULTS, assert_passed, list};

#[test]
fn a_live_page_and_an_open_terminal_go_on_in_forks_of_forks() {
    let forks = ["fork a", "fork b", "fork c", "fork d", "fork e", "fork f"];
    assert_passed(&["opens the shop", "leaves a note half written"]);
    assert_passed(&forks);
    assert_passed(&["accept the inherited confirm", "dismiss the inherited confirm"]);

    let run = &RESULTS.run;
    assert_eq!(["boot", "replay"].map(|step| run.count(step)), [1, 0], "\n{}", run.output());
    // At each of the three levels, one of the two siblings was restored from a snapshot.
    assert!(forks.iter().filter(|name| run.test(name)["forkMs"].is_number()).count() >= 3);
}

#[test]
fn playwright_works_through_the_wrapper() {
    assert_passed(&[
        "locators, reads and matchers",
        "every matcher can pass and fail",
        "uploads, downloads, pop-ups, frames and dialogs",
        "named sessions",
        "mistakes",
    ]);
}

#[test]
fn no_wait_or_callback_passes_by_accident() {
    assert_passed(&[
        "a function may be a string",
        "what is only truthy is not true",
        "the latest timeout holds",
        "a wait for a dialog loses a race",
        "the loser takes no dialog of a child",
    ]);
}

#[test]
fn a_slow_page_is_waited_for() {
    assert_passed(&["a navigation waits longer than an action"]);
}

#[test]
fn packages_get_playwrights_own_objects() {
    assert_passed(&[
        "packages judge the page as they would Playwright's",
        "the plain page is Playwright's",
    ]);
}

#[test]
fn a_request_of_the_page_is_shown_as_a_request() {
    assert_passed(&["a request of the page"]);
    let events = list(RESULTS.run.test("a request of the page"), "events");
    let request = events.iter().find(|event| event["kind"] == "http").unwrap();
    assert_eq!(request["url"], "http://app/orders?n=1");
    assert_eq!(request["requestBody"]["text"], r#"{"item":"Pear"}"#);
    assert_eq!(request["responseBody"]["text"], "not found");
    let assertions = events.iter().filter(|event| event["kind"] == "assertion");
    let links: Vec<_> = assertions.map(|one| json!([one["sourceSeq"], one["path"]])).collect();
    assert_eq!(links, [json!([request["seq"], ["status"]]), json!([request["seq"], ["body"]])]);
}

#[test]
fn terminals_are_real() {
    assert_passed(&["a command on a PTY", "an open terminal"]);
}

#[test]
fn a_crash_fails_only_its_test() {
    assert_passed(&["a sibling of the crashes"]);
}

#[test]
fn chromium_looks_up_no_name_of_its_own() {
    for test in RESULTS.run.tests() {
        let expected = match test["name"] == "mistakes" {
            true => json!([{ "service": null, "hostname": "nowhere.test" }]),
            false => json!([]),
        };
        assert_eq!(test["unknownHosts"], expected, "{}", test["name"]);
    }
}

#[test]
fn failures_name_their_cause_and_their_line() {
    let failures =
        RESULTS.run.tests().iter().filter(|test| test["status"] == "failed").map(|test| {
            let (message, line) = (&test["error"]["message"], &test["error"]["location"]["text"]);
            let [name, message, line] =
                [&test["name"], message, line].map(|text| text.as_str().unwrap());
            format!("# {name}\n{message}\nat: {}\n", line.trim())
        });
    insta::assert_snapshot!(failures.collect::<Vec<_>>().join("\n"));
}

#[test]
fn an_assertion_points_to_the_op_that_it_checked() {
    let events = list(RESULTS.run.test("locators, reads and matchers"), "events");
    let source_of = |matcher: &str| {
        let assertion = events.iter().find(|event| event["matcher"] == matcher).unwrap();
        events.iter().find(|event| event["seq"] == assertion["sourceSeq"]).unwrap()
    };
    let read = source_of("toBe");
    assert_eq!(
        ["session", "action", "target", "url", "value"].map(|field| &read[field]),
        [
            &json!("default"),
            &json!("textContent"),
            &json!("getByRole('listitem').first()"),
            &json!("http://app/"),
            &json!({ "text": "Apple", "truncated": false }),
        ]
    );
    assert_eq!(source_of("toHaveCount")["args"], json!([3]));
    let large = events.iter().find(|event| event["args"][0] == "large").unwrap();
    assert_eq!(large["value"]["truncated"], true);
}
