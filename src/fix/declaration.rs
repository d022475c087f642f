//! Reads an array's type and dimensions from its `__shared__` declaration, so that a fix can speak
//! in the author's terms. This is no C++ parser: what it cannot read stays unknown.

use std::sync::LazyLock;

use regex::Regex;

use crate::expr::{Expr, type_bytes};
use crate::profile::{KernelName, Location, SourceText, Sources};

/// Constants defined by other constants are followed this far.
const MAX_DEPTH: u32 = 4;
/// Names looked up for one declaration, each by a pass over the file.
const MAX_LOOKUPS: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub type_name: String,
    pub element_bytes: Option<u32>,
    /// Outermost first.
    pub dimensions: Vec<Option<u32>>,
}

impl Declaration {
    /// The declaration of `name` that an access at `place` sees, checked against the size that the compiler gave it.
    pub fn find(
        sources: &Sources,
        place: &Location,
        name: &str,
        bytes: Option<u32>,
        kernel: &KernelName,
    ) -> Option<Self> {
        let own = sources.0.get(&place.file).map(|file| (file, place.line));
        own.into_iter().chain(sources.0.values().take(32).map(|file| (file, u32::MAX))).find_map(|(file, before)| {
            let (line, (type_name, sizes)) =
                file.lines.range(..=before).rev().find_map(|(&line, text)| Some((line, declared(text, name)?)))?;
            let scope = Scope { file, line, kernel, lookups: 0.into() };
            let dimensions =
                sizes.iter().map(|size| scope.value(size, 0)?.try_into().ok().filter(|&size| size > 0)).collect();
            Some(Self { element_bytes: type_bytes(&type_name), type_name, dimensions }.reconciled(bytes))
        })
    }

    pub fn bytes(&self) -> Option<u32> {
        self.dimensions.iter().try_fold(self.element_bytes?, |bytes, &size| bytes.checked_mul(size?))
    }

    /// Solves for one unknown size, and forgets sizes that contradict the compiler.
    fn reconciled(mut self, bytes: Option<u32>) -> Self {
        let Some(bytes) = bytes else { return self };
        let mut sizes: Vec<_> = self.dimensions.iter_mut().chain([&mut self.element_bytes]).collect();
        let known = sizes.iter().filter_map(|size| **size).fold(1_u32, u32::saturating_mul);
        sizes.retain(|size| size.is_none());
        match &mut sizes[..] {
            [unknown] if bytes >= known && bytes.is_multiple_of(known) => **unknown = Some(bytes / known),
            [] if bytes == known => {}
            _ => self.dimensions.fill(None),
        }
        self
    }
}

/// The type and the dimensions' text, if this line declares `name` in shared memory.
fn declared(line: &str, name: &str) -> Option<(String, Vec<String>)> {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(__shared__|__device__|extern|static|volatile)\b|\b(__align__|alignas)\s*\((?:[^()]|\([^()]*\))*\)|/\*.*?\*/").expect("valid")
    });
    let code = line.split("//").next().filter(|code| code.contains("__shared__") && code.contains(name))?;
    code.split([';', '{']).filter(|statement| statement.contains("__shared__")).find_map(|statement| {
        let statement = NOISE.replace_all(statement, " ");
        let declarators = split_top_level(&statement);
        let head = declarators.first()?.split('[').next()?.trim_end();
        let type_name = head.trim_end_matches(is_identifier).split_whitespace().collect::<Vec<_>>().join(" ");
        declarators.iter().find_map(|declarator| {
            let mut parts = declarator.split('[');
            let is_it = parts.next()?.trim_end().rsplit(|c| !is_identifier(c)).next() == Some(name);
            is_it.then(|| {
                (type_name.clone(), parts.map(|size| size.trim_end().trim_end_matches(']').to_owned()).collect())
            })
        })
    })
}

