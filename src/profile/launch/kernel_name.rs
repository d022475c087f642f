//! Holds a kernel's name, and takes it apart.
//!
//! ncu's pages, its reports and our own demangler all spell one kernel differently. Joining pages, comparing runs and
//! matching compiled code with a report all depend on the forms here that leave those differences out.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

/// The most parameters or template arguments that are read from one name, which may be damaged and very long.
const MAX_LIST_ITEMS: usize = 1024;

/// The names of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelName {
    /// The name with its namespaces and template arguments, and without return type and parameters: `tc::gemm<64>`.
    pub plain: Arc<str>,
    /// The whole demangled name, as the input spelled it: `void tc::gemm<64>(float *, int)`.
    pub signature: Arc<str>,
    /// The linker's symbol, if the input has it.
    pub mangled: Option<Arc<str>>,
}

impl KernelName {
    /// The name of a kernel that the input does not name, as in pasted text, a page that was loaded without its first
    /// row, or a view of source lines alone.
    pub const UNKNOWN: &str = "(unnamed kernel)";

    /// Builds the names from a demangled `signature`, and from the linker's symbol if that is known.
    pub fn new(signature: &str, mangled: Option<&str>) -> Self {
        let signature = signature.trim();
        let (head, _) = split_parameters(signature);
        let plain = head.strip_prefix("void ").or_else(|| without_dependent_void(head)).unwrap_or(head);
        // Numba puts its version and its flags into each name as ABI tags, which say nothing to a reader.
        let plain = match plain.split_once("[abi:").filter(|_| plain.ends_with(']')) {
            Some((untagged, _)) => untagged.trim_start_matches("cudapy::").trim_start_matches("__main__::"),
            None => plain,
        };
        // It also spells out the `<locals>` in the name of a nested function.
        let plain = plain.replace("::_3clocals_3e::", "::");
        Self { plain: plain.into(), signature: signature.into(), mangled: mangled.map(Arc::from) }
    }

    /// Demangles a symbol. One that is not mangled C++ is its own name.
    pub fn from_symbol(symbol: &str) -> Self {
        Self::new(demangle(symbol).as_deref().unwrap_or(symbol), Some(symbol))
    }

    /// Reads a name from a page, which has the signature or, with `--print-kernel-base mangled`, the symbol.
    pub fn from_page(name: &str) -> Self {
        if name.starts_with("_Z") { Self::from_symbol(name) } else { Self::new(name, None) }
    }

    pub fn unknown() -> Self {
        Self::new(Self::UNKNOWN, None)
    }

    pub fn is_unknown(&self) -> bool {
        &*self.plain == Self::UNKNOWN
    }

    /// Whether Numba compiled the kernel, as the tag with its version shows.
    pub fn is_from_numba(&self) -> bool {
        self.signature.contains("[abi:v")
    }

    /// Returns the text between the parentheses of the signature, if it has any.
    pub fn parameter_list(&self) -> Option<&str> {
        split_parameters(&self.signature).1
    }

    /// Returns the name without namespaces and template arguments, which every ncu page spells alike.
    pub fn function(&self) -> &str {
        let mut name: &str = &self.plain;
        if let Some(open) = matching_open_bracket(name, '<', '>') {
            name = &name[..open];
        }
        name.rsplit("::").next().unwrap_or(name)
    }

    /// Returns the text of each template argument, with any spaces around it.
    pub fn template_arguments(&self) -> Vec<&str> {
        match matching_open_bracket(&self.plain, '<', '>') {
            Some(open) => split_list(&self.plain[open + 1..self.plain.len() - 1]),
            None => Vec::new(),
        }
    }

    /// Returns the value of each template argument, or None for one that is neither an integer nor a `bool`.
    pub fn template_constants(&self) -> Vec<Option<i64>> {
        self.template_arguments().into_iter().map(constant_value).collect()
    }

    /// Returns the type of each parameter, with any spaces around it. An empty or missing list gives one empty type.
    pub fn parameter_types(&self) -> Vec<&str> {
        split_list(self.parameter_list().unwrap_or(""))
    }

    /// Returns the name and its template arguments without what pages and demanglers spell differently. Both
    /// `ns::scan<(bool)1, 4u>` and `scan<true, 4>` become `scan<1,4>`.
    pub fn unqualified(&self) -> String {
        // This matches a namespace, a cast, a space, `const`, an integer with a suffix, or a `bool`.
        static VARYING: LazyLock<Regex> = LazyLock::new(|| {
            let namespace = r"(?:\w+|<unnamed>|\(anonymous namespace\))::";
            Regex::new(&format!(
                r"{namespace}|\([\w: ]+\)|\s|\bconst\b|\b(?<number>\d+)[uUlL]+\b|\b(?<truth>true|false)\b"
            ))
            .expect("valid")
        });
        VARYING.replace_all(&self.plain, canonical_spelling).into_owned()
    }

    /// Tells whether two names can mean one kernel. Unless both have a symbol, only the function's name is compared,
    /// because pages differ in namespaces and in how they print constants.
    pub fn resembles(&self, other: &Self) -> bool {
        match (&self.mangled, &other.mangled) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.function() == other.function() || self.is_unknown() || other.is_unknown(),
        }
    }
}

