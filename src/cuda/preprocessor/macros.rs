//! Expands macros, and marks each token with every written text that it begins or ends.
//!
//! `directives` hands it the definitions and the code between them. It also notes each use of a macro that another
//! build may define differently.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builds::BuildConditions;
use super::token::{ExpansionLayer, OverridableMacro, PRELUDE_FILE, SpellingMark, Token, joined};

/// How deeply the uses of macros may nest.
const MAX_DEPTH: usize = 48;
/// How many tokens expansion may make in all, those of arguments included.
const MAX_MADE_TOKENS: usize = 1_000_000;

/// One definition of a macro.
struct Macro {
    name: Token,
    /// The names of its parameters, or `None` if it is not used like a function.
    parameters: Option<Vec<Arc<str>>>,
    is_variadic: bool,
    body: Vec<Token>,
}

/// The macros that are defined at the line being read, and what their expansion has found so far.
pub struct Macros {
    pub other_builds: BuildConditions,
    defined: FxHashMap<Arc<str>, Arc<Macro>>,
    /// For each macro that a `-D` flag or an uncompiled branch sets, the tokens of those other bodies.
    other_bodies: FxHashMap<Arc<str>, Vec<Token>>,
    /// For each use of an overridable macro, all that it may mention in some build. The first token is the macro's
    /// name. The arguments of macros that the prelude drops, such as `__launch_bounds__`, are listed too. `directives`
    /// drains this list.
    pub overridable_uses: Vec<Vec<Token>>,
    /// For each macro, the tokens that stand outside of brackets in any of its bodies.
    pub unbracketed: FxHashMap<Arc<str>, Vec<Arc<str>>>,
    /// The tokens that `#` or `##` has made part of a string or of another name. They count towards
    /// `PreprocessedText::copies`, since an edit of them would change that string or name too.
    pub spelled_out: Vec<Token>,
    /// How many [`ExpansionLayer`]s have been handed out.
    layers: u32,
    /// The count that [`MAX_MADE_TOKENS`] limits.
    made_tokens: usize,
    /// Whether a limit or an unclosed bracket has left some macro unexpanded.
    pub has_given_up: bool,
}

impl Macro {
    /// Parses what follows `#define`.
    fn parse(tokens: &[Token]) -> Option<Self> {
        let (name, rest) = tokens.split_first()?;
        let has_parameters = rest.first().is_some_and(|first| first.is("(") && !first.follows_space);
        let (true, Some(end)) = (has_parameters, rest.iter().position(|token| token.is(")"))) else {
            return Some(Self { name: name.clone(), parameters: None, is_variadic: false, body: rest.to_vec() });
        };
        let names = rest[..end].iter().filter(|token| token.is_identifier());
        let mut parameters: Vec<_> = names.map(|token| token.text.clone()).collect();
        let is_variadic = rest[end - 1].is(".");
        // `...` is three tokens. A name right before them, as in `args...`, takes the place of `__VA_ARGS__`.
        if is_variadic && !rest[end.saturating_sub(4)].is_identifier() {
            parameters.push("__VA_ARGS__".into());
        }
        Some(Self { name: name.clone(), parameters: Some(parameters), is_variadic, body: rest[end + 1..].to_vec() })
    }

    /// The argument that a token of the body stands for, if it is a parameter. An argument that is left out is empty.
    fn argument_for<'t>(&self, token: &Token, arguments: &[&'t [Token]]) -> Option<&'t [Token]> {
        let index = self.parameters.iter().flatten().position(|parameter| *parameter == token.text)?;
        Some(arguments.get(index).copied().unwrap_or(&[]))
    }

    fn body_without_parameters(&self) -> impl Iterator<Item = &Token> {
        self.body.iter().filter(|token| !self.parameters.iter().flatten().any(|name| *name == token.text))
    }
}

impl Macros {
    pub fn new(other_builds: BuildConditions) -> Self {
        Self {
            other_builds,
            defined: FxHashMap::default(),
            other_bodies: FxHashMap::default(),
            overridable_uses: Vec::new(),
            unbracketed: FxHashMap::default(),
            spelled_out: Vec::new(),
            layers: 0,
            made_tokens: 0,
            has_given_up: false,
        }
    }

    /// Defines a macro from the tokens that follow `#define`.
    pub fn define(&mut self, tokens: &[Token]) {
        if let Some(definition) = Macro::parse(tokens) {
            self.note_unbracketed(&definition);
            self.defined.insert(definition.name.text.clone(), Arc::new(definition));
        }
    }

    /// Makes a macro overridable, from the tokens that follow a `#define` or `#undef` which only some builds have.
    pub fn note_other_definition(&mut self, tokens: &[Token]) {
        if let Some(other) = Macro::parse(tokens) {
            self.note_unbracketed(&other);
            let bodies = self.other_bodies.entry(other.name.text.clone()).or_default();
            bodies.extend(other.body_without_parameters().cloned());
        }
    }