pub fn is_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Splits at the commas outside parentheses and brackets.
fn split_top_level(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let at_comma = |c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        c == ',' && depth == 0
    };
    text.split(at_comma).collect()
}

/// The constants that are visible on a line.
struct Scope<'a> {
    file: &'a SourceText,
    line: u32,
    kernel: &'a KernelName,
    lookups: std::cell::Cell<u32>,
}

impl Scope<'_> {
    fn value(&self, text: &str, depth: u32) -> Option<i64> {
        let expression: Expr = text.parse().ok().filter(|_| depth <= MAX_DEPTH)?;
        expression.evaluate(&|name| self.constant(name, depth + 1)).ok()
    }

    fn constant(&self, name: &str, depth: u32) -> Option<i64> {
        self.lookups.set(Some(self.lookups.get() + 1).filter(|&lookups| lookups <= MAX_LOOKUPS)?);
        let mut nearest_template = true;
        for (_, line) in self.file.lines.range(..self.line).rev() {
            let code = line.split("//").next().unwrap_or("").trim();
            if code.starts_with("template") {
                let position = code
                    .split(',')
                    .position(|parameter| parameter.split(|c| !is_identifier(c)).any(|word| word == name));
                if let Some(position) = position.filter(|_| std::mem::take(&mut nearest_template)) {
                    return self.template_argument(position);
                }
                nearest_template = false;
            } else if let Some(definition) = definition(code, name) {
                return self.value(definition, depth);
            }
        }
        None
    }

    fn template_argument(&self, position: usize) -> Option<i64> {
        let arguments = self.kernel.plain.strip_suffix('>')?.split_once('<')?.1;
        // ncu prints a constant as `(int)32` or as `32`.
        let argument = arguments.split(',').nth(position).filter(|_| !arguments.contains('<'))?;
        argument.rsplit(')').next()?.trim().parse().ok()
    }
}

/// The expression that a `#define` or a constant gives `name` on this line.
fn definition<'a>(code: &'a str, name: &str) -> Option<&'a str> {
    if let Some(rest) = code.strip_prefix("#define") {
        return rest.trim_start().strip_prefix(name)?.strip_prefix([' ', '\t']);
    }
    let declarators =
        split_top_level(code.split(';').next().filter(|_| code.contains(name) && code.contains("const"))?);
    declarators
        .into_iter()
        .filter_map(|declarator| declarator.split_once('='))
        .find_map(|(left, right)| (left.trim_end().rsplit(|c| !is_identifier(c)).next() == Some(name)).then_some(right))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::Provenance;

    fn find(name: &str, bytes: Option<u32>) -> Option<(Option<u32>, Vec<Option<u32>>)> {
        let text = "#define HALO 2\nconstexpr int SIDE = 16, WIDE = SIDE + 2 * HALO;\ntemplate <class T, int PAD>\nvoid f() {\n\
            __shared__ __align__(16) float a[SIDE][WIDE + PAD], b[Traits::N][4];  // tiles\n__shared__ T cell[SIDE];\nuse();\n}";
        let sources = Sources([("k.cu".into(), Arc::new(SourceText::whole(text, Provenance::Embedded)))].into());
        let place = Location { file: "k.cu".into(), line: 7 };
        let found =
            Declaration::find(&sources, &place, name, bytes, &KernelName::new("void f<Particle, (int)1>()", None))?;
        Some((found.element_bytes, found.dimensions))
    }

    #[test]
    fn sizes_come_from_constants_templates_and_the_compiler() {
        assert_eq!(find("a", None), Some((Some(4), vec![Some(16), Some(21)])));
        assert_eq!(find("b", Some(160)), Some((Some(4), vec![Some(10), Some(4)])));
        assert_eq!(find("cell", Some(512)), Some((Some(32), vec![Some(16)])));
        assert_eq!(find("a", Some(4096)), Some((Some(4), vec![None, None])), "the compiler knows better");
        assert_eq!(find("c", None), None);
    }
}