fn demangle(symbol: &str) -> Option<String> {
    // The demangler also reads bare types, and would turn a kernel that is called `f` into `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
}

/// Returns what [`KernelName::unqualified`] puts in place of one match: a constant's plain digits, or else nothing.
fn canonical_spelling(found: &Captures<'_>) -> String {
    if let Some(number) = found.name("number") {
        number.as_str().to_owned()
    } else if let Some(truth) = found.name("truth") {
        u8::from(truth.as_str() == "true").to_string()
    } else {
        String::new()
    }
}

/// Reads a constant template argument, such as `32`, `(int)32`, `32u` or `true`.
fn constant_value(text: &str) -> Option<i64> {
    let without_cast = text.rsplit(')').next()?.trim();
    match without_cast.parse::<bool>() {
        Ok(truth) => Some(truth.into()),
        Err(_) => without_cast.trim_end_matches(['u', 'l', 'U', 'L']).parse().ok(),
    }
}

/// Splits a list at the commas that are outside all parentheses and angle brackets.
fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = list.split(|character| {
        match character {
            '(' | '<' => depth += 1,
            ')' | '>' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    });
    items.take(MAX_LIST_ITEMS).collect()
}

/// If `text` ends in the bracket `close`, returns the byte position of the `open` that matches it.
fn matching_open_bracket(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0_usize;
    for (position, character) in text.strip_suffix(close)?.char_indices().rev() {
        if character == close {
            depth += 1;
        } else if character == open {
            if depth == 0 {
                return Some(position);
            }
            depth -= 1;
        }
    }
    None
}

/// Splits a signature into what comes before its parameter list, and that list without its parentheses.
fn split_parameters(signature: &str) -> (&str, Option<&str>) {
    match matching_open_bracket(signature, '(', ')') {
        Some(open) if open > 0 => (&signature[..open], Some(&signature[open + 1..signature.len() - 1])),
        _ => (signature, None),
    }
}

/// Strips a return type such as `std::enable_if<…>::type` or `decltype(…)`, which is how some templates spell a
/// kernel's `void`. The name is found from its end, since the type's condition may hold brackets that do not pair up.
fn without_dependent_void(head: &str) -> Option<&str> {
    let template = &head[..matching_open_bracket(head, '<', '>')?];
    let (space, _) = template.rmatch_indices(' ').find(|(space, _)| !template[..*space].ends_with("(anonymous"))?;
    let return_type = &head[..space];
    let is_type = return_type.ends_with(['>', ')']) || return_type.rsplit([' ', '>']).next()?.starts_with("::");
    // A space may also lie between the template arguments of a class that the kernel is a member of.
    let is_whole = template[space..].matches('<').count() == template[space..].matches('>').count();
    (is_type && is_whole).then(|| &head[space + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_return_type_and_parameters() {
        for (signature, plain, function) in [
            ("void tc::hgemm<tc::Padded>(const __half *, int)", "tc::hgemm<tc::Padded>", "hgemm"),
            ("void f<(int)4>(void (*)(int))", "f<(int)4>", "f"),
            ("std::enable_if<!T7, void>::type internal::kernel<int>(T1)", "internal::kernel<int>", "kernel"),
            ("enable_if<!T1, void>::type scale<int, 0>(float *)", "scale<int, 0>", "scale"),
            ("cuda::std::enable_if<(T1 > 3), void>::type <unnamed>::f<4>(int)", "<unnamed>::f<4>", "f"),
            ("enable_if_t<T1<3> (anonymous namespace)::f<2>(int)", "(anonymous namespace)::f<2>", "f"),
            ("decltype(T1::run()) f<Op<1, 2> >(T1)", "f<Op<1, 2> >", "f"),
            ("my range/f<2>(int)", "my range/f<2>", "my range/f"),
            ("__main__::flip[abi:v1,cw51cXTLSUwv](Array<float, 2, C>)", "flip", "flip"),
            ("matmul_kernel", "matmul_kernel", "matmul_kernel"),
            ("<unnamed>::scan(int)", "<unnamed>::scan", "scan"),
        ] {
            let name = KernelName::new(signature, None);
            assert_eq!((&*name.plain, name.function()), (plain, function));
        }
        assert_eq!(&*KernelName::from_symbol("_Z14sum_of_squaresPKf").plain, "sum_of_squares");
        assert_eq!(&*KernelName::from_symbol("f").plain, "f");
    }

    #[test]
    fn a_symbol_and_ncus_two_spellings_are_one_name() {
        let symbol = KernelName::from_page("_ZN12_GLOBAL__N_14scanILb1ELj4EKfEEvPT1_");
        for spelling in
            ["void <unnamed>::scan<(bool)1, (unsigned int)4, const float>(T3 *)", "void scan<1, 4, const float>(T3 *)"]
        {
            assert_eq!(KernelName::from_page(spelling).unqualified(), symbol.unqualified());
        }
    }
}
