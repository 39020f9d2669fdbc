//! The file that keeps the baselines. Each change to it is one transaction, so runs can share it
//! and may be killed.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, TransactionBehavior, params,
};

use crate::baseline::{Known, LastResult};
use crate::blobs::{Blobs, Damaged, split};
use crate::digest::Digest;

/// The id under which the last good boot is kept.
pub const BOOT: &str = "";

/// Raise it with any change to the tables, to a stored type, or to how an outline is made.
const VERSION: u32 = 9;
/// For how long a failure moves a test forward, back from the index's last write. In microseconds.
const LATELY: i64 = 7 * 24 * 3600 * 1_000_000;
const APPLICATION: [u8; 4] = *b"fspc";
const SCHEMA: &str = "
    CREATE TABLE blobs (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE tests (
        id TEXT PRIMARY KEY, verdict INTEGER NOT NULL, baseline BLOB,
        stamp INTEGER NOT NULL, cleared INTEGER NOT NULL, failed INTEGER NOT NULL
    ) WITHOUT ROWID;";
const VERDICTS: [LastResult; 4] =
    [LastResult::Passed, LastResult::Failed, LastResult::Flaky, LastResult::Blocked];

pub struct Index(Connection);

#[derive(Debug, PartialEq)]
pub enum Unusable {
    Damaged,
    /// It has an older format.
    Older,
    Newer,
    /// It is some other kind of file.
    Foreign,
    /// The system's own words.
    Failed(String),
}

struct Row {
    id: String,
    verdict: LastResult,
    baseline: Option<Digest>,
    /// When it was written. It grows with each write, whatever the clock does.
    stamp: i64,
    /// The stamp of the last failure that a pass is known to come after.
    cleared: i64,
    /// The stamp of its last failure of its own.
    failed: i64,
}

impl From<Damaged> for Unusable {
    fn from(_: Damaged) -> Self {
        Self::Damaged
    }
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                Self::Damaged
            }
            Some(_) => Self::Failed(error.to_string()),
        }
    }
}

impl Index {
    /// Whether a file begins as an index does.
    pub fn is_at(path: &Path) -> bool {
        let mut header = [0; 72];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header.starts_with(b"SQLite format 3\0")
            && header.ends_with(&APPLICATION)
    }

    /// The file must exist. An empty one is an index with no baselines.
    pub fn open(path: &Path) -> Result<Self, Unusable> {
        // SQLite would take a file of one byte for an empty one, and write over it.
        if path.metadata().is_ok_and(|file| !file.is_file() || file.len() == 1) {
            return Err(Unusable::Foreign);
        }
        // Without SQLITE_OPEN_URI, and with a name that SQLite gives no meaning of its own.
        let path = Path::new(".").join(path);
        let mut connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        match prepare(&mut connection) {
            Err(Unusable::Damaged) if !Self::is_at(&path) => Err(Unusable::Foreign),
            prepared => prepared.map(|()| Self(connection)),
        }
    }

    /// Reads all of it, and checks each part against its hash.
    pub fn load(&mut self) -> Result<Known, Unusable> {
        let transaction = self.0.transaction()?;
        let (rows, blobs) = (rows(&transaction)?, blobs(&transaction)?);
        in_use(&rows, &blobs)?;
        let since = rows.iter().map(|row| row.stamp).max().unwrap_or(0).saturating_sub(LATELY);
        let lately = rows.iter().filter(|row| row.failed > since.max(0));
        let failed_lately = lately.map(|row| row.id.clone()).collect();
        let tests = rows.into_iter().map(|row| (row.id, (row.verdict, row.baseline)));
        Ok(Known { tests: tests.collect(), failed_lately, blobs })
    }

    /// A verdict with no baseline keeps the old one, which still tells what was seen loaded.
    pub fn record(
        &mut self,
        verdicts: &[(&str, LastResult, Option<Digest>)],
        blobs: &Blobs,
    ) -> Result<(), Unusable> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_micros() as i64);
        let transaction = self.writing()?;
        for &(id, verdict, baseline) in verdicts {
            let mut row =
                Row { id: id.into(), verdict, baseline, stamp: now, cleared: 0, failed: 0 };
            if let Some(old) = Row::find(&transaction, id)? {
                row.baseline = baseline.or(old.baseline);
                row.stamp = now.max(old.stamp.saturating_add(1));
                row.cleared =
                    if old.verdict == LastResult::Passed { old.cleared } else { old.stamp };
                row.failed = old.failed;
            }
            if matches!(verdict, LastResult::Failed | LastResult::Flaky) {
                row.failed = row.stamp;
            }
            row.write(&transaction, blobs)?;
        }
        Ok(transaction.commit()?)
    }

    /// Takes over from each of `others` what it knows better. Gives how many tests have passed.
    pub fn merge(&mut self, others: &mut [Index]) -> Result<usize, Unusable> {
        let mut contents = Vec::new();
        for other in others {
            let source = other.0.transaction()?;
            contents.push((rows(&source)?, blobs(&source)?));
        }
        let transaction = self.writing()?;
        for (rows, blobs) in contents {
            for row in rows {
                if Row::find(&transaction, &row.id)?.is_none_or(|own| row.supersedes(&own)) {
                    row.write(&transaction, &blobs)?;
                }
            }
        }
        let has_passed = |row: &Row| row.id != BOOT && row.verdict == LastResult::Passed;
        let passed = rows(&transaction)?.into_iter().filter(has_passed).count();
        transaction.commit()?;
        Ok(passed)
    }

    /// Forgets the tests that no longer exist, and what no baseline needs.
    pub fn tidy(&mut self, exists: &dyn Fn(&str) -> bool) -> Result<(), Unusable> {
        let transaction = self.writing()?;
        let (kept, gone): (Vec<_>, _) =
            rows(&transaction)?.into_iter().partition(|row| row.id == BOOT || exists(&row.id));
        for row in gone {
            transaction.execute("DELETE FROM tests WHERE id = ?", [row.id])?;
        }
        let blobs = blobs(&transaction)?;
        let in_use = in_use(&kept, &blobs)?;
        for digest in blobs.0.keys().filter(|digest| !in_use.contains(digest)) {
            transaction
                .prepare_cached("DELETE FROM blobs WHERE digest = ?")?
                .execute([digest.bytes()])?;
        }
        Ok(transaction.commit()?)
    }

    fn writing(&mut self) -> rusqlite::Result<Transaction<'_>> {
        self.0.transaction_with_behavior(TransactionBehavior::Immediate)
    }
}

