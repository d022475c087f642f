//! ncu's CSV pages after `sqlite3 .import` or pandas has put them in a database.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::page::{PageReader, PageRow};
use super::{ImportError, Imported};

pub fn read(database: &Connection) -> Imported {
    let mut imported = Imported::default();
    let outcome = table_names(database).and_then(|names| {
        for name in names {
            let table = read_table(database, &name)?;
            imported.profiles.extend(table.profiles);
            imported.damage = imported.damage.take().or(table.damage.filter(|error| !error.is_foreign()));
        }
        Ok(())
    });
    imported.damage = outcome.err().or(imported.damage);
    if imported.profiles.is_empty() {
        imported.damage.get_or_insert(ImportError::ForeignDatabase);
    }
    imported
}

/// Ordinary tables alone: reading a view or a virtual table would run someone else's code.
fn table_names(database: &Connection) -> Result<Vec<String>, ImportError> {
    let mut names = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
    Ok(names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn read_table(database: &Connection, name: &str) -> Result<Imported, ImportError> {
    let mut select = database.prepare(&format!("SELECT * FROM \"{}\"", name.replace('"', "\"\"")))?;
    let titles: Vec<_> = select.column_names().collect();
    let width = titles.len();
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
        let cells = (0..width).map(|column| row.get_ref(column).map(text)).collect::<Result<Vec<_>, _>>()?;
        pages.push(&PageRow { number, raw: "", cells: cells.iter().map(String::as_str).collect() })?;
    }
    Ok(pages.finish(true, None))
}

fn text(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null | ValueRef::Blob(_) => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        // Six decimals, as ncu prints them, cannot be taken for a group of thousands.
        ValueRef::Real(number) => format!("{number:.6}"),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
    }
}
