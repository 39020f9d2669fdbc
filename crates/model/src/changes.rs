//! What a test changed in the services' databases and files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// Null if nothing was compared.
    pub basis: Option<ChangesBasis>,
    /// What a reader must know of the basis, or why there is none.
    pub caveat: Option<String>,
    /// Whether every store was read and compared in full.
    pub complete: bool,
    /// Whether more time would have given more.
    pub out_of_time: bool,
    /// All that were found, changed or not.
    pub stores: Vec<StoreChanges>,
}

/// Which two states were compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum ChangesBasis {
    /// The test's end, and the very state that it started from.
    Exact,
    /// The start and the end of a second run of the test, which failed as the first did.
    SecondRun,
    /// The test's end, and its parent's state made anew, which has other random ids and times.
    RemadeParent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Inserted,
    Updated,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum StoreKind {
    Postgres,
    Mysql,
    Sqlite,
    Redis,
    /// A database that forkspec can't read.
    Other,
    Files,
}

/// One database, or one service's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StoreChanges {
    pub service: String,
    pub kind: StoreKind,
    /// A database's name, number or path. Empty for files, and for a server as a whole.
    pub name: String,
    /// Set if the database itself was made or dropped.
    pub change: Option<Change>,
    pub tables: Vec<TableChanges>,
    pub keys: Vec<KeyChange>,
    pub files: Vec<FileChange>,
    /// How many more keys or files have changed.
    pub omitted: usize,
    /// What was not compared, and why.
    pub unread: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TableChanges {
    pub name: String,
    /// Set if the table itself was made or dropped.
    pub change: Option<Change>,
    pub schema: Vec<SchemaChange>,
    pub columns: Vec<String>,
    /// The primary key. Without one, an update is a deletion and an insertion.
    pub key: Vec<String>,
    pub inserted: usize,
    pub updated: usize,
    pub deleted: usize,
    /// The first of each of the three.
    pub rows: Vec<RowChange>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SchemaChange {
    /// Such as `column email` or `index users_email`.
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// By column, each value as text, or null for NULL.
pub type Row = BTreeMap<String, Option<String>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RowChange {
    pub change: Change,
    /// Of an updated row, only the columns that changed.
    pub before: Row,
    pub after: Row,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KeyChange {
    pub change: Change,
    pub key: String,
    pub before: Option<KeyState>,
    pub after: Option<KeyState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct KeyState {
    /// As Redis's `TYPE` gives it.
    pub kind: String,
    /// Of an updated collection, only the members that changed.
    pub value: Value,
    /// How many more members there are to show.
    pub omitted: usize,
    pub expires_in_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FileChange {
    pub change: Change,
    pub path: String,
    /// Such as `12 bytes, mode 644` or `link to /tmp`.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Those that differ, if it is text.
    pub lines: Vec<LineChange>,
    /// Why lines are missing.
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LineChange {
    pub change: Change,
    /// From 1, in the file that has the line.
    pub number: usize,
    pub text: String,
}

impl Changes {
    pub fn new(stores: Vec<StoreChanges>, out_of_time: bool) -> Self {
        let complete = stores.iter().all(|store| store.unread.is_empty());
        Self { basis: Some(ChangesBasis::Exact), caveat: None, complete, out_of_time, stores }
    }

    pub fn not_compared(why: String) -> Self {
        Self { basis: None, caveat: Some(why), complete: false, ..Self::new(Vec::new(), false) }
    }

    /// Whether all that the first state had is still there as it was, as far as both were read.
    pub fn only_inserts(&self) -> bool {
        let is_new = |change: Change| change == Change::Inserted;
        let table_grew = |table: &TableChanges| {
            table.change.is_none_or(is_new)
                && table.updated + table.deleted == 0
                && table.schema.iter().all(|part| part.before.is_none())
        };
        self.stores.iter().all(|store| {
            store.change.is_none_or(is_new)
                && store.omitted == 0
                && store.tables.iter().all(table_grew)
                && store.keys.iter().all(|key| is_new(key.change))
                && store.files.iter().all(|file| is_new(file.change))
        })
    }
}

impl Change {
    /// None if there is nothing on either side.
    pub fn between<T>(before: &Option<T>, after: &Option<T>) -> Option<Self> {
        match (before, after) {
            (None, None) => None,
            (None, Some(_)) => Some(Self::Inserted),
            (Some(_), Some(_)) => Some(Self::Updated),
            (Some(_), None) => Some(Self::Deleted),
        }
    }
}

impl StoreChanges {
    pub fn new(service: &str, kind: StoreKind, name: &str) -> Self {
        let (service, name) = (service.into(), name.into());
        let (change, tables, keys, files, omitted, unread) = Default::default();
        Self { service, kind, name, change, tables, keys, files, omitted, unread }
    }

    pub fn unread(mut self, why: impl Into<String>) -> Self {
        self.unread.push(why.into());
        self
    }

    pub fn has_changes(&self) -> bool {
        self.change.is_some() || self.tables.len() + self.keys.len() + self.files.len() > 0
    }
}
