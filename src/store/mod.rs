//! Keeps profiles in a SQLite file, called a store, so that they can be compared and queried later.
//!
//! Each imported profile is a run, and the runs of one import form a batch. A store keeps the counts, code and source
//! that the analysis needs, so reading a run gives what reading its report gave. It also keeps the answers from the
//! time of the import, in columns for SQL. `schema.sql` defines the tables.
//!
//! `write` turns profiles into rows, and `read` turns them back for `input`. `records` is the JSON inside those rows,
//! and `rows` is the form in which `render` hands over the answers. `query` and `export` serve the commands of those
//! names.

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

/// The number in SQLite's file header that marks a database as a store. It spells "smem" in ASCII.
const APPLICATION_ID: i32 = 0x736d_656d;
/// The version of the file format, which a store keeps as its `user_version`.
const VERSION: i32 = 1;
/// How long a connection waits for another process's import to finish.
const IMPORT_TIMEOUT: Duration = Duration::from_secs(600);
/// How long an import waits for readers before it gives up moving its rows from the WAL file to the main file.
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(30);

/// Why a store could not be opened, written or queried.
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

/// An open store, in a file or in memory.
pub struct Store {
    connection: Connection,
}

/// Whether the first bytes of a SQLite file mark it as a store. SQLite keeps the application id at byte 68.
pub fn is_store(header: &[u8]) -> bool {
    header.get(68..72) == Some(&APPLICATION_ID.to_be_bytes())
}

impl Store {
    /// Opens an existing store for reading. The file is opened for writing too where that is allowed, so that SQLite
    /// can roll back an import that was killed.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let store = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        store.connection.pragma_update(None, "query_only", true)?;
        if is_blank(&store.connection)? { Err(StoreError::Foreign) } else { Ok(store) }
    }

    /// Opens a store to import into, and creates the file if need be. The first import creates the tables.
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        let store = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        if store.connection.path() == Some("") { Err(StoreError::NotAFile) } else { Ok(store) }
    }

    /// Imports profiles into a store in memory, so that reports can be queried and exported without a store file.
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
        connection.busy_timeout(IMPORT_TIMEOUT)?;
        // Closing must not write to a database that turns out to be someone else's.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self { connection })
    }

    /// Adds each profile as a run, in one transaction. `answers` has one row for each launch of the profiles, in order.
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
        // In WAL mode, which a user may have chosen, a commit leaves the main file as it was. A checkpoint brings
        // it up to date, so that the user can copy that file alone.
        self.connection.busy_timeout(CHECKPOINT_TIMEOUT)?;
        let is_blocked = self.connection.query_row("PRAGMA wal_checkpoint(FULL)", [], |row| row.get(0))?;
        if is_blocked { Err(StoreError::StillInLog) } else { Ok(added) }
    }

    /// Reads the chosen runs as profiles, or all runs if `choices` is empty.
    pub fn runs(&self, choices: &[RunChoice]) -> Result<Vec<Profile>, StoreError> {
        // The transaction keeps the reads consistent if another process imports meanwhile.
        read::runs(&*self.connection.unchecked_transaction()?, choices)
    }
}

/// Returns true for an empty database and false for a store that this version reads. Anything else is an error.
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
