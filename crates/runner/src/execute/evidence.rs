//! Writes a test's logs and attachments to the run's folder.

use std::collections::BTreeMap;

use forkspec_host::RunFolder;
use forkspec_model::Logged;
use forkspec_model::event::AttachmentKind;
use forkspec_model::run::{Attachment, Outcome, ServiceLog};
use forkspec_model::wire::ShownText;
use forkspec_secret::files::screenshot;
use forkspec_secret::mask::{self, Place};

use crate::logs::excerpt;
use crate::suite::harness;

/// What a service, or with no name the test itself, wrote during a failed test.
pub fn keep(
    test: &str,
    service: Option<String>,
    text: &str,
    folder: Option<&RunFolder>,
) -> ServiceLog {
    let text = mask::shared().mask(text, Place::Text);
    let name = format!("{test}/{}.log", service.as_deref().unwrap_or(harness::NAME));
    let path = folder.and_then(|folder| folder.write(&name, &text).or_log("a log is not kept"));
    ServiceLog { path, ..excerpt(service, &text) }
}

/// The files that were written for a test.
pub struct Kept {
    logs: Vec<String>,
    attachments: Vec<Attachment>,
    /// By the name of each picture of a page.
    shown: BTreeMap<String, [Vec<ShownText>; 2]>,
}

impl Kept {
    pub fn new(outcome: &Outcome, shown: BTreeMap<String, [Vec<ShownText>; 2]>) -> Self {
        let masked = |(name, texts): (String, _)| (mask::shared().mask(&name, Place::Name), texts);
        Self {
            logs: outcome.logs.iter().filter_map(|log| log.path.clone()).collect(),
            attachments: outcome.attachments.clone(),
            shown: shown.into_iter().map(masked).collect(),
        }
    }

    /// For the secrets that have turned up since. A picture that can't be covered is emptied.
    pub fn mask_again(&self, folder: &RunFolder) {
        for path in &self.logs {
            let masked = |log| mask::shared().mask_file(AttachmentKind::Console, log);
            folder.rewrite(path, masked).or_log("a log is not masked again");
        }
        for Attachment { kind, name, path } in &self.attachments {
            let masked = |file| match (kind, self.shown.get(name)) {
                (
                    AttachmentKind::Screenshot
                    | AttachmentKind::Comparison
                    | AttachmentKind::Attached,
                    Some([before, after]),
                ) => {
                    screenshot::cover(&mut mask::shared(), file, before, after).unwrap_or_default()
                }
                _ => mask::shared().mask_file(*kind, file),
            };
            folder.rewrite(path, masked).or_log("an attachment is not masked again");
        }
    }
}

/// Writes a test's attachments beside its logs.
pub fn attach(
    test: &str,
    files: BTreeMap<(AttachmentKind, String), Vec<u8>>,
    folder: Option<&RunFolder>,
) -> Vec<Attachment> {
    let mut taken = std::collections::BTreeSet::new();
    let write = |((kind, name), bytes): ((AttachmentKind, String), Vec<u8>)| {
        let name = mask::shared().mask(&name, Place::Name);
        let bytes = mask::shared().mask_file(kind, bytes);
        let is_ending = |text: &str| {
            (1..=10).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_alphanumeric())
        };
        let is_file = matches!(kind, AttachmentKind::Comparison | AttachmentKind::Attached);
        let split = name.rsplit_once('.').filter(|(_, ending)| is_file && is_ending(ending));
        let (own_stem, own_ending) = split.unwrap_or((&name, "bin"));
        let ending = match kind {
            AttachmentKind::Replay => "replay.jsonl",
            AttachmentKind::Cast => "cast",
            AttachmentKind::Screenshot => "png",
            AttachmentKind::Accessibility => "accessibility.txt",
            AttachmentKind::Console => "console.txt",
            AttachmentKind::Requests => "requests.txt",
            AttachmentKind::Comparison | AttachmentKind::Attached => own_ending,
        };
        // The suite chose the name, so it must not choose the path.
        let mut stem: String = own_stem
            .chars()
            .take(60)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        // Apart from the logs, whose names they could have.
        let inner = if kind == AttachmentKind::Attached { "attached/" } else { "" };
        while !taken.insert(format!("{inner}{stem}.{ending}")) {
            stem.push('_');
        }
        let path = folder?.write(&format!("{test}/{inner}{stem}.{ending}"), bytes);
        Some(Attachment { kind, name, path: path.or_log("an attachment is not kept")? })
    };
    files.into_iter().filter_map(write).collect()
}
