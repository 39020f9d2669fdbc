//! The table and the JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use crate::error::CheckError;
use crate::plan::{DeployPlan, Fact, Planned, Read, Row};
use crate::verdict::{self, AdoptVerdict};

/// A longer name pushes its own line's columns aside, instead of widening every line.
const WIDEST_COLUMN: usize = 100;

#[derive(Serialize)]
pub struct Report<'a> {
    stack: Option<&'a str>,
    stage: Option<&'a str>,
    declared: usize,
    pub verdict: AdoptVerdict,
    adoptions: usize,
    verified: usize,
    doubts: &'a [String],
    warnings: Vec<Cow<'static, str>>,
    rows: Vec<JudgedRow<'a>>,
}

#[derive(Serialize)]
struct JudgedRow<'a> {
    #[serde(flatten)]
    row: &'a Row,
    ok: bool,
    verdict: AdoptVerdict,
    why: Cow<'static, str>,
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a DeployPlan, all: bool) -> Self {
        let adoptions = || plan.rows.iter().filter(|row| row.is_adoption());
        let shared = plan.rows.iter().filter_map(shared_object_warning).map(Cow::Owned);
        Self {
            stack: plan.stack.as_deref(),
            stage: plan.stage.as_deref(),
            declared: plan.declared,
            verdict: verdict::of_plan(plan),
            adoptions: adoptions().count(),
            verified: adoptions()
                .filter(|row| verdict::of_row(row).0 == AdoptVerdict::Pass)
                .count(),
            doubts: &plan.doubts,
            warnings: plan.warnings.iter().copied().map(Cow::Borrowed).chain(shared).collect(),
            rows: plan.rows.iter().map(judge).filter(|row| all || is_notable(row)).collect(),
        }
    }

    pub fn table(&self, out: &mut impl Write) -> io::Result<()> {
        if let (Some(stack), Some(stage)) = (self.stack, self.stage) {
            writeln!(out, "stack {}, stage {}\n", printable(stack), printable(stage))?;
        }
        if !self.rows.is_empty() {
            self.list(out)?;
            writeln!(out)?;
        }
        for doubt in self.doubts {
            writeln!(out, "doubt: {doubt}")?;
        }
        for warning in &self.warnings {
            writeln!(out, "warning: {}", printable(warning))?;
        }
        let declared = counted(self.declared, "resource");
        match (self.verified, self.adoptions) {
            (_, 0) => writeln!(out, "NO ADOPTIONS VERIFIED: none found among {declared}.")?,
            (0, all) => writeln!(out, "NO ADOPTIONS VERIFIED: 0 of {all}, among {declared}.")?,
            (verified, all) => {
                let all = counted(all, "adoption");
                writeln!(out, "Verified {verified} of {all}, among {declared}.")?;
            }
        }
        match self.verdict {
            AdoptVerdict::Pass => writeln!(out, "PASS: no difference."),
            AdoptVerdict::Write => {
                writeln!(out, "WRITE: the deploy would write, create or delete.")
            }
            AdoptVerdict::Doubt => writeln!(out, "DOUBT: can't tell what the deploy would do."),
        }
    }

    fn list(&self, out: &mut impl Write) -> io::Result<()> {
        let width = |header: &str, cell: fn(&Row) -> &str| {
            let cells = self.rows.iter().map(|it| cell(it.row).chars().count());
            cells.fold(header.len(), usize::max).min(WIDEST_COLUMN)
        };
        let fqns = width("fqn", |row| &row.fqn);
        let types = width("type", |row| &row.resource_type);
        let line = |[mark, fqn, kind, planned, diff, read]: [&str; 6]| {
            format!("{mark:5}  {fqn:fqns$}  {kind:types$}  {planned:8}  {diff:7}  {read}")
        };
        writeln!(out, "{}", line(["", "fqn", "type", "planned", "diff", "read"]))?;
        for JudgedRow { row, verdict, why, .. } in &self.rows {
            let mark = match verdict {
                AdoptVerdict::Pass => "ok",
                AdoptVerdict::Write => "WRITE",
                AdoptVerdict::Doubt => "DOUBT",
            };
            let (fqn, kind) = (printable(&row.fqn), printable(&row.resource_type));
            let cells = [mark, &fqn, &kind, row.planned.word(), row.diff.word(), row.read.word()];
            writeln!(out, "{}\n         {}", line(cells), printable(why))?;
            for (label, fields) in [("changed", &row.changed), ("unknown", &row.unknown)] {
                if !fields.is_empty() {
                    writeln!(out, "         {label}: {}", printable(&fields.join(", ")))?;
                }
            }
        }
        Ok(())
    }

    pub fn json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}

/// It has no `rows`, so that a script that checks every row's `ok` can't take it for a pass.
pub fn failure_json(failure: &CheckError, out: &mut impl Write) -> io::Result<()> {
    let CheckError { cause, help } = failure;
    let json = serde_json::json!({ "verdict": AdoptVerdict::Doubt, "error": cause, "help": help });
    writeln!(out, "{json:#}")
}

fn is_notable(JudgedRow { row, ok, .. }: &JudgedRow) -> bool {
    row.planned != Planned::Noop || row.has(&Fact::Moved) || !ok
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

fn judge(row: &Row) -> JudgedRow<'_> {
    let (verdict, reason) = verdict::of_row(row);
    let mut why = Cow::Borrowed(reason);
    if let Some(other) = twin(row) {
        why.to_mut().push_str(&format!("; it is the same object as {other}"));
    }
    if row.read == Read::Unowned && row.is_adoption() {
        why.to_mut().push_str("; it is unowned, so the deploy needs --adopt");
    }
    JudgedRow { row, ok: verdict == AdoptVerdict::Pass, verdict, why }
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
