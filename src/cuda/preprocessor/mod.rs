//! The C preprocessor, extended so that its output can be edited and so that other builds are not forgotten.
//!
//! It turns a unit's files into one list of tokens, which `syntax` parses. An ordinary preprocessor throws away two
//! things that a patch needs: where each token is written, and the code that other flags would compile. This one keeps
//! both.
//!
//! # Invariants
//!
//! - A *written text* is a stretch of a source file, before expansion. Each token carries a mark for every written text
//!   that begins or ends with it: the token itself, a macro's parameter, a macro's use. So any range of tokens leads
//!   back to all texts that expand to just that range (`spans`).
//! - No branch of an `#if` is thrown away. A branch that is not taken becomes the body of `if (__not_compiled)` if it
//!   is whole statements in a function. Otherwise its lines are kept beside the tokens (`skipped`).
//! - Each token knows the `#if` branches around it that another build may decide differently, and whether it comes from
//!   a macro that another build may define differently (`builds`).
//! - Each file is read once. The main file and its includes come first, then the other files, which may launch its
//!   kernels.
//! - If a limit on size or depth is reached in the text or in a macro's expansion, there is no result at all.
//!
//! # Example
//!
//! ```text
//! #ifndef TILE
//! #define TILE 32
//! #endif
//! #define AT(row) t[(row) * TILE]
//! void f() {
//! #ifdef CHECK
//!     t[0] = 0;
//! #endif
//!     AT(y) = 1;
//! }
//! ```
//!
//! This gives the tokens
//!
//! ```text
//! void f() { if ( __not_compiled ) { t[0] = 0; } t[( y) * 32 ] = 1; }
//! ```
//!
//! The token `32` leads back to two texts: `TILE` in the body of `AT`, and `32` in the definition of `TILE`. It is
//! marked as overridable, since `-DTILE=64` would replace it. The tokens `t[( y) * 32 ]` lead back to `AT(y)` and to
//! the body of `AT`.

mod builds;
mod conditions;
mod directives;
mod includes;
mod macros;
mod skipped;
mod spans;
#[cfg(test)]
mod tests;
mod token;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::builds::BuildConditions;
pub use self::conditions::{compared_number, defined_number, tested_macros};
use self::directives::Preprocessor;
pub use self::directives::{Define, NOT_COMPILED};
use self::includes::includes_of_shared_headers;
pub use self::includes::{included, includes};
pub use self::skipped::HiddenUse;
use self::skipped::SkippedText;
pub use self::spans::{FileSpan, LineRange, TokenRange};
use self::token::{FileId, SourceFileText, joined};
pub use self::token::{OverridableMacro, Token};
use crate::profile::{Arch, FileOrigin, Location, Sources};

/// The most text that a kernel's files may have in all, which is 2 MiB. With more, its source is not read.
const MAX_BYTES: usize = 2 << 20;

/// A translation unit after preprocessing.
pub struct PreprocessedText {
    files: Vec<SourceFileText>,
    /// The expanded tokens. A *position* anywhere in the front end is an index into this list.
    pub tokens: Vec<Token>,
    /// How many of the tokens come from the main file and what it includes.
    main_tokens: usize,
    /// The text that only matters to other builds, in the order of its positions.
    skipped: Vec<SkippedText>,
    other_builds: BuildConditions,
    /// Whether a `#pragma pack` may have moved the members of structs.
    pub packs_structs: bool,
    /// For each macro, the position of each `#define` and `#undef` of it.
    macro_changes: FxHashMap<Arc<str>, Vec<usize>>,
    /// For each macro, the tokens that stand outside of brackets in any of its bodies.
    unbracketed_in_macros: FxHashMap<Arc<str>, Vec<Arc<str>>>,
    /// The positions of each identifier, in order.
    mentions: FxHashMap<Arc<str>, Vec<usize>>,
    /// For a file and a byte in it, how many tokens begin there.
    copies: FxHashMap<(FileId, usize), usize>,
}

impl PreprocessedText {
    /// Preprocesses the file `main` with what it includes, and then the other files of `sources`.
    ///
    /// `times_included` counts the `#include`s of a file in the whole project. Returns `None` if `main` is missing,
    /// if the files are too large, or if some macro could not be expanded.
    pub fn new(
        sources: &Sources,
        main: &str,
        arch: Option<Arch>,
        defines: &[Define],
        times_included: impl Fn(&str) -> usize,
    ) -> Option<Self> {
        let files = users_files(sources)?;
        let main = files.iter().position(|file| &*file.path == main)?;
        let other_builds = BuildConditions::new(includes_of_shared_headers(&files, times_included));
        let mut preprocessor = Preprocessor::new(&files, arch, defines, other_builds);
        preprocessor.read(FileId(main), 0);
        let main_tokens = preprocessor.tokens.len();
        for file in 0..files.len() {
            preprocessor.read(FileId(file), 0);
        }
        let Preprocessor { macros, tokens, mut skipped, packs_structs, macro_changes, .. } = preprocessor;
        if macros.has_given_up {
            return None;
        }
        skipped.sort_by_key(|text| text.position);
        Some(Self {
            mentions: index_identifiers(&tokens),
            copies: count_copies(tokens.iter().chain(&macros.spelled_out)),
            files,
            tokens,
            main_tokens,
            skipped,
            other_builds: macros.other_builds,
            packs_structs,
            macro_changes,
            unbracketed_in_macros: macros.unbracketed,
        })
    }

