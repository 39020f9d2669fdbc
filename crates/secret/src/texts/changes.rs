//! The texts of what a test changed.

use forkspec_model::changes::{Changes, FileChange, KeyChange, Row, RowChange, TableChanges};

use super::walk::{Texts, Walk};
use crate::mask::Place;
use crate::name;

/// In a table of settings, one of these columns says what the `value` is.
const LABELS: [&str; 2] = ["name", "key"];

impl Texts for Changes {
    fn walk(&mut self, walk: &mut Walk) {
        for store in &mut self.stores {
            store.tables.walk(walk);
            store.keys.walk(walk);
            store.files.walk(walk);
            walk.each([&mut store.name], Place::Name);
            walk.each(&mut store.unread, Place::Text);
        }
        walk.each(&mut self.caveat, Place::Text);
    }
}

impl Texts for TableChanges {
    fn walk(&mut self, walk: &mut Walk) {
        for RowChange { before, after, .. } in &mut self.rows {
            // The key of a table of sessions is what their cookies hold.
            for column in self.key.iter().filter(|_| self.name.to_lowercase().contains("session")) {
                let ids = before.get(column).into_iter().chain(after.get(column)).flatten();
                ids.for_each(|id| walk.masker.learn(Some("key"), id, Place::Text));
            }
            let named = |label: &&str| after.get(*label).or(before.get(*label))?.clone();
            let label = LABELS.iter().find_map(named);
            row(before, label.as_deref(), walk);
            row(after, label.as_deref(), walk);
        }
        for part in &mut self.schema {
            walk.each(part.before.iter_mut().chain(&mut part.after), Place::Text);
            walk.each([&mut part.name], Place::Name);
        }
        let names = self.columns.iter_mut().chain(&mut self.key).chain([&mut self.name]);
        walk.each(names, Place::Name);
    }
}

fn row(row: &mut Row, label: Option<&str>, walk: &mut Walk) {
    for (mut column, mut value) in std::mem::take(row) {
        let name = label.filter(|_| column.ends_with("value")).unwrap_or(&column);
        value.iter_mut().for_each(|value| walk.field(Some(name), value, place_of(name)));
        walk.each([&mut column], Place::Name);
        row.insert(column, value);
    }
}

/// What is stored as a password is one, even if it reads like a message.
fn place_of(name: &str) -> Place {
    if name::is_surely_credential(name) { Place::Request } else { Place::Text }
}

impl Texts for KeyChange {
    fn walk(&mut self, walk: &mut Walk) {
        for state in self.before.iter_mut().chain(&mut self.after) {
            walk.json(Some(&self.key), &mut state.value, place_of(&self.key));
        }
        walk.learn_session(&self.key);
        walk.each([&mut self.key], Place::Text);
    }
}

impl Texts for FileChange {
    fn walk(&mut self, walk: &mut Walk) {
        walk.lines(self.lines.iter_mut().map(|line| &mut line.text).collect());
        let names = self.before.iter_mut().chain(&mut self.after).chain([&mut self.path]);
        walk.each(names, Place::Name);
    }
}
