//! One page that works offline. The answers travel as JSON, and the script sets each as text, so
//! nothing from a report is ever parsed as markup.

mod data;

use crate::diagnose::Diagnosis;

pub fn page(diagnosis: &Diagnosis<'_>) -> Result<String, serde_json::Error> {
    // Only `<` can end a script element.
    let data = serde_json::to_string(&data::Page::new(diagnosis)?)?.replace('<', "\\u003c");
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        data = data
    ))
}
