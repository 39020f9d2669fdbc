//! A terminal's recording. Its output comes in chunks that end anywhere.

use super::pieces;
use crate::mask::{Masker, Place, apply};
use crate::view::control_length;

/// An event's time, code and data.
type CastEvent = (serde_json::Number, String, String);

fn output(line: &str) -> Option<CastEvent> {
    serde_json::from_str(line).ok().filter(|(_, code, _): &CastEvent| code == "o")
}

pub fn learn(masker: &mut Masker, cast: &str) {
    let all: String = cast.lines().filter_map(output).map(|(_, _, data)| data).collect();
    masker.learn(None, &all, Place::Text);
}

pub fn mask(masker: &mut Masker, cast: &str) -> String {
    let entries: Vec<_> = cast.lines().map(output).collect();
    let chunks: Vec<_> = entries.iter().map(|it| it.as_ref().map_or("", |it| &*it.2)).collect();
    let shares = pieces::edits(masker, &chunks, "");
    let write = |((line, entry), share): ((&str, &Option<CastEvent>), Vec<_>)| {
        let Some((time, code, data)) = entry.as_ref().filter(|_| !share.is_empty()) else {
            return format!("{line}\n");
        };
        let edit = |((range, mark), is_first): ((std::ops::Range<usize>, String), bool)| {
            let mark = if is_first { mark } else { String::new() };
            (range.clone(), mark + &controls(&data[range]))
        };
        let data = apply(data, &share.into_iter().map(edit).collect::<Vec<_>>());
        format!("{}\n", serde_json::json!([time, code, data]))
    };
    cast.lines().zip(&entries).zip(shares).map(write).collect()
}

/// The line breaks, colours and moves within a secret stay, since what follows counts on them.
fn controls(text: &str) -> String {
    let (mut kept, mut rest) = (Vec::new(), text.as_bytes());
    while let Some(first) = rest.first() {
        let length = control_length(rest).max(usize::from(b"\r\n".contains(first)));
        kept.extend(&rest[..length]);
        rest = &rest[length.max(1)..];
    }
    String::from_utf8_lossy(&kept).into_owned()
}
