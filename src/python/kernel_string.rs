//! Ties a launch whose lines lie in a script to the string that it was compiled from.

use std::sync::Arc;

use super::is_script;
use super::strings::{CudaString, macro_options};
use crate::profile::{Location, SourceText, Sources, file_name};

/// Whether a compiled file has a name that CuPy or PyTorch gives to the text of a string.
pub fn is_generated(path: &str) -> bool {
    path.ends_with(".cubin.cu") || path.ends_with(".ptx.cu") || file_name(path) == "cuda.cu"
}

/// The string that holds a launch's kernel.
#[derive(Clone, Debug)]
pub struct KernelString {
    pub script: Arc<str>,
    pub string: CudaString,
    /// Whether the compiler got the string as it stands, with at most some `#include` lines before it. Only then is it read as
    /// C++, and only then can it be patched.
    pub is_whole_code: bool,
    /// The options of the script that define a macro, such as `-DTILE=32`.
    pub macro_options: Vec<String>,
    /// The path and the text of the file that was made of the string, if the launch has it.
    pub generated: Option<(Arc<str>, Arc<SourceText>)>,
}

impl KernelString {
    /// The string that has a line of a kernel, if that is a line of a script.
    pub fn around(sources: &Sources, line: &Location) -> Option<Self> {
        let text = sources.whole_text(&line.file).filter(|_| is_script(&line.file))?;
        let string = CudaString::all_in(&text).into_iter().find(|string| string.line_numbers().contains(&line.line))?;
        let generated = sources.0.iter().find(|(path, _)| is_generated(path));
        let is_whole_code = string.is_all_of(generated.map(|(_, text)| &**text));
        let generated = generated.map(|(path, text)| (path.clone(), text.clone()));
        Some(Self { script: line.file.clone(), string, is_whole_code, macro_options: macro_options(&text), generated })
    }

    /// The line on which the string starts.
    pub fn location(&self) -> Location {
        Location { file: self.script.clone(), line: *self.string.line_numbers().start() }
    }

    /// A launch's sources as the C++ front end should see them, with the string's view in place of the script. There are none
    /// unless the string is the whole code.
    pub fn sources(&self, of_launch: &Sources) -> Option<Sources> {
        let provenance = of_launch.0.get(&self.script)?.provenance.clone();
        let mut sources = of_launch.clone();
        sources.0.retain(|path, _| !is_script(path) && !is_generated(path));
        sources.0.insert(self.script.clone(), Arc::new(SourceText { lines: self.string.view(), provenance }));
        self.is_whole_code.then_some(sources)
    }
}
