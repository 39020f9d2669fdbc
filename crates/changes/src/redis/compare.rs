//! How the keys of one database differ.

use std::time::Instant;

use forkspec_model::changes::{Change, KeyChange, KeyState, StoreChanges};
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::keys::{Content, Key, Keys};
use crate::cell;
use crate::limits::{SHOWN_KEYS, SHOWN_MEMBERS};
use crate::table::pairs;

pub fn compare(
    before: Option<&Keys>,
    after: Option<&Keys>,
    store: &mut StoreChanges,
    deadline: Instant,
) {
    for (name, before, after) in pairs(before, after) {
        if before.zip(after).is_some_and(|(before, after)| is_same(before, after)) {
            continue;
        }
        let key = show(&cell::of(name));
        let unread = before.into_iter().chain(after).find_map(|key| key.content.as_ref().err());
        if let Some(why) = unread {
            store.unread.push(format!("{key}: {why}"));
            if before.is_some() && after.is_some() {
                continue;
            }
        }
        if store.keys.len() == SHOWN_KEYS {
            store.omitted += 1;
        } else if let Some(change) = Change::between(&before, &after) {
            let [before, after] = [(before, after, true), (after, before, false)]
                .map(|(own, other, is_old)| own.map(|own| state(own, other, is_old, deadline)));
            store.keys.push(KeyChange { change, key, before, after });
        }
    }
}

fn is_same(before: &Key, after: &Key) -> bool {
    let expiry = |key: &Key| (key.expires_at, key.expires_in_ms.is_some());
    before.content.is_ok()
        && (&before.kind, &before.content, expiry(before))
            == (&after.kind, &after.content, expiry(after))
}

/// Without the members that `other` has too.
fn state(own: &Key, other: Option<&Key>, is_old: bool, deadline: Instant) -> KeyState {
    let other = other.filter(|it| it.kind == own.kind).and_then(|it| it.content.as_ref().ok());
    let (value, count) = match &own.content {
        Err(_) => (Value::Null, 0),
        Ok(Content::Single(value)) => (show(value).into(), 0),
        Ok(Content::Members(all)) => {
            let others = if let Some(Content::Members(others)) = other { &others[..] } else { &[] };
            // Both sides must tell of the same steps.
            let (old, new) = if is_old { (&all[..], others) } else { (others, &all[..]) };
            let steps = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline));
            let changed = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
            let members =
                Vec::from_iter(changed.flat_map(|step| {
                    &all[if is_old { step.old_range() } else { step.new_range() }]
                }));
            (members.iter().take(SHOWN_MEMBERS).map(|it| show(it)).collect(), members.len())
        }
        Ok(Content::Named(all)) => {
            let others = if let Some(Content::Named(others)) = other { Some(others) } else { None };
            let is_own = |(name, value): &(&String, &String)| {
                others.and_then(|it| it.get(*name)) != Some(value)
            };
            let members = Vec::from_iter(all.iter().filter(is_own));
            let shown = members.iter().take(SHOWN_MEMBERS);
            (shown.map(|(name, value)| (show(name), show(value))).collect(), members.len())
        }
    };
    let omitted = count.saturating_sub(SHOWN_MEMBERS);
    KeyState { kind: own.kind.clone(), value, omitted, expires_in_ms: own.expires_in_ms }
}

fn show(cell: &str) -> String {
    cell::show(cell).unwrap_or_default()
}