    fn note_unbracketed(&mut self, definition: &Macro) {
        let (mut depth, mut outside) = (0, Vec::new());
        for token in &definition.body {
            depth += i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"));
            if depth == 0 {
                outside.push(token.text.clone());
            }
        }
        self.unbracketed.entry(definition.name.text.clone()).or_default().append(&mut outside);
    }

    /// Whether another build may define a macro differently at one use. `builds` lists the cases.
    fn is_overridable(&self, definition: &Macro, used: &Token) -> bool {
        self.other_bodies.contains_key(&used.text)
            || self.other_builds.may_lack(&definition.name, used)
            || self.other_builds.is_left_to_includer(&definition.name, used)
    }

    /// The tokens, followed by the bodies that their macros have in any build, as if written at the first token. This
    /// is every word that they may expand to, short of pasting.
    pub fn with_bodies(&self, tokens: &[Token]) -> Vec<Token> {
        let (mut all, mut opened) = (tokens.to_vec(), FxHashSet::default());
        let mut next = 0;
        while let Some(name) = all.get(next).map(|token| token.text.clone()) {
            next += 1;
            if opened.insert(name.clone()) {
                let current = self.defined.get(&name).into_iter().flat_map(|current| current.body_without_parameters());
                let bodies = current.chain(self.other_bodies.get(&name).into_iter().flatten());
                all.extend(bodies.map(|token| Token::invented(&token.text, &tokens[0])));
            }
        }
        all
    }

    pub fn undefine(&mut self, name: &str) {
        self.defined.remove(name);
    }

    /// Whether a macro is undefined here, but may be defined in another build.
    pub fn is_only_in_other_builds(&self, name: &str) -> bool {
        self.other_bodies.contains_key(name) && !self.is_defined(name)
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    /// A layer that no token has yet, for a file's text, one expansion of a body or one copy of an argument.
    pub fn new_layer(&mut self) -> ExpansionLayer {
        self.layers += 1;
        ExpansionLayer(self.layers)
    }

    /// The tokens with all macros expanded.
    pub fn expand(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.expand_within(tokens, &mut Vec::new(), 0)
    }

    /// Expands tokens inside the expansion of the `active` macros, which are not expanded again.
    fn expand_within(&mut self, mut rest: &[Token], active: &mut Vec<Arc<str>>, depth: usize) -> Vec<Token> {
        let mut output: Vec<Token> = Vec::new();
        // What expands to nothing, as `__device__` does, belongs to the token after it.
        let mut vanished: Vec<SpellingMark> = Vec::new();
        let mut was_macro = false;
        while let [first, ..] = rest {
            let expansion = self.expand_first(rest, active, depth);
            let is_macro = expansion.is_some();
            let (mut made, used) = expansion.unwrap_or_else(|| (vec![first.clone()], 1));
            if let Some(head) = made.first_mut() {
                if is_macro {
                    head.opens.extend(&first.opens);
                }
                head.opens.append(&mut vanished);
                head.follows_space |= is_macro || was_macro;
            } else if vanished.is_empty() {
                vanished.clone_from(&first.opens);
            }
            if is_macro && let Some(last) = made.last_mut() {
                last.closes.extend(&rest[used - 1].closes);
            }
            output.append(&mut made);
            (rest, was_macro) = (&rest[used..], is_macro);
        }
        output
    }

    /// The expansion of the macro that `tokens` begin with, and how many of them its use takes. Returns `None` if they
    /// begin with no use of a macro.
    fn expand_first(
        &mut self,
        tokens: &[Token],
        active: &mut Vec<Arc<str>>,
        depth: usize,
    ) -> Option<(Vec<Token>, usize)> {
        let name = &tokens[0];
        let definition = self.defined.get(&name.text)?;
        if active.contains(&name.text) {
            return None;
        }
        let definition = definition.clone();
        self.has_given_up |= depth > MAX_DEPTH || self.made_tokens > MAX_MADE_TOKENS;
        if self.has_given_up {
            return None;
        }
        let (arguments, used) = match &definition.parameters {
            None => (Vec::new(), 1),
            Some(_) if !tokens.get(1)?.is("(") => return None,
            Some(parameters) => {
                let max_arguments = if definition.is_variadic { parameters.len() } else { usize::MAX };
                let found = split_arguments(tokens, max_arguments);
                // Going on would take quadratic time, since each unclosed use searches to the end of the text.
                self.has_given_up |= found.is_none();
                found?
            }
        };
        let body = self.substitute(&definition, &arguments, name, active, depth);
        active.push(name.text.clone());
        let mut expanded = self.expand_within(&body, active, depth + 1);
        active.pop();
        if self.is_overridable(&definition, name) {
            self.note_overridable_use(&definition, &tokens[..used], &mut expanded);
        }
        Some((expanded, used))
    }

    /// Marks the tokens that a `written` use of a macro has `expanded` to, and notes what it may mention in other
    /// builds.
    fn note_overridable_use(&mut self, definition: &Macro, written: &[Token], expanded: &mut [Token]) {
        let has_parameters = definition.parameters.is_some();
        let macro_use = Arc::new(OverridableMacro { name: written[0].text.clone(), has_parameters });
        for token in expanded {
            token.overridable = Some(macro_use.clone());
        }
        let mentioned = self.with_bodies(written);
        self.made_tokens += mentioned.len();
        self.overridable_uses.push(mentioned);
    }

    /// A macro's body with its parameters replaced and `#` and `##` applied, for the use that begins with `name`.
    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[&[Token]],
        name: &Token,
        active: &mut Vec<Arc<str>>,
        depth: usize,
    ) -> Vec<Token> {
        // The prelude, which is the macros that `directives` predefines, drops the arguments of `__launch_bounds__` and
        // its like, but the compiler reads them.
        if definition.name.file == PRELUDE_FILE && definition.body.is_empty() && !arguments.is_empty() {
            self.overridable_uses.push(self.with_bodies(&[std::slice::from_ref(name), &arguments.concat()].concat()));
        }
        let layer = self.new_layer();
        let is_hash = |position: usize| definition.body.get(position).is_some_and(|token| token.is("#"));
        let mut output: Vec<Token> = Vec::new();
        for (position, written) in definition.body.iter().enumerate().filter(|(_, token)| !token.is("#")) {
            let argument = definition.argument_for(written, arguments);
            let follows_paste = position > 1 && is_hash(position - 1) && is_hash(position - 2);
            let is_pasted = follows_paste || is_hash(position + 1) && is_hash(position + 2);
            let is_quoted = position > 0 && is_hash(position - 1) && !follows_paste;
            if is_quoted || is_pasted {
                self.spelled_out.extend(argument.into_iter().flatten().cloned());
            }
            let mut made = match argument {
                None => vec![Token { follows_space: written.follows_space, ..Token::invented(&written.text, name) }],
                Some(argument) if is_quoted => vec![Token::invented(&format!("{:?}", joined(argument)), name)],
                Some(argument) if is_pasted => self.copy(argument),
                Some(argument) => {
                    let copy = self.copy(argument);
                    self.expand_within(&copy, active, depth + 1)
                }
            };
            mark_as_written(&mut made, written, layer, argument.is_some());
            self.made_tokens += made.len().max(argument.map_or(0, <[_]>::len)) + 1;
            if follows_paste {
                paste(&mut output, &mut made);
            }
            output.append(&mut made);
        }
        output
    }

