//! What a text shows of itself beside its pages: ncu's own messages, and signs of a page that we cannot read.

use crate::input::formats::ImportError;

/// After each of these, a kernel is missing from the page.
const OMISSIONS: [&str; 2] = ["==WARNING== No lineinfo", "==WARNING== Sass source is not available"];
/// Each of these says why a page is empty.
const LACKS: [&str; 3] = ["==WARNING== No ", "==WARNING== Unable to ", "==WARNING== PTX source is not available"];
/// A line with all words of one of these heads one of ncu's tables.
const HEADERS: [&[&str]; 3] =
    [&["Metric Name", "Metric Value"], &["Kernel Name", "Process ID"], &["Wavefronts Shared"]];
/// The rest would repeat them.
const MAX_FAULTS: usize = 3;

#[derive(Default)]
pub struct Remarks {
    /// ncu's errors, and its warnings of a kernel that it left out.
    faults: Vec<String>,
    /// Its first warning that something is missing.
    lack: Option<String>,
    has_progress: bool,
    names_report: bool,
    /// What the first line that gave a page away says of it.
    sign: Option<ImportError>,
}

impl Remarks {
    /// Says whether the line is one of ncu's messages.
    pub fn take_message(&mut self, line: &str) -> bool {
        // A program's last line may lack its line break.
        let error = line.find("==ERROR== ").filter(|_| !line.starts_with('"')).map(|at| &line[at..]);
        let fault = error.or(OMISSIONS.iter().any(|start| line.starts_with(start)).then_some(line));
        if let Some(fault) = fault.filter(|_| self.faults.len() < MAX_FAULTS) {
            self.faults.push(fault.trim().to_owned());
        } else if LACKS.iter().any(|start| line.starts_with(start)) {
            self.lack.get_or_insert_with(|| line.to_owned());
        }
        self.has_progress |= line.starts_with("==PROF== ");
        self.names_report |= line.starts_with("==PROF== Report: ");
        line.starts_with("==")
    }

    /// For a line that no table has taken.
    pub fn note(&mut self, line: &str) {
        self.sign = self.sign.take().or_else(|| sign(line));
    }

    /// Why launches may be missing.
    pub fn fault(&self) -> Option<String> {
        (!self.faults.is_empty()).then(|| format!("ncu said: {}", self.faults.join(" ")))
    }

    /// Why a text holds no page.
    pub fn into_error(self) -> ImportError {
        match self.faults.into_iter().next().or(self.lack).map(ImportError::ProfilerSaid).or(self.sign) {
            Some(error) => error,
            None if self.names_report => ImportError::OnlyProgress,
            None if self.has_progress => ImportError::NoResults,
            None => ImportError::Foreign,
        }
    }
}

fn sign(line: &str) -> Option<ImportError> {
    if line.contains("Launch Attribute") {
        Some(ImportError::SessionPage)
    } else if line.starts_with("Line No ") && line.contains(" Source") {
        Some(ImportError::SourceTextOnly)
    } else if line.contains("Note: The shown averages") {
        Some(ImportError::NoLaunches)
    } else {
        HEADERS.iter().any(|words| words.iter().all(|word| line.contains(word))).then_some(ImportError::UnknownLayout)
    }
}
