//! Reads an SQLite database from a copy of its file, with what its log or journal adds.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;

use crate::cell;
use crate::limits::{TABLE_ROWS, time_left};
use crate::table::{Rows, Table, Tables};

/// What is added to a database's path to name the files that belong to it.
pub const ENDINGS: [&str; 4] = ["", "-wal", "-journal", "-shm"];
const HEADER: &[u8; 16] = b"SQLite format 3\0";
/// A journal that ends in this names another file, which a rollback would delete on the host.
const JOURNAL_TRAILER: &[u8; 8] = b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
/// A virtual table keeps its rows in tables of its own. These hold only an index of them.
const INDEXES: [&str; 6] = ["_data", "_idx", "_docsize", "_segments", "_segdir", "_stat"];

type Failure = Box<dyn Error>;

pub fn is_database(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    is_file(path)
        && File::open(path).and_then(|file| file.read_exact_at(&mut start, 0)).is_ok()
        && start == *HEADER
}

pub fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
}

/// The copy is made in `scratch`, since opening a database may write to it.
pub fn read(path: &Path, scratch: &Path, deadline: Instant) -> Result<Tables, String> {
    let read = || -> Result<Tables, Failure> {
        let folder = tempfile::tempdir_in(scratch)?;
        let copy = folder.path().join("copy");
        for ending in ENDINGS[..3].iter().filter(|it| is_file(&with_ending(path, it))) {
            fs::copy(with_ending(path, ending), with_ending(&copy, ending))?;
        }
        if names_another_file(&with_ending(&copy, "-journal")) {
            return Err("a transaction over several databases is under way".into());
        }
        let connection = Connection::open(copy)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        tables(&connection, deadline)
    };
    read().map_err(|error| error.to_string())
}

fn names_another_file(journal: &Path) -> bool {
    let mut end = [0; JOURNAL_TRAILER.len()];
    let read = File::open(journal).and_then(|file| {
        let start = file.metadata()?.len().saturating_sub(end.len() as u64);
        file.read_exact_at(&mut end, start)
    });
    read.is_ok() && end == *JOURNAL_TRAILER
}

fn tables(connection: &Connection, deadline: Instant) -> Result<Tables, Failure> {
    let list = "select name, type from pragma_table_list
        where schema = 'main' and name not glob 'sqlite_*'";
    let mut tables = Tables::new();
    for (name, kind) in pairs(connection, list, [])? {
        if kind == "shadow" && INDEXES.iter().any(|ending| name.ends_with(ending)) {
            continue;
        }
        let parts = "select iif(type = 'table', 'virtual table', type) || ' ' || name, sql
            from sqlite_schema
            where tbl_name = ?1 and sql is not null and (type <> 'table' or rootpage = 0)";
        let mut schema = BTreeMap::from_iter(pairs(connection, parts, [&name])?);
        let mut table = Table::default();
        if kind == "table" || kind == "shadow" {
            let columns =
                "select name, concat_ws(' ', lower(type), iif(\"notnull\", 'not null', null),
                'default ' || dflt_value) from pragma_table_info(?1)";
            for (column, definition) in pairs(connection, columns, [&name])? {
                schema.insert(format!("column {column}"), definition);
                table.columns.push(column);
            }
            let key = "select name, '' from pragma_table_info(?1) where pk order by pk";
            table.key = pairs(connection, key, [&name])?.into_iter().map(|it| it.0).collect();
            table.rows = rows(connection, &name, &table.columns, deadline)
                .unwrap_or_else(|error| Rows::Unread(error.to_string()));
        }
        tables.insert(name, Table { schema: Some(schema), ..table });
    }
    Ok(tables)
}

fn pairs(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<Vec<(String, String)>> {
    connection.prepare(query)?.query_map(parameters, |row| row.try_into())?.collect()
}

fn rows(
    connection: &Connection,
    table: &str,
    columns: &[String],
    deadline: Instant,
) -> Result<Rows, Failure> {
    let quote = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let list = Vec::from_iter(columns.iter().map(|column| quote(column))).join(", ");
    // An index may need a collation that only the application has.
    let mut query =
        connection.prepare(&format!("select {list} from {} not indexed", quote(table)))?;
    let (mut found, mut kept, mut count, mut checksum) = (query.query([])?, Vec::new(), 0, 0_u64);
    while let Some(row) = found.next()? {
        time_left(deadline)?;
        let cells = (0..columns.len()).map(|at| match row.get_ref_unwrap(at) {
            ValueRef::Null => cell::NULL.into(),
            ValueRef::Integer(number) => cell::of(number.to_string().as_bytes()),
            ValueRef::Real(number) => cell::of(format!("{number:?}").as_bytes()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => cell::of(bytes),
        });
        let (row, mut hasher) = (Vec::from_iter(cells).join(","), DefaultHasher::new());
        row.hash(&mut hasher);
        (count, checksum) = (count + 1, checksum.wrapping_add(hasher.finish()));
        kept.extend((count <= TABLE_ROWS).then_some(row));
    }
    let checksum = checksum.to_string();
    Ok(if count <= TABLE_ROWS { Rows::All(kept) } else { Rows::TooMany { count, checksum } })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_open_transaction_is_rolled_back_and_a_damaged_file_is_an_error() {
        let (folder, later) =
            (tempfile::tempdir().unwrap(), Instant::now() + Duration::from_secs(60));
        let path = folder.path().join("app.db");
        let read = || read(&path, folder.path(), later);
        // With so small a cache, the transaction spills into the file.
        let script = "create table t (v); insert into t values ('a'); pragma cache_size = 1; begin;
            update t set v = 'b'; insert into t values (zeroblob(1000000));";
        let writer = Connection::open(&path).unwrap();
        writer.execute_batch(script).unwrap();
        assert!(matches!(&read().unwrap()["t"].rows, Rows::All(rows) if *rows == ["61"]));

        let journal = with_ending(&path, "-journal");
        fs::write(&journal, JOURNAL_TRAILER).unwrap();
        assert_eq!(read().err().unwrap(), "a transaction over several databases is under way");
        fs::remove_file(journal).unwrap();
        fs::write(&path, [&HEADER[..], &[7; 999]].concat()).unwrap();
        assert!(is_database(&path) && read().is_err());
    }
}
