//! JUnit XML, in Maven Surefire's dialect.

use std::io;

use forkspec_model::event::Failure;
use forkspec_model::run::{RunRecord, Status, TestRecord};
use forkspec_model::{Problem, exit_code};
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::line::{self, Line, PLAIN};
use crate::stream::PLAIN_COLUMNS;
use crate::summary::{Counts, counted, note};
use crate::{failure, problem};

type Writer = quick_xml::Writer<Vec<u8>>;

/// The selected tests as a JUnit document, with a final newline.
pub fn junit(record: &RunRecord) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    document(&mut xml, record).expect("writing to memory can't fail");
    String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
}

fn document(xml: &mut Writer, record: &RunRecord) -> io::Result<()> {
    let suite = record.environment.as_deref().unwrap_or("forkspec");
    let tests = || counted(record);
    let counts = Counts::new(tests().map(|test| test.outcome.status));
    // A CI server reads only test cases, so a run that went wrong without a failed test needs one.
    let run_error = match (record.exit_code, &record.error) {
        (_, Some(problem)) => Some(problem.clone()),
        (exit_code::OK, None) => None,
        (exit_code::TEST_FAILED, None) if counts.of(Status::Failed) > 0 => None,
        (exit_code::INTERRUPTED, None) => Some(Problem::new("the run was interrupted")),
        (code, None) => Some(Problem::new(format!("the run ended with exit code {code}"))),
    };
    let errors = usize::from(run_error.is_some());
    let [total, failures, errors, skipped] =
        [counts.total() + errors, counts.of(Status::Failed), errors, counts.not_run()]
            .map(|number| number.to_string());
    let time = seconds(record.duration_ms);
    let totals =
        [("tests", &*total), ("failures", &failures), ("errors", &errors), ("time", &time)];

    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    parent(xml, "testsuites", &[&[("name", "forkspec")], &totals[..]].concat(), |xml| {
        let attributes = [&[("name", suite)], &totals[..], &[("skipped", &skipped)]].concat();
        parent(xml, "testsuite", &attributes, |xml| {
            let engine = record.engine.to_string();
            let engine = [("name", "engine"), ("value", &*engine)];
            parent(xml, "properties", &[], |xml| leaf(xml, "property", &engine, &[]))?;
            tests().try_for_each(|test| test_case(xml, suite, test))?;
            run_error.iter().try_for_each(|error| run_case(xml, suite, error))?;
            // Such as why the run fell back to `replay`.
            let warnings =
                record.warnings.iter().flat_map(|it| problem::warning(it, PLAIN_COLUMNS));
            let warnings: Vec<_> = warnings.collect();
            if warnings.is_empty() { Ok(()) } else { leaf(xml, "system-err", &[], &warnings) }
        })
    })
}

fn run_case(xml: &mut Writer, suite: &str, error: &Problem) -> io::Result<()> {
    let attributes = [("name", "forkspec run"), ("classname", suite), ("time", "0.000")];
    parent(xml, "testcase", &attributes, |xml| {
        let attributes = [("message", first_line(&error.message)), ("type", "error")];
        leaf(xml, "error", &attributes, &problem::error(error, PLAIN_COLUMNS))
    })
}

fn test_case(xml: &mut Writer, suite: &str, record: &TestRecord) -> io::Result<()> {
    let TestRecord { test, outcome } = record;
    let class = [&[suite.to_owned()], &test.group[..]].concat().join(".");
    let time = seconds(outcome.duration_ms);
    let place = test.location.as_ref().map(|at| (&at.file, at.line.to_string()));
    let mut attributes = vec![("name", &*test.name), ("classname", &class), ("time", &time)];
    if let Some((file, line)) = &place {
        attributes.extend([("file", file.as_str()), ("line", line)]);
    }
    let reason = outcome.reason.as_deref();
    let retries = |xml: &mut Writer, name| {
        outcome.earlier_errors.iter().try_for_each(|error| earlier_attempt(xml, name, error))
    };
    match outcome.status {
        Status::Passed => leaf(xml, "testcase", &attributes, &[]),
        Status::Flaky => parent(xml, "testcase", &attributes, |xml| retries(xml, "flakyFailure")),
        Status::Failed => parent(xml, "testcase", &attributes, |xml| {
            let message = outcome.error.as_ref().map(|error| &*error.message).or(reason);
            let attributes = [("message", first_line(message.unwrap_or(""))), ("type", "failure")];
            leaf(xml, "failure", &attributes, &failure::last_attempt(outcome, PLAIN_COLUMNS))?;
            retries(xml, "rerunFailure")
        }),
        Status::Blocked | Status::Skipped | Status::Unaffected | Status::Reused => {
            parent(xml, "testcase", &attributes, |xml| {
                leaf(xml, "skipped", &[("message", &note(outcome))], &[])
            })
        }
    }
}

fn earlier_attempt(xml: &mut Writer, name: &str, error: &Failure) -> io::Result<()> {
    parent(xml, name, &[("message", first_line(&error.message)), ("type", "failure")], |xml| {
        leaf(xml, "stackTrace", &[], &failure::earlier_attempt(error, PLAIN_COLUMNS))
    })
}

fn parent(
    xml: &mut Writer,
    name: &str,
    attributes: &[(&str, &str)],
    children: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> io::Result<()> {
    start(xml, name, attributes).write_inner_content(children).map(drop)
}

fn leaf(
    xml: &mut Writer,
    name: &str,
    attributes: &[(&str, &str)],
    body: &[Line],
) -> io::Result<()> {
    let element = start(xml, name, attributes);
    match body {
        [] => element.write_empty().map(drop),
        _ => element.write_text_content(BytesText::new(&line::render(body, false))).map(drop),
    }
}

/// Values pass through [`Line`], since XML has no way to hold most control characters.
fn start<'a>(
    xml: &'a mut Writer,
    name: &'a str,
    attributes: &[(&str, &str)],
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    attributes.iter().fold(xml.create_element(name), |element, (key, value)| {
        element.with_attribute((*key, Line::new(PLAIN, value).render(false).as_str()))
    })
}

fn first_line(message: &str) -> &str {
    message.trim_start().lines().next().unwrap_or("failed")
}

fn seconds(ms: u64) -> String {
    format!("{}.{:03}", ms / 1_000, ms % 1_000)
}
