//! The table and the JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::failure::Failure;
use crate::plan::{Fact, Plan, Planned, Read, Recheck, Row};
use crate::verdict::{self, Verdict};

/// A longer name pushes its own line's columns aside, instead of widening every line.
const WIDEST_COLUMN: usize = 100;

pub struct Report<'a> {
    plan: &'a Plan,
    listed: Vec<&'a Row>,
    verdict: Verdict,
    adoptions: usize,
    verified: usize,
    warnings: Vec<Cow<'static, str>>,
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a Plan, all: bool) -> Self {
        let adoptions = || plan.rows.iter().filter(|row| row.is_adoption());
        let shared = plan.rows.iter().filter_map(shared_object_warning).map(Cow::Owned);
        Self {
            plan,
            listed: plan.rows.iter().filter(|row| all || is_notable(row)).collect(),
            verdict: verdict::of_plan(plan),
            adoptions: adoptions().count(),
            verified: adoptions().filter(|row| verdict::of_row(row).0 == Verdict::Pass).count(),
            warnings: plan.warnings.iter().copied().map(Cow::Borrowed).chain(shared).collect(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn table(&self, out: &mut impl Write) -> io::Result<()> {
        if let (Some(stack), Some(stage)) = (&self.plan.stack, &self.plan.stage) {
            writeln!(out, "stack {}, stage {}\n", printable(stack), printable(stage))?;
        }
        if !self.listed.is_empty() {
            self.rows(out)?;
            writeln!(out)?;
        }
        for doubt in &self.plan.doubts {
            writeln!(out, "doubt: {doubt}")?;
        }
        for warning in &self.warnings {
            writeln!(out, "warning: {}", printable(warning))?;
        }
        let declared = counted(self.plan.declared, "resource");
        match (self.verified, self.adoptions) {
            (_, 0) => writeln!(out, "NO ADOPTIONS VERIFIED: none found among {declared}.")?,
            (0, all) => writeln!(out, "NO ADOPTIONS VERIFIED: 0 of {all}, among {declared}.")?,
            (verified, all) => {
                let all = counted(all, "adoption");
                writeln!(out, "Verified {verified} of {all}, among {declared}.")?;
            }
        }
        match self.verdict {
            Verdict::Pass => writeln!(out, "PASS: no difference."),
            Verdict::Write => writeln!(out, "WRITE: the deploy would write, create or delete."),
            Verdict::Doubt => writeln!(out, "DOUBT: can't tell what the deploy would do."),
        }
    }

    fn rows(&self, out: &mut impl Write) -> io::Result<()> {
        let width = |header: &str, cell: fn(&Row) -> &str| {
            let cells = self.listed.iter().map(|row| cell(row).chars().count());
            cells.fold(header.len(), usize::max).min(WIDEST_COLUMN)
        };
        let fqns = width("fqn", |row| &row.fqn);
        let types = width("type", |row| &row.resource_type);
        let line = |[mark, fqn, kind, planned, diff, read]: [&str; 6]| {
            format!("{mark:5}  {fqn:fqns$}  {kind:types$}  {planned:8}  {diff:7}  {read}")
        };
        writeln!(out, "{}", line(["", "fqn", "type", "planned", "diff", "read"]))?;
        for row in &self.listed {
            let (verdict, reason) = verdict::of_row(row);
            let mark = match verdict {
                Verdict::Pass => "ok",
                Verdict::Write => "WRITE",
                Verdict::Doubt => "DOUBT",
            };
            let (fqn, kind) = (printable(&row.fqn), printable(&row.resource_type));
            let cells = [mark, &fqn, &kind, row.planned.word(), row.diff.word(), row.read.word()];
            writeln!(out, "{}\n         {}", line(cells), printable(&why(row, reason)))?;
            for (label, fields) in [("changed", &row.changed), ("unknown", &row.unknown)] {
                if !fields.is_empty() {
                    writeln!(out, "         {label}: {}", printable(&fields.join(", ")))?;
                }
            }
        }
        Ok(())
    }

    pub fn json(&self, out: &mut impl Write) -> io::Result<()> {
        let report = JsonReport {
            stack: self.plan.stack.as_deref(),
            stage: self.plan.stage.as_deref(),
            declared: self.plan.declared,
            verdict: self.verdict,
            adoptions: self.adoptions,
            verified: self.verified,
            doubts: &self.plan.doubts,
            warnings: &self.warnings,
            rows: &self.listed,
        };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }
}

/// It has no `rows`, so that a script that checks every row's `ok` can't take it for a pass.
pub fn failure_json(failure: &Failure, out: &mut impl Write) -> io::Result<()> {
    let Failure { cause, help } = failure;
    let json = serde_json::json!({ "verdict": Verdict::Doubt, "error": cause, "help": help });
    writeln!(out, "{json:#}")
}

fn is_notable(row: &Row) -> bool {
    row.planned != Planned::Noop || row.has(&Fact::Moved) || verdict::of_row(row).0 != Verdict::Pass
}

fn twin(row: &Row) -> Option<&str> {
    row.facts.iter().find_map(|fact| match fact {
        Fact::SameObjectAs(other) => Some(other.as_str()),
        _ => None,
    })
}

fn shared_object_warning(row: &Row) -> Option<String> {
    let other = twin(row).filter(|_| row.planned != Planned::Delete)?;
    Some(format!("{other} and {} own the same object: deleting either destroys it", row.fqn))
}

fn why(row: &Row, reason: &'static str) -> Cow<'static, str> {
    let mut why = Cow::Borrowed(reason);
    if let Some(other) = twin(row) {
        why.to_mut().push_str(&format!("; it is the same object as {other}"));
    }
    if row.read == Read::Unowned && row.is_adoption() {
        why.to_mut().push_str("; it is unowned, so the deploy needs --adopt");
    }
    why
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Keeps a name from moving the cursor or starting a line of its own.
fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    Cow::Owned(text.chars().map(escape).collect())
}

#[derive(Serialize)]
struct JsonReport<'a> {
    stack: Option<&'a str>,
    stage: Option<&'a str>,
    declared: usize,
    verdict: Verdict,
    adoptions: usize,
    verified: usize,
    doubts: &'a [&'static str],
    warnings: &'a [Cow<'static, str>],
    #[serde(serialize_with = "json_rows")]
    rows: &'a [&'a Row],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonRow<'a> {
    fqn: &'a str,
    r#type: &'a str,
    state_row: bool,
    planned: &'static str,
    read: &'static str,
    diff: &'static str,
    changed: &'a [String],
    unknown: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    recheck: Option<&'static str>,
    bindings: u32,
    ok: bool,
    verdict: Verdict,
    why: Cow<'static, str>,
}

fn json_rows<S: Serializer>(rows: &[&Row], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rows.iter().map(|row| {
        let (verdict, reason) = verdict::of_row(row);
        JsonRow {
            fqn: &row.fqn,
            r#type: &row.resource_type,
            state_row: row.state_row,
            planned: row.planned.word(),
            read: row.read.word(),
            diff: row.diff.word(),
            changed: &row.changed,
            unknown: &row.unknown,
            recheck: row.recheck.map(Recheck::word),
            bindings: row.bindings,
            ok: verdict == Verdict::Pass,
            verdict,
            why: why(row, reason),
        }
    }))
}
