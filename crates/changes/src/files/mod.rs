//! Compares two copies of the services' files, and the SQLite databases among them.

mod describe;
mod walk;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use forkspec_model::changes::{StoreChanges, StoreKind};
use forkspec_sandbox::{CopiedMount, FileCopy};

use self::walk::{Entry, Found, walk};
use crate::limits::SHOWN_FILES;
use crate::sql::sqlite;
use crate::table;

/// `running` has the servers that were found, each with its service. Their own files are left out.
pub fn compare(
    [before, after]: [&FileCopy; 2],
    running: &[(&str, StoreKind)],
    deadline: Instant,
) -> Vec<StoreChanges> {
    let (mut databases, mut services) = (Vec::new(), BTreeMap::new());
    for new in &after.mounts {
        let service = &*new.service;
        let fresh = || StoreChanges::new(service, StoreKind::Files, "");
        let files = services.entry(service).or_insert_with(fresh);
        let is_same = |old: &&CopiedMount| old.service == service && old.target == new.target;
        let Some(old) = before.mounts.iter().find(is_same) else {
            *files = fresh().unread("the test added this service");
            continue;
        };
        let has_redis = running.contains(&(service, StoreKind::Redis));
        let walked = walk([old, new], deadline, &mut |found| match found {
            Found::File(entry) if has_redis && is_of_redis(&entry.path) => {}
            Found::File(_) if files.files.len() == SHOWN_FILES => files.omitted += 1,
            Found::File(entry) => files.files.extend(describe::change(entry, deadline)),
            Found::Sqlite(entry) => databases.push(compare_sqlite(service, entry, after, deadline)),
            Found::DataFolder(_, kind) if running.iter().any(|it| it.1 == kind) => {}
            Found::DataFolder(entry, kind) => {
                let store = StoreChanges::new(service, kind, &entry.path.to_string_lossy());
                databases.push(store.unread("no server is running on these files"));
            }
        });
        files.unread.extend(walked.err().map(|why| format!("{}: {why}", new.target.display())));
    }
    services.values_mut().for_each(|store| store.files.sort_by(|a, b| a.path.cmp(&b.path)));
    databases.into_iter().chain(services.into_values()).collect()
}

fn is_of_redis(path: &Path) -> bool {
    [".rdb", ".aof", ".aof.manifest"].iter().any(|end| path.to_string_lossy().ends_with(end))
}

fn compare_sqlite(
    service: &str,
    entry: &Entry,
    copy: &FileCopy,
    deadline: Instant,
) -> StoreChanges {
    let mut store = StoreChanges::new(service, StoreKind::Sqlite, &entry.path.to_string_lossy());
    let [before, after] = entry.sides.each_ref().map(|side| {
        // An empty file is an empty database.
        let file = side.as_ref().filter(|(_, metadata)| metadata.len() > 0);
        file.map(|(path, _)| sqlite::read(path, copy.folder(), deadline)).transpose()
    });
    match (before, after) {
        (Ok(before), Ok(after)) => table::compare(before.as_ref(), after.as_ref(), &mut store),
        (Err(why), _) | (_, Err(why)) => store.unread.push(why),
    }
    store
}
