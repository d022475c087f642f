//! This folder makes the HTML page of `heatmap --output`, a single file that works offline.
//!
//! The answers are put into words here and travel inside the page as JSON (`data`). `overview` fills in the list of
//! kernels, and `answer` what opens under each. The script sets every string as text, so nothing from a report is ever
//! parsed as markup.

mod answer;
mod data;
mod overview;
mod parts;
mod patches;
mod pictures;

pub use self::patches::PagePatches;
use crate::analysis::explain::Diagnosis;

/// The page's script. Its files share one scope, and `main.js`, which starts it, comes last.
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/pictures.js"),
    include_str!("script/source.js"),
    include_str!("script/patch.js"),
    include_str!("script/answer.js"),
    include_str!("script/list.js"),
    include_str!("script/main.js"),
);

/// Makes the page. `errors` are the messages of inputs that could not be read whole.
pub fn page(diagnosis: &Diagnosis<'_>, errors: &[String], patches: &PagePatches) -> Result<String, serde_json::Error> {
    // Without a `<`, no string in the data can end its script element.
    let data = serde_json::to_string(&overview::page(diagnosis, errors, patches)?)?.replace('<', "\\u003c");
    Ok(format!(include_str!("page.html"), style = include_str!("page.css"), script = SCRIPT, data = data))
}
