//! Says what a recording has replaced: names and places, never values.

use forkspec_model::fake::Replay;
use forkspec_secret::replace::Replacer;
use indexmap::{IndexMap, IndexSet};

use crate::mark;
use crate::message::Request;
use crate::scrub::Exchange;
use crate::sent::Sent;

const MOST_LINES: usize = 20;

/// One line for each place. `calls` are scrubbed, and each of `issued` is a token's call and name.
pub fn describe(
    replay: &Replay,
    calls: &[Exchange],
    issued: &[(usize, String)],
    sent: &Sent,
) -> Vec<String> {
    let declared: Vec<_> =
        replay.secrets.iter().map(|(name, text)| (name, Replacer::new([(&**text, "")]))).collect();
    let marked = |part: &[u8]| {
        let names = mark::all(part).filter_map(|(stem, _)| sent.name_of(&stem).map(String::from));
        names.collect::<Vec<_>>()
    };
    let mut places = IndexMap::<String, IndexSet<String>>::new();
    for (index, (_, request, response)) in calls.iter().enumerate() {
        let asked = request.parts().flat_map(marked);
        places.entry(format!("the request {}", title(request))).or_default().extend(asked);

        let tokens = issued.iter().filter(|(call, _)| *call == index).map(|(_, name)| name.clone());
        let echoed = declared.iter().filter(|(_, text)| response.parts().any(|it| text.finds(it)));
        let names = tokens.chain(response.parts().flat_map(marked));
        let names = names.chain(echoed.map(|(name, _)| (*name).clone()));
        places.entry(format!("the reply to {}", title(request))).or_default().extend(names);
    }
    places.retain(|_, names| !names.is_empty());
    let line = |(place, names): (&String, &IndexSet<String>)| {
        let names: Vec<_> = names.iter().map(|name| name.escape_debug().to_string()).collect();
        format!("{}: replaced {} in {place}", replay.cassette, names.join(", "))
    };
    let mut lines: Vec<_> = places.iter().take(MOST_LINES).map(line).collect();
    if let more @ 1.. = places.len().saturating_sub(MOST_LINES) {
        lines.push(format!("{}: replaced credentials in {more} more places", replay.cassette));
    }
    lines
}

fn title(request: &Request) -> String {
    format!("{} /{}", request.method, request.path())
}