    /// A copy of an argument whose marks are in new layers. A mark inside the copy then cannot pair with one outside of
    /// it to bound a span.
    fn copy(&mut self, argument: &[Token]) -> Vec<Token> {
        self.made_tokens += argument.len();
        let mut layers = FxHashMap::default();
        let mut copy = argument.to_vec();
        for mark in copy.iter_mut().flat_map(|token| token.opens.iter_mut().chain(&mut token.closes)) {
            mark.layer = *layers.entry(mark.layer).or_insert_with(|| self.new_layer());
        }
        copy
    }
}

/// The arguments of the call that `tokens` begin with, and the call's length in tokens. Argument number `max_arguments`
/// takes all that are left. Returns `None` if the call is not closed.
fn split_arguments(tokens: &[Token], max_arguments: usize) -> Option<(Vec<&[Token]>, usize)> {
    // The first two tokens are the macro's name and the `(`.
    let (mut arguments, mut start, mut depth) = (Vec::new(), 2, 0);
    for (position, token) in tokens.iter().enumerate().skip(2) {
        match &*token.text {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            ")" => {
                arguments.push(&tokens[start..position]);
                return Some((arguments, position + 1));
            }
            "," if depth == 0 && arguments.len() + 1 < max_arguments => {
                arguments.push(&tokens[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    None
}

/// Marks the tokens that one `written` token of a macro's body has `made`, in the layer of that expansion.
fn mark_as_written(made: &mut [Token], written: &Token, layer: ExpansionLayer, is_parameter: bool) {
    let in_layer = |mark: &SpellingMark| SpellingMark { layer, is_parameter, ..*mark };
    if let Some(first) = made.first_mut() {
        first.opens.extend(written.opens.iter().map(in_layer));
        first.follows_space |= is_parameter;
    }
    if let Some(last) = made.last_mut() {
        last.closes.extend(written.closes.iter().map(in_layer));
    }
}

/// Applies `##` by moving the first token of `right` into the last of `left`.
///
/// As in GCC, `, ## __VA_ARGS__` pastes nothing, and drops the comma if there are no such arguments.
fn paste(left: &mut Vec<Token>, right: &mut Vec<Token>) {
    let Some(last) = left.last_mut() else { return };
    if last.is(",") {
        if right.is_empty() {
            left.pop();
        }
    } else if !right.is_empty() {
        let first = right.remove(0);
        *last = Token::invented(&format!("{}{}", last.text, first.text), last);
    }
}
