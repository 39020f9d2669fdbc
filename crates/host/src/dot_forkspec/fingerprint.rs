//! Tells a test's failure from its other failures, in a way that holds from one commit to the next.

use forkspec_model::event::{Detail, Event};
use forkspec_model::run::Outcome;
use serde_json::{Value, json};

use crate::digest;

/// A run of letters and digits this long, with two digits in it, is taken to differ in each run.
const ID_LENGTH: usize = 10;

/// The same for failures that say the same, in the same lines of code, about the same op. Line
/// numbers don't count, since any edit above moves them. Nothing for a test that didn't fail.
pub fn fingerprint(outcome: &Outcome) -> Option<String> {
    let (failure, events) = (outcome.error.as_ref()?, &outcome.events);
    let numbered = |seq: Option<u32>| events.iter().find(|event| Some(event.seq) == seq);
    let (failed, mut ops) = (numbered(failure.seq), events.iter().filter(|it| act(it).is_some()));
    let (op, path) = match failed.map(|event| &event.detail) {
        Some(Detail::Assertion { source_seq, path, .. }) => (numbered(*source_seq), &path[..]),
        _ => (failed.filter(|event| act(event).is_some()), &[][..]),
    };
    // A throw, or a wait for something else, is placed by how far the test had come.
    let op = op.or_else(|| ops.next_back());
    let is_before = |event: &&Event| op.is_some_and(|op| event.seq < op.seq);
    let alike = events.iter().filter(is_before).filter(|event| act(event) == op.and_then(act));
    let line = failure.location.as_ref().and_then(|at| at.text.as_deref()).map(str::trim);
    let callers: Vec<_> = failure.callers.iter().flatten().map(|line| line.trim()).collect();
    // A message alone won't do, since it abridges long values.
    let said = (&failure.message, &failure.expected, &failure.actual);
    let facts = json!([said, line, callers, path, op.and_then(act), alike.count()]);
    let others = failure.others.iter().map(|other| {
        let line = other.location.as_ref().and_then(|at| at.text.as_deref()).map(str::trim);
        json!([other.message, other.expected, other.actual, line]).to_string()
    });
    Some(digest::of(facts.to_string() + &others.collect::<String>()))
}

/// What the test asked for, and not what it got. A call to a fake is the service's doing.
fn act(event: &Event) -> Option<String> {
    let asked: Value = match &event.detail {
        Detail::Assertion { .. } | Detail::Fake { .. } => return None,
        Detail::Http { method, url, .. } => json!(["http", method, url]),
        Detail::Control { action, services } => json!([action, services]),
        // The time that a test sets may be reckoned from today's.
        Detail::Clock { action, slept_ms, .. } => json!(["clock", action, slept_ms]),
        Detail::Browser { session, action, target, url, .. } => {
            json!([session, action, target, url])
        }
        Detail::Terminal { service, action, input, .. } => json!([service, action, input]),
        Detail::Sql { service, query, .. } => json!([service, query]),
        Detail::Exec { service, command, .. } => json!([service, command]),
        Detail::Poll { label, .. } | Detail::Step { label } => json!(label),
        Detail::Traffic { .. } => json!("traffic"),
        Detail::Logs { service, .. } => json!(["logs", service]),
        Detail::ReadFile { path, .. } => json!(["read", path]),
        Detail::Helper { service, name, args, .. } => json!([service, name, args]),
    };
    Some(without_ids(&asked.to_string()))
}

fn without_ids(text: &str) -> String {
    let is_border = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_';
    let is_id = |word: &str| {
        let has_two_digits = word.chars().filter(char::is_ascii_digit).nth(1).is_some();
        word.len() >= ID_LENGTH && has_two_digits
    };
    let words = text.split(is_border).map(|word| if is_id(word) { "*" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use forkspec_model::event::Failure;
    use forkspec_model::run::Status;

    use super::*;

    /// The test fetches `urls`, and then fails: in an assertion about the request numbered `source`,
    /// or else at `seq`.
    fn failing(urls: &[&str], source: Option<usize>, seq: Option<usize>) -> String {
        let fetch = |url| {
            let none: [u8; 0] = [];
            json!({ "kind": "http", "method": "GET", "url": url, "requestHeaders": none, "responseHeaders": none })
        };
        let assertion = source.map(|source| {
            json!({ "kind": "assertion", "matcher": "toBe", "passed": false, "sourceSeq": source, "path": ["status"] })
        });
        let events = urls.iter().map(fetch).chain(assertion).zip(1..).map(|(mut event, seq)| {
            (event["seq"], event["startMs"]) = (json!(seq), json!(0));
            serde_json::from_value(event).unwrap()
        });
        let seq = source.map(|_| urls.len() + 1).or(seq).map(|seq| seq as u32);
        let error = Some(Failure { seq, ..Failure::new("expected 500 to be 200") });
        let outcome =
            Outcome { error, events: events.collect(), ..Outcome::not_run(Status::Failed, "") };
        fingerprint(&outcome).unwrap()
    }

    #[test]
    fn the_same_words_at_another_op_are_another_failure() {
        let both = ["/login", "/receipt"];
        assert_ne!(failing(&both, Some(1), None), failing(&both, Some(2), None));
        assert_ne!(failing(&both, None, Some(1)), failing(&both, None, Some(2)));
        assert_ne!(failing(&both[..1], None, None), failing(&both, None, None));
        assert_ne!(failing(&["/a"], Some(1), None), failing(&["/a", "/a"], Some(2), None));
        assert_ne!(failing(&["/orders/1"], Some(1), None), failing(&["/orders/2"], Some(1), None));
    }

    #[test]
    fn a_helper_fails_differently_for_each_of_its_callers() {
        let called_by = |line: &str| {
            let error = Some(Failure { callers: Some(vec![line.into()]), ..Failure::new("no") });
            fingerprint(&Outcome { error, ..Outcome::not_run(Status::Failed, "") })
        };
        assert_ne!(called_by("must(a);"), called_by("must(b);"));
        assert_eq!(called_by("must(a);"), called_by("  must(a);"));
    }

    #[test]
    fn one_more_soft_failure_makes_another_failure() {
        let with = |others| {
            let error = Some(Failure { others, ..Failure::new("no") });
            fingerprint(&Outcome { error, ..Outcome::not_run(Status::Failed, "") })
        };
        assert_ne!(with(vec![]), with(vec![Failure::new("nor this")]));
    }

    #[test]
    fn random_ids_and_other_ops_before_it_make_no_difference() {
        let [old, new] = ["/orders/9f1c2a7e-41d0", "/orders/03bb64c1-77aa"];
        assert_eq!(failing(&[old], Some(1), None), failing(&["/login", new], Some(2), None));
    }
}
