//! Reads ncu's CSV pages after `sqlite3 .import` or pandas has put them in an SQLite database.
//!
//! ncu writes no SQLite itself, so the tables can have any name. Each one is turned back into rows of text, with its
//! column names as the header, and handed to the same [`PageReader`] that reads CSV. Tables that hold no page are
//! skipped.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::page::{DecimalMark, PageReader, PageRow};
use super::{ImportError, Imported};

/// Reads every table that holds a page.
pub fn read(database: &Connection) -> Imported {
    let mut imported = Imported::default();
    if let Err(error) = read_tables(database, &mut imported) {
        imported.damage = Some(error);
    }
    if imported.profiles.is_empty() {
        imported.damage.get_or_insert(ImportError::ForeignDatabase);
    }
    imported
}

/// Adds each table's profiles to `imported`, and keeps the first error. A table that holds no page is no error.
fn read_tables(database: &Connection, imported: &mut Imported) -> Result<(), ImportError> {
    for name in table_names(database)? {
        let table = read_table(database, &name)?;
        imported.profiles.extend(table.profiles);
        if imported.damage.is_none() {
            imported.damage = table.damage.filter(|error| !error.is_foreign());
        }
    }
    Ok(())
}

/// Lists only ordinary tables, because reading a view or a virtual table would run code from the file.
fn table_names(database: &Connection) -> Result<Vec<String>, ImportError> {
    let mut names = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
    Ok(names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn read_table(database: &Connection, name: &str) -> Result<Imported, ImportError> {
    let mut select = database.prepare(&format!("SELECT * FROM \"{}\"", name.replace('"', "\"\"")))?;
    let titles: Vec<_> = select.column_names().collect();
    let width = titles.len();
    // SQLite takes the width from a file's first row, which on a source page is a short heading.
    if width <= 3 && matches!(titles.first(), Some(&("Kernel Name" | "File Path"))) {
        return Ok(ImportError::NarrowTable(name.into()).into());
    }
    let mut pages = PageReader::default();
    if !pages.push(&PageRow { number: 0, raw: "", cells: titles })? {
        return Ok(ImportError::Foreign.into());
    }
    let mut rows = select.query([])?;
    let mut number = 0;
    while let Some(row) = rows.next()? {
        number += 1;
        let cells = (0..width).map(|column| row.get_ref(column).map(cell_text)).collect::<Result<Vec<_>, _>>()?;
        pages.push(&PageRow { number, raw: "", cells: cells.iter().map(String::as_str).collect() })?;
    }
    Ok(pages.finish(Some(DecimalMark::Point), None))
}

/// Prints a value as it would stand in ncu's CSV.
fn cell_text(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null | ValueRef::Blob(_) => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        // Six decimals, as ncu prints them, cannot be taken for a group of thousands.
        ValueRef::Real(number) => format!("{number:.6}"),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
    }
}
