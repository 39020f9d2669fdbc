//! A command's output as a tool's result.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_model::Problem;
use forkspec_model::event::AttachmentKind;
use forkspec_model::run::Attachment;
use forkspec_report::render_problem;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::Value;

use super::child::Ended;

/// Of a longer text, the beginning and the end are given. It has to fit in a model's context.
const MOST_CHARACTERS: usize = 40_000;
const MOST_PICTURES: usize = 4;

pub fn of_problem(problem: &Problem) -> CallToolResult {
    CallToolResult::error(vec![text(&render_problem(problem))])
}

pub fn of_command(Ended { status, stdout, stderr }: &Ended) -> CallToolResult {
    let errors = (!stderr.is_empty()).then(|| format!("standard error:\n{stderr}"));
    let output = (!stdout.is_empty()).then(|| stdout.clone());
    let mut texts = Vec::from_iter(output.into_iter().chain(errors));
    if !status.success() || texts.is_empty() {
        texts.push(status.to_string());
    }
    result(status.success(), texts.iter().map(|it| text(it)).collect())
}

/// Its JSON, which has all that standard error has but the progress, and then its screenshots.
pub fn of_eval(ended: &Ended, root: &Path) -> CallToolResult {
    let Ok(json) = serde_json::from_str::<Value>(&ended.stdout) else { return of_command(ended) };
    let files = Vec::<Attachment>::deserialize(&json["attachments"]).unwrap_or_default();
    let pictures = files.iter().filter(|file| file.kind == AttachmentKind::Screenshot);
    let pictures = pictures.filter_map(|file| std::fs::read(root.join(&file.path)).ok());
    let pictures =
        pictures.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let content = [text(&json.to_string())].into_iter().chain(pictures.take(MOST_PICTURES));
    result(ended.status.success(), content.collect())
}

fn result(is_success: bool, content: Vec<ContentBlock>) -> CallToolResult {
    if is_success { CallToolResult::success(content) } else { CallToolResult::error(content) }
}

fn text(whole: &str) -> ContentBlock {
    let Some(over @ 1..) = whole.chars().count().checked_sub(MOST_CHARACTERS) else {
        return ContentBlock::text(whole);
    };
    let mut rest = whole.chars();
    let head = String::from_iter(rest.by_ref().take(MOST_CHARACTERS / 2));
    let tail = String::from_iter(rest.skip(over));
    ContentBlock::text(format!("{head}\n[forkspec: {over} characters are left out]\n{tail}"))
}
