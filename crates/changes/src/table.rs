//! The tables of an SQL database as they were read, and how two readings differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use forkspec_model::changes::{Change, Row, RowChange, SchemaChange, StoreChanges, TableChanges};

use crate::cell::{self, NULL};
use crate::limits::{SHOWN_ROWS, SHOWN_ROWS_OF_DATABASE, TABLE_ROWS};

pub type Tables = BTreeMap<String, Table>;

#[derive(Default)]
pub struct Table {
    pub columns: Vec<String>,
    pub key: Vec<String>,
    /// The definitions of its parts, by names such as `column id`. None if they can't be read.
    pub schema: Option<BTreeMap<String, String>>,
    pub rows: Rows,
}

pub enum Rows {
    /// Each is made of [cells](cell).
    All(Vec<String>),
    TooMany {
        count: usize,
        checksum: String,
    },
    Unread(String),
}

impl Default for Rows {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

/// Each name that either has, with what each has under it.
pub fn pairs<'a, K: Ord, V>(
    before: Option<&'a BTreeMap<K, V>>,
    after: Option<&'a BTreeMap<K, V>>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let names = BTreeSet::from_iter(before.into_iter().chain(after).flat_map(BTreeMap::keys));
    names.into_iter().map(move |name| {
        (name, before.and_then(|it| it.get(name)), after.and_then(|it| it.get(name)))
    })
}

/// A side is None if it lacks the database.
pub fn compare(before: Option<&Tables>, after: Option<&Tables>, store: &mut StoreChanges) {
    let mut room = SHOWN_ROWS_OF_DATABASE;
    store.change = made_or_dropped(before, after);
    for (name, before, after) in pairs(before, after) {
        let Some(newest) = after.or(before) else { continue };
        let keeps_key = before.is_none_or(|before| before.key == newest.key);
        let mut changes = TableChanges {
            name: name.clone(),
            change: made_or_dropped(before, after),
            schema: before.zip(after).map(compare_schemas).unwrap_or_default(),
            columns: newest.columns.clone(),
            key: if keeps_key { newest.key.clone() } else { Vec::new() },
            inserted: 0,
            updated: 0,
            deleted: 0,
            rows: Vec::new(),
        };
        if let Err(why) = compare_rows(before, after, &mut changes, room) {
            store.unread.push(format!("{name}: {why}"));
        }
        room -= changes.rows.len();
        let count = changes.inserted + changes.updated + changes.deleted + changes.schema.len();
        if count > 0 || changes.change.is_some() {
            store.tables.push(changes);
        }
    }
}

fn made_or_dropped<T>(before: Option<T>, after: Option<T>) -> Option<Change> {
    Change::between(&before, &after).filter(|&change| change != Change::Updated)
}

fn compare_schemas((before, after): (&Table, &Table)) -> Vec<SchemaChange> {
    let Some((before, after)) = before.schema.as_ref().zip(after.schema.as_ref()) else {
        return Vec::new();
    };
    let changed = pairs(Some(before), Some(after)).filter(|(_, before, after)| before != after);
    changed
        .map(|(name, before, after)| SchemaChange {
            name: name.clone(),
            before: before.cloned(),
            after: after.cloned(),
        })
        .collect()
}

fn compare_rows(
    before: Option<&Table>,
    after: Option<&Table>,
    changes: &mut TableChanges,
    room: usize,
) -> Result<(), String> {
    let none = &Rows::default();
    let sides = [before, after].map(|side| side.map_or(none, |table| &table.rows));
    let [Rows::All(old), Rows::All(new)] = sides else { return compare_summaries(sides) };
    let other_shape = before.filter(|before| before.columns != changes.columns);
    let reshaped = other_shape.map(|before| reshape(old, &before.columns, &changes.columns));
    let (gone, come) = cancel(reshaped.as_ref().unwrap_or(old), new);

    let place = |name| changes.columns.iter().position(|column| column == name);
    let places = Vec::from_iter(changes.key.iter().filter_map(place));
    let matched = match_up(gone, come, &places);
    for (change, total) in [
        (Change::Inserted, &mut changes.inserted),
        (Change::Updated, &mut changes.updated),
        (Change::Deleted, &mut changes.deleted),
    ] {
        let rows = matched.iter().filter(|(old, new)| Change::between(old, new) == Some(change));
        *total = rows.clone().count();
        let most = SHOWN_ROWS.min(room - changes.rows.len());
        changes.rows.extend(rows.take(most).map(|&(old, new)| RowChange {
            change,
            before: show(old, new, &changes.columns),
            after: show(new, None, &changes.columns),
        }));
    }
    Ok(())
}

/// An error unless both are known to be the same.
fn compare_summaries(sides: [&Rows; 2]) -> Result<(), String> {
    let [before, after] = sides.map(|rows| match rows {
        Rows::All(rows) => Ok((rows.len(), "")),
        Rows::TooMany { count, checksum } => Ok((*count, checksum.as_str())),
        Rows::Unread(why) => Err(why.clone()),
    });
    let (after, before) = (after?, before?);
    if before == after {
        return Ok(());
    }
    Err(format!(
        "it has changed, but the rows of a table with over {TABLE_ROWS} are not compared \
         ({} before, {} after)",
        before.0, after.0
    ))
}