    /// The text of each file as it is written.
    pub fn file_texts(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| &*file.text)
    }

    /// The text of some tokens as the compiler sees it, with macros expanded.
    pub fn expanded(&self, tokens: TokenRange) -> String {
        joined(&self.tokens[tokens.range()])
    }

    /// The text of each token in a range.
    pub fn words(&self, tokens: TokenRange) -> impl Iterator<Item = &str> {
        self.tokens[tokens.range()].iter().map(|token| &*token.text)
    }

    /// The positions at which an identifier stands, in order.
    pub fn mentions(&self, name: &str) -> &[usize] {
        self.mentions.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether compiled text defines or undefines a macro of this name anywhere.
    pub fn is_macro(&self, name: &str) -> bool {
        self.macro_changes.contains_key(name)
    }

    /// The operators that a macro's expansion has outside of brackets, as `#define WIDTH TILE + 2` has a `+`.
    pub fn bare_operators(&self, name: &str) -> String {
        let (mut opened, mut waiting, mut operators) = (FxHashSet::default(), vec![name], String::new());
        while let Some(word) = waiting.pop() {
            match self.unbracketed_in_macros.get(word) {
                Some(body) if opened.insert(word) => waiting.extend(body.iter().map(|word| &**word)),
                Some(_) => {}
                None => operators.extend(word.chars().filter(|&c| "+-*/%<>&|^?=".contains(c))),
            }
        }
        operators
    }

    /// Whether a macro is neither defined nor undefined anywhere in the smallest range that covers `within` and
    /// `position`, so that it means the same at both.
    pub fn keeps_definition(&self, name: &str, within: TokenRange, position: usize) -> bool {
        let between = within.start.min(position) + 1..within.end.max(position + 1);
        !self.macro_changes.get(name).is_some_and(|changes| changes.iter().any(|change| between.contains(change)))
    }

    /// Whether a position is in the main file or its includes, and not in another file that launches its kernels.
    pub fn is_compiled_together(&self, position: usize) -> bool {
        position < self.main_tokens
    }

    /// Whether some build compiles the tokens `used` without the tokens `declared`.
    pub fn may_lack(&self, declared: TokenRange, used: TokenRange) -> bool {
        match (self.tokens.get(declared.start), self.tokens.get(used.start)) {
            (Some(declared), Some(used)) => self.other_builds.may_lack(declared, used),
            _ => false,
        }
    }

    /// Whether some build leaves out the first of some tokens.
    pub fn is_conditional(&self, tokens: TokenRange) -> bool {
        self.tokens.get(tokens.start).is_some_and(|token| self.other_builds.is_conditional(token))
    }

    /// Whether another build may give a name that is `declared` outside of functions another meaning where it is
    /// `used`.
    pub fn is_overridable_item(&self, declared: TokenRange, used: TokenRange) -> bool {
        match (self.tokens[declared.range()].first(), self.tokens[used.range()].first()) {
            (Some(declared), Some(used)) => self.other_builds.is_overridable_item(declared, used),
            _ => false,
        }
    }

    /// If the first of some tokens comes from an overridable macro, that use of the macro and all the tokens that it
    /// expands to.
    pub fn overridable_macro(&self, tokens: TokenRange) -> Option<(&OverridableMacro, TokenRange)> {
        let macro_use = self.tokens[tokens.range()].first()?.overridable.as_ref()?;
        let is_from_same_use =
            |token: &&Token| token.overridable.as_ref().is_some_and(|other| Arc::ptr_eq(macro_use, other));
        let before = self.tokens[..tokens.start].iter().rev().take_while(is_from_same_use).count();
        let from_start = self.tokens[tokens.start..].iter().take_while(is_from_same_use).count();
        Some((macro_use, TokenRange { start: tokens.start - before, end: tokens.start + from_start }))
    }
}

/// The text of the user's C++ files, with missing lines left empty. Returns `None` past [`MAX_BYTES`].
fn users_files(sources: &Sources) -> Option<Vec<SourceFileText>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    for (path, source) in sources.0.iter().filter(|(path, _)| is_users_cpp(path)) {
        let last_line = source.lines.last_key_value().map_or(0, |(&line, _)| line);
        bytes += last_line as usize + source.lines.values().map(String::len).sum::<usize>();
        if bytes > MAX_BYTES {
            return None;
        }
        let lines: Vec<_> = (1..=last_line).map(|line| source.lines.get(&line).map_or("", String::as_str)).collect();
        files.push(SourceFileText::new(path.clone(), lines.join("\n")));
    }
    Some(files)
}

/// The positions of each identifier among the tokens.
fn index_identifiers(tokens: &[Token]) -> FxHashMap<Arc<str>, Vec<usize>> {
    let mut mentions: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (position, token) in tokens.iter().enumerate() {
        if token.is_identifier() {
            mentions.entry(token.text.clone()).or_default().push(position);
        }
    }
    mentions
}

/// How many of the tokens begin at each byte of each file.
fn count_copies<'a>(tokens: impl Iterator<Item = &'a Token>) -> FxHashMap<(FileId, usize), usize> {
    let mut copies = FxHashMap::default();
    for mark in tokens.flat_map(|token| &token.opens) {
        *copies.entry((mark.file, mark.offset)).or_default() += 1;
    }
    copies
}

/// Whether a file is in no other language, and is no header of the CUDA toolkit. Of a Python script, only the view of a string
/// is ever given to the preprocessor.
fn is_users_cpp(path: &Arc<str>) -> bool {
    let is_other_language = [".jl", ".rs", ".cuf", ".f90"].iter().any(|extension| path.ends_with(extension));
    !is_other_language && Location { file: path.clone(), line: 1 }.origin() != FileOrigin::Toolkit
}
