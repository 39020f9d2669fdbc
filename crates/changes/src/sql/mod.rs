//! Reads SQL databases: a server through the client in its own image, and SQLite from its files.

pub mod mysql;
pub mod postgres;
mod script;
pub mod sqlite;

use std::collections::BTreeMap;

use crate::table::Tables;

#[derive(Default)]
pub struct Databases {
    pub by_name: BTreeMap<String, Result<Tables, String>>,
    /// Says so if there may be more.
    pub hidden: Option<String>,
}