/// A new column was NULL before, and a dropped one is left out.
fn reshape(rows: &[String], from: &[String], to: &[String]) -> Vec<String> {
    let places = Vec::from_iter(to.iter().map(|name| from.iter().position(|it| it == name)));
    let reshape = |row: &String| {
        let cells = Vec::from_iter(row.split(','));
        let cell = |place: &Option<usize>| *place.and_then(|at| cells.get(at)).unwrap_or(&NULL);
        Vec::from_iter(places.iter().map(cell)).join(",")
    };
    rows.iter().map(reshape).collect()
}

/// What is left of each once the rows that both have are taken away.
fn cancel<'a>(old: &'a [String], new: &'a [String]) -> (Vec<&'a str>, Vec<&'a str>) {
    if old == new {
        return Default::default();
    }
    let mut balance = HashMap::<&str, isize>::new();
    old.iter().for_each(|row| *balance.entry(row).or_default() -= 1);
    new.iter().for_each(|row| *balance.entry(row).or_default() += 1);
    let (mut gone, mut come) = (Vec::new(), Vec::new());
    for (row, count) in balance {
        let side = if count < 0 { &mut gone } else { &mut come };
        side.extend(std::iter::repeat_n(row, count.unsigned_abs()));
    }
    (gone, come)
}

type Versions<'a> = (Option<&'a str>, Option<&'a str>);

/// Joins the rows that have the same cells at the `key`'s places, in the order of those.
fn match_up<'a>(gone: Vec<&'a str>, come: Vec<&'a str>, key: &[usize]) -> Vec<Versions<'a>> {
    // With its length first, a number sorts as one.
    let key_of = |row: &'a str| {
        let cells = Vec::from_iter(row.split(',').map(|cell| (cell.len(), cell)));
        if key.is_empty() {
            cells
        } else {
            key.iter().filter_map(|&at| cells.get(at).copied()).collect()
        }
    };
    let mut by_key = BTreeMap::<_, [Vec<&str>; 2]>::new();
    for (side, rows) in [gone, come].into_iter().enumerate() {
        rows.into_iter().for_each(|row| by_key.entry(key_of(row)).or_default()[side].push(row));
    }
    let versions = |[old, new]: [Vec<&'a str>; 2]| {
        (0..old.len().max(new.len())).map(move |at| (old.get(at).copied(), new.get(at).copied()))
    };
    by_key.into_values().flat_map(versions).collect()
}

/// Leaves out the cells that are the same in `other`.
fn show(row: Option<&str>, other: Option<&str>, columns: &[String]) -> Row {
    let mut others = other.into_iter().flat_map(|row| row.split(','));
    let cells = columns.iter().zip(row.into_iter().flat_map(|row| row.split(',')));
    let own = cells.filter(|(_, cell)| others.next() != Some(cell));
    own.map(|(name, cell)| (name.clone(), cell::show(cell))).collect()
}

#[cfg(test)]
mod tests {
    use forkspec_model::changes::StoreKind;
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn counts(key: &[&str], sides: [Vec<(u8, u8)>; 2]) -> (usize, usize, usize) {
        let [before, after] = sides.map(|rows| {
            let row = |(id, value)| format!("{},{}", cell::of(&[id]), cell::of(&[value]));
            let table = Table {
                columns: vec!["id".into(), "value".into()],
                key: key.iter().map(|name| name.to_string()).collect(),
                schema: None,
                rows: Rows::All(rows.into_iter().map(row).collect()),
            };
            Tables::from([("t".into(), table)])
        });
        let mut store = StoreChanges::new("db", StoreKind::Sqlite, "");
        compare(Some(&before), Some(&after), &mut store);
        store.tables.first().map_or((0, 0, 0), |it| (it.inserted, it.updated, it.deleted))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]

        #[test]
        fn rows_are_matched_by_their_key(
            old in btree_map(0..60_u8, 0..3_u8, 0..50),
            new in btree_map(0..60_u8, 0..3_u8, 0..50),
        ) {
            let kept = Vec::from_iter(old.keys().filter(|id| new.contains_key(id)));
            let updated = kept.iter().filter(|id| old[id] != new[id]).count();
            let wanted = (new.len() - kept.len(), updated, old.len() - kept.len());
            prop_assert_eq!(counts(&["id"], [old, new].map(Vec::from_iter)), wanted);
        }

        #[test]
        fn without_a_key_equal_rows_count_each(
            old in vec((0..3_u8, 0..2_u8), 0..20),
            added in vec((0..3_u8, 0..2_u8), 0..5),
        ) {
            let new = Vec::from_iter(added.iter().chain(old.iter().rev()).copied());
            prop_assert_eq!(counts(&[], [old.clone(), new.clone()]), (added.len(), 0, 0));
            prop_assert_eq!(counts(&[], [new, old]), (0, 0, added.len()));
        }
    }
}