fn prepare(connection: &mut Connection) -> Result<(), Unusable> {
    // A crash of the machine may then damage it, which the hashes show.
    connection.execute_batch("PRAGMA synchronous = OFF")?;
    let number = |connection: &Connection, query: &str| {
        connection.query_row(query, [], |row| row.get::<_, u32>(0))
    };
    let (application, tables) =
        (u32::from_be_bytes(APPLICATION), "SELECT count(*) FROM sqlite_schema");
    if number(connection, "PRAGMA page_count")? == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = FULL")?;
    }
    if number(connection, tables)? == 0 {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if number(&transaction, tables)? == 0 && number(&transaction, "PRAGMA user_version")? == 0 {
            transaction.execute_batch(&format!(
                "{SCHEMA} PRAGMA application_id = {application}; PRAGMA user_version = {VERSION};"
            ))?;
        }
        transaction.commit()?;
    }
    match (number(connection, "PRAGMA application_id")?, number(connection, "PRAGMA user_version")?)
    {
        (other, _) if other != application => Err(Unusable::Foreign),
        (_, VERSION) => Ok(()),
        (_, ..VERSION) => Err(Unusable::Older),
        _ => Err(Unusable::Newer),
    }
}

impl Row {
    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let verdict = VERDICTS.get(row.get::<_, u8>(1)? as usize).copied();
        Ok(Self {
            id: row.get(0)?,
            verdict: verdict.ok_or(rusqlite::Error::InvalidQuery)?,
            baseline: row.get::<_, Option<_>>(2)?.map(Digest::from_bytes),
            stamp: row.get(3)?,
            cleared: row.get(4)?,
            failed: row.get(5)?,
        })
    }

    fn find(connection: &Connection, id: &str) -> rusqlite::Result<Option<Self>> {
        connection
            .prepare_cached("SELECT * FROM tests WHERE id = ?")?
            .query_row([id], Self::read)
            .optional()
    }

    /// A stored blob's links are always stored too, so only what is new is visited.
    fn write(&self, connection: &Connection, blobs: &Blobs) -> Result<(), Unusable> {
        let mut rest = Vec::from_iter(self.baseline);
        while let Some(digest) = rest.pop() {
            let key = digest.bytes();
            if !connection.prepare_cached("SELECT 1 FROM blobs WHERE digest = ?")?.exists([key])? {
                let bytes = blobs.0.get(&digest).ok_or(Damaged)?;
                connection
                    .prepare_cached("INSERT INTO blobs VALUES (?, ?)")?
                    .execute(params![key, bytes])?;
                rest.extend(split(bytes)?.0);
            }
        }
        let Self { id, verdict, baseline, stamp, cleared, failed } = self;
        let values =
            params![id, *verdict as u8, baseline.map(Digest::bytes), stamp, cleared, failed];
        connection
            .prepare_cached("REPLACE INTO tests VALUES (?, ?, ?, ?, ?, ?)")?
            .execute(values)?;
        Ok(())
    }

    /// Shards run side by side, so a later pass in one says nothing of a failure in another.
    fn supersedes(&self, other: &Row) -> bool {
        match (self.verdict == LastResult::Passed, other.verdict == LastResult::Passed) {
            (true, false) => self.cleared >= other.stamp,
            (false, true) => other.cleared < self.stamp,
            _ => self.stamp > other.stamp,
        }
    }
}

fn rows(connection: &Connection) -> rusqlite::Result<Vec<Row>> {
    connection.prepare("SELECT * FROM tests")?.query_map([], Row::read)?.collect()
}

fn blobs(connection: &Connection) -> Result<Blobs, Unusable> {
    let mut blobs = Blobs::default();
    let mut statement = connection.prepare("SELECT digest, bytes FROM blobs")?;
    for blob in statement.query_map([], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?)))? {
        let (digest, bytes) = blob?;
        if Digest::of(&bytes).bytes() != digest {
            return Err(Unusable::Damaged);
        }
        blobs.0.insert(Digest::from_bytes(digest), bytes);
    }
    Ok(blobs)
}

fn in_use(rows: &[Row], blobs: &Blobs) -> Result<HashSet<Digest>, Damaged> {
    let (mut found, mut rest) =
        (HashSet::new(), Vec::from_iter(rows.iter().filter_map(|row| row.baseline)));
    while let Some(digest) = rest.pop() {
        if found.insert(digest) {
            rest.extend(split(blobs.0.get(&digest).ok_or(Damaged)?)?.0);
        }
    }
    Ok(found)
}
