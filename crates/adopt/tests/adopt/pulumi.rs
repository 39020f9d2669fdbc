//! Previews written to the shapes in Pulumi's source, each as a digest and as an event stream.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::verify;

const BUCKET: &str = "urn:pulumi:prod::shop::aws:s3/bucket:Bucket::assets";
const STACK: &str = "urn:pulumi:prod::shop::pulumi:pulumi:Stack::shop-prod";

fn step(op: &str, urn: &str) -> Value {
    let new = json!({ "custom": urn != STACK, "id": "CANARY", "inputs": { "acl": "CANARY" } });
    json!({ "op": op, "urn": urn, "new": new, "detailedDiff": null })
}

fn with(mut value: Value, field: &str, content: Value) -> Value {
    value[field] = content;
    value
}

fn counts(steps: &[Value]) -> Value {
    Value::from_iter(steps.iter().map(|step| (step["op"].as_str().unwrap(), 1)))
}

pub fn digest(steps: &[Value], diagnostics: &[Value]) -> Value {
    let renames = [("new", "newState"), ("diffs", "diffReasons"), ("keys", "replaceReasons")];
    let mut renamed = steps.to_vec();
    for step in renamed.iter_mut().filter_map(Value::as_object_mut) {
        for (old, new) in renames {
            if let Some(value) = step.remove(old) {
                step.insert(new.to_owned(), value);
            }
        }
    }
    let config = json!({ "shop:password": "CANARY" });
    json!({ "config": config, "steps": renamed, "diagnostics": diagnostics, "changeSummary": counts(steps) })
}

pub fn events(steps: &[Value], diagnostics: &[Value]) -> Vec<Value> {
    let mut events = vec![json!({ "preludeEvent": { "config": { "shop:password": "CANARY" } } })];
    for step in steps {
        events.push(json!({ "resourcePreEvent": { "metadata": step } }));
        events.push(json!({ "resOutputsEvent": { "metadata": step } }));
    }
    events.extend(diagnostics.iter().map(|it| json!({ "diagnosticEvent": it })));
    let summary =
        json!({ "resourceChanges": counts(steps), "isPreview": true, "result": "succeeded" });
    events.push(json!({ "summaryEvent": summary }));
    events
}

pub fn lines(events: &[Value]) -> String {
    let line =
        |(at, event): (usize, &Value)| format!("{}\n", with(event.clone(), "sequence", at.into()));
    events.iter().enumerate().map(line).collect()
}

pub fn clean_import() -> [Value; 2] {
    [step("create", STACK), step("import", BUCKET)]
}

/// The report on a clean import followed by more, which both formats must agree on.
fn report(more: &[Value], diagnostics: &[Value], exit: i32) -> String {
    let steps = [&clean_import(), more].concat();
    let of_digest = verify(format!("{:#}", digest(&steps, diagnostics)), &[]);
    assert_eq!(of_digest.text(), verify(lines(&events(&steps, diagnostics)), &[]).text());
    assert_eq!(of_digest.exit, exit, "{}", of_digest.text());
    of_digest.text()
}

#[test]
fn the_stack_its_providers_and_its_components_are_not_infrastructure() {
    let provider = step("create", "urn:pulumi:prod::shop::pulumi:providers:aws::east");
    let site = "urn:pulumi:prod::shop::shop:web:Site::site";
    let component = with(step("create", site), "new", json!({ "parent": STACK }));
    let child = step("import", "urn:pulumi:prod::shop::shop:web:Site$aws:s3/bucket:Bucket::logs");
    let child = with(child, "new", json!({ "custom": true, "parent": site }));
    assert_snapshot!(report(&[provider, component.clone(), child], &[], 0));
    report(&[component], &[], 1);
}

#[test]
fn a_mismatched_import_is_one_row_with_top_level_names() {
    let paths = json!({ "tags.CANARY": {}, "rules[0].CANARY": {}, r#"["a.b"].CANARY"#: {} });
    let update = with(step("update", BUCKET), "detailedDiff", paths);
    assert_snapshot!(report(&[with(update, "diffs", json!(["acl", "env.CANARY"]))], &[], 1));
}

#[test]
fn an_update_only_of_unknown_values_is_a_doubt() {
    let new =
        json!({ "custom": true, "inputs": { "acl": "04da6b54-80e4-46f7-96ec-b56ff0331ba9" } });
    let update = with(step("update", BUCKET), "new", new);
    report(&[with(update.clone(), "diffs", json!(["acl"]))], &[], 2);
    report(&[with(update, "diffs", json!(["acl", "tags"]))], &[], 1);
}

#[test]
fn each_op_has_its_verdict() {
    let other = "urn:pulumi:prod::shop::aws:sqs/queue:Queue::jobs";
    let writes = "create update delete replace create-replacement delete-replaced \
        import-replacement read-replacement";
    for (ops, exit) in [(writes, 1), ("same read refresh discard", 0)] {
        for op in ops.split(' ') {
            report(&[step(op, other)], &[], exit);
        }
    }
}

#[test]
fn an_import_that_only_warns_is_not_a_pass() {
    let message =
        "previously-imported resources that still specify an ID may not be replaced: CANARY";
    let warning = json!({ "urn": BUCKET, "severity": "warning", "message": message });
    assert_snapshot!(report(&[], std::slice::from_ref(&warning), 2));
    report(&[], &[with(warning.clone(), "urn", Value::Null)], 2);
    let reworded = with(warning, "message", json!("CANARY"));
    report(&[], std::slice::from_ref(&reworded), 2);
    report(&[], &[with(reworded, "urn", json!(STACK))], 0);
    report(&[with(step("import", BUCKET), "diffs", json!(["acl"]))], &[], 2);
}

#[test]
fn a_preview_that_failed_or_hides_steps_is_a_doubt() {
    assert_snapshot!(report(&[], &[json!({ "severity": "error", "message": "CANARY" })], 2));
    let clean = digest(&clean_import(), &[]);
    let edits = [
        ("changeSummary", json!({ "import": 1, "delete": 1 })),
        ("changeSummary", Value::Null),
        ("maybeCorrupt", json!(true)),
    ];
    for (field, value) in edits {
        assert_eq!(verify(with(clean.clone(), field, value).to_string(), &[]).exit, 2, "{field}");
    }
    assert_eq!(verify(digest(&[step("refresh", BUCKET)], &[]).to_string(), &[]).exit, 2);

    let troubles = [
        json!({ "errorEvent": { "error": "CANARY" } }),
        json!({ "policyEvent": { "enforcementLevel": "mandatory", "message": "CANARY" } }),
        json!({ "summaryEvent": { "result": "canceled" } }),
        json!({ "resOpFailedEvent": { "metadata": step("import", BUCKET) } }),
        json!({ "resourcePreEvent": { "metadata": step("import", BUCKET) } }),
    ];
    for trouble in troubles {
        let mut events = events(&clean_import(), &[]);
        events.insert(events.len() - 1, trouble.clone());
        assert_eq!(verify(lines(&events), &[]).exit, 2, "{trouble}");
    }
}

#[test]
fn drift_that_a_refresh_reports_is_no_write() {
    let mut events = events(&[step("refresh", BUCKET), step("same", BUCKET)], &[]);
    events[2]["resOutputsEvent"]["metadata"]["op"] = json!("update");
    assert_eq!(verify(lines(&events), &[]).exit, 0);
}

#[test]
fn extending_a_provider_changes_nothing() {
    let extend = json!({ "op": "extend-parameterize", "urn": "", "old": null, "new": null });
    assert_eq!(report(&[extend], &[], 0), report(&[], &[], 0));
}
