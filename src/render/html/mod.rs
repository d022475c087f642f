//! One page that works offline. The answers travel as JSON, and the script sets each as text, so
//! nothing from a report is ever parsed as markup.

mod answer;
mod data;
mod overview;
mod parts;
mod pictures;

use self::answer::WhyNotInProjectLookup;
use crate::analysis::explain::Diagnosis;

const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/pictures.js"),
    include_str!("script/source.js"),
    include_str!("script/answer.js"),
    include_str!("script/list.js"),
    include_str!("script/main.js"),
);

/// `errors` are those of inputs that could not be read whole. `project` is there if the user's files were read.
pub fn page(
    diagnosis: &Diagnosis<'_>,
    errors: &[String],
    project: Option<WhyNotInProjectLookup<'_>>,
) -> Result<String, serde_json::Error> {
    // Only `<` can end a script element.
    let data = serde_json::to_string(&overview::page(diagnosis, errors, project)?)?.replace('<', "\\u003c");
    Ok(format!(include_str!("page.html"), style = include_str!("page.css"), script = SCRIPT, data = data))
}
