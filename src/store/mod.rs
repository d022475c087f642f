//! Runs in SQLite. A store keeps the counts, code and source that answers need, so reading one
//! gives what reading the report gave.

#[cfg(feature = "export")]
pub mod export;
pub mod query;
mod read;
mod records;
mod rows;
mod write;

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

pub use self::read::RunChoice;
pub use self::rows::{AnswerRow, InstructionRow, LineRow, WavefrontColumns};
pub use self::write::{ImportEffect, ImportedRun};
use crate::profile::Profile;

/// In the header of every store: "smem".
const APPLICATION_ID: i32 = 0x736d_656d;
const VERSION: i32 = 1;
/// How long to wait for another import to finish.
const PATIENCE: Duration = Duration::from_secs(600);
const PATIENCE_WITH_READERS: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("this is someone else's database, not a smemlens store; it was left as it is")]
    Foreign,
    #[error(
        "the store has version {0}, and this smemlens reads up to {VERSION}; it was left as it is, so upgrade smemlens"
    )]
    Newer(i32),
    #[error("the store has no run `{0}`; `smemlens query STORE runs` lists them")]
    NoSuchRun(String),
    #[error("SQLite keeps a database of this name in memory, so nothing would last; name a file")]
    NotAFile,
    #[error(
        "the runs were added, but another program is reading the store, so they are still in its -wal file; import again before you copy it"
    )]
    StillInLog,
    #[error("the store is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("only statements that read are allowed")]
    NotReadOnly,
    #[error("the result has more than {0} rows, which is the limit; add a LIMIT, or use `export`")]
    TooManyRows(usize),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

pub struct Store {
    connection: Connection,
}

/// Whether the first bytes of a database say that it is a store.
pub fn is_store(header: &[u8]) -> bool {
    header.get(68..72) == Some(&APPLICATION_ID.to_be_bytes())
}

impl Store {
    /// Opens a store to read it. That takes write access where it can, to undo an import that was killed.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let store = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        store.connection.pragma_update(None, "query_only", true)?;
        if is_blank(&store.connection)? { Err(StoreError::Foreign) } else { Ok(store) }
    }

    /// Opens a store to import into it, or names a file that the first import makes one.
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        let store = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        if store.connection.path() == Some("") { Err(StoreError::NotAFile) } else { Ok(store) }
    }

    /// A store that lasts as long as the value, for asking reports in SQL.
    pub fn temporary<'a>(
        profiles: &[Profile],
        answers: impl Iterator<Item = AnswerRow<'a>>,
    ) -> Result<Self, StoreError> {
        let mut store = Self { connection: Connection::open_in_memory()? };
        store.import(profiles, answers, None)?;
        Ok(store)
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, StoreError> {
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(PATIENCE)?;
        // Closing must not write to a database that turns out to be someone else's.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self { connection })
    }

    /// Adds each profile as a run, all or none. `answers` has one for each of their launches, in order.
    pub fn import<'a>(
        &mut self,
        profiles: &[Profile],
        answers: impl Iterator<Item = AnswerRow<'a>>,
        label: Option<&str>,
    ) -> Result<Vec<ImportedRun>, StoreError> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_blank(&transaction)? {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        let added = write::runs(&transaction, profiles, answers, label)?;
        transaction.commit()?;
        // In WAL mode, which a user may have chosen, a commit leaves the main file as it was.
        self.connection.busy_timeout(PATIENCE_WITH_READERS)?;
        let is_blocked = self.connection.query_row("PRAGMA wal_checkpoint(FULL)", [], |row| row.get(0))?;
        if is_blocked { Err(StoreError::StillInLog) } else { Ok(added) }
    }

    /// The chosen runs, or all if none is.
    pub fn runs(&self, choices: &[RunChoice]) -> Result<Vec<Profile>, StoreError> {
        // One transaction sees one state, whatever is imported meanwhile.
        read::runs(&*self.connection.unchecked_transaction()?, choices)
    }
}

/// Whether a database is empty; if not, it must be a store that this version reads.
fn is_blank(connection: &Connection) -> Result<bool, StoreError> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let objects: i64 = connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    match (pragma("application_id")?, pragma("user_version")?) {
        (0, 0) if objects == 0 => Ok(true),
        (APPLICATION_ID, VERSION) => Ok(false),
        (APPLICATION_ID, version) if version > VERSION => Err(StoreError::Newer(version)),
        _ => Err(StoreError::Foreign),
    }
}
