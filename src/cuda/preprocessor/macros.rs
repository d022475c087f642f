//! Expands macros, and marks each token with every written text that it begins or ends.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builds::BuildConditions;
use super::token::{ExpansionLayer, OverridableMacro, PRELUDE_FILE, SpellingMark, Token, joined};

const MAX_DEPTH: usize = 48;
/// Tokens that expansion may make in all, those of arguments included.
const MAX_MADE_TOKENS: usize = 1_000_000;

struct Macro {
    name: Token,
    /// None if it is not used like a function.
    parameters: Option<Vec<Arc<str>>>,
    is_variadic: bool,
    body: Vec<Token>,
}

pub struct Macros {
    pub other_builds: BuildConditions,
    defined: FxHashMap<Arc<str>, Arc<Macro>>,
    /// For each macro that a flag or an uncompiled branch sets, the tokens of those other bodies.
    other_bodies: FxHashMap<Arc<str>, Vec<Token>>,
    /// For each use of an overridable macro, all that it may mention in some build. The first token is its name.
    pub overridable_uses: Vec<Vec<Token>>,
    /// For each macro, the tokens that stand outside of brackets in any of its bodies.
    pub unbracketed: FxHashMap<Arc<str>, Vec<Arc<str>>>,
    /// The tokens that `#` or `##` has made part of a string or of another name. An edit of them would change that too.
    pub spelled_out: Vec<Token>,
    layers: u32,
    made_tokens: usize,
    /// Whether a limit has left some macro unexpanded.
    pub has_given_up: bool,
}

impl Macro {
    /// From what follows `#define`.
    fn parse(tokens: &[Token]) -> Option<Self> {
        let (name, rest) = tokens.split_first()?;
        let has_parameters = rest.first().is_some_and(|first| first.is("(") && !first.follows_space);
        let Some(end) = rest.iter().position(|token| token.is(")")).filter(|_| has_parameters) else {
            return Some(Self { name: name.clone(), parameters: None, is_variadic: false, body: rest.to_vec() });
        };
        let names = rest[..end].iter().filter(|token| token.is_identifier());
        let mut parameters: Vec<_> = names.map(|token| token.text.clone()).collect();
        let is_variadic = rest[end - 1].is(".");
        if is_variadic && !rest[end.saturating_sub(4)].is_identifier() {
            parameters.push("__VA_ARGS__".into());
        }
        Some(Self { name: name.clone(), parameters: Some(parameters), is_variadic, body: rest[end + 1..].to_vec() })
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

    /// From what follows `#define`.
    pub fn define(&mut self, tokens: &[Token]) {
        if let Some(definition) = Macro::parse(tokens) {
            self.note_unbracketed(&definition);
            self.defined.insert(definition.name.text.clone(), Arc::new(definition));
        }
    }

    /// From what follows a `#define` or `#undef` that only some builds have.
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

    fn is_overridable(&self, definition: &Macro, used: &Token) -> bool {
        self.other_bodies.contains_key(&used.text)
            || self.other_builds.may_lack(&definition.name, used)
            || self.other_builds.is_left_to_includer(&definition.name, used)
    }

    /// The tokens, then the bodies that their macros have in any build, as if written at the first token.
    pub fn with_bodies(&self, tokens: &[Token]) -> Vec<Token> {
        let (mut all, mut opened) = (tokens.to_vec(), FxHashSet::default());
        let mut next = 0;
        while let Some(name) = all.get(next).map(|token| token.text.clone()) {
            next += 1;
            if opened.insert(name.clone()) {
                let own = self.defined.get(&name).into_iter().flat_map(|own| own.body_without_parameters());
                let bodies = own.chain(self.other_bodies.get(&name).into_iter().flatten());
                all.extend(bodies.map(|token| Token::invented(&token.text, &tokens[0])));
            }
        }
        all
    }

    pub fn undefine(&mut self, name: &str) {
        self.defined.remove(name);
    }

    pub fn is_only_in_other_builds(&self, name: &str) -> bool {
        self.other_bodies.contains_key(name) && !self.is_defined(name)
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn new_layer(&mut self) -> ExpansionLayer {
        self.layers += 1;
        ExpansionLayer(self.layers)
    }

    pub fn expand(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.expand_within(tokens, &mut Vec::new(), 0)
    }

    /// A macro among `active` is not expanded again.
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

    /// The expansion of the macro that `tokens` begin with, and how many of them it takes.
    fn expand_first(
        &mut self,
        tokens: &[Token],
        active: &mut Vec<Arc<str>>,
        depth: usize,
    ) -> Option<(Vec<Token>, usize)> {
        let name = &tokens[0];
        let definition = self.defined.get(&name.text).filter(|_| !active.contains(&name.text))?.clone();
        self.has_given_up |= depth > MAX_DEPTH || self.made_tokens > MAX_MADE_TOKENS;
        if self.has_given_up {
            return None;
        }
        let (arguments, used) = match &definition.parameters {
            None => (Vec::new(), 1),
            Some(_) if !tokens.get(1)?.is("(") => return None,
            Some(parameters) => {
                let found = arguments(tokens, if definition.is_variadic { parameters.len() } else { usize::MAX });
                // Each unclosed use would search to the end of the text.
                self.has_given_up |= found.is_none();
                found?
            }
        };
        let body = self.substitute(&definition, &arguments, name, active, depth);
        active.push(name.text.clone());
        let mut expanded = self.expand_within(&body, active, depth + 1);
        active.pop();
        if self.is_overridable(&definition, name) {
            let origin =
                Arc::new(OverridableMacro { name: name.text.clone(), has_parameters: definition.parameters.is_some() });
            for token in &mut expanded {
                token.overridable = Some(origin.clone());
            }
            let mentioned = self.with_bodies(&tokens[..used]);
            self.made_tokens += mentioned.len();
            self.overridable_uses.push(mentioned);
        }
        Some((expanded, used))
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[&[Token]],
        name: &Token,
        active: &mut Vec<Arc<str>>,
        depth: usize,
    ) -> Vec<Token> {
        // The compiler reads the arguments of `__launch_bounds__` and its like, which we leave out.
        if definition.name.file == PRELUDE_FILE && definition.body.is_empty() && !arguments.is_empty() {
            self.overridable_uses.push(self.with_bodies(&[std::slice::from_ref(name), &arguments.concat()].concat()));
        }
        let layer = self.new_layer();
        let is_hash = |position: usize| definition.body.get(position).is_some_and(|token| token.is("#"));
        let mut output: Vec<Token> = Vec::new();
        for (position, written) in definition.body.iter().enumerate().filter(|(_, token)| !token.is("#")) {
            let parameter = definition.parameters.iter().flatten().position(|parameter| *parameter == written.text);
            let argument = parameter.map(|parameter| arguments.get(parameter).copied().unwrap_or(&[]));
            let in_layer = |marks: &[SpellingMark]| -> Vec<SpellingMark> {
                marks.iter().map(|&mark| SpellingMark { layer, is_parameter: argument.is_some(), ..mark }).collect()
            };
            let is_pasted = position > 1 && is_hash(position - 1) && is_hash(position - 2);
            let is_quoted = position > 0 && is_hash(position - 1) && !is_pasted;
            if is_quoted || is_pasted || is_hash(position + 1) && is_hash(position + 2) {
                self.spelled_out.extend(argument.into_iter().flatten().cloned());
            }
            let mut made = match argument {
                None => vec![Token { follows_space: written.follows_space, ..Token::invented(&written.text, name) }],
                Some(argument) if is_quoted => vec![Token::invented(&format!("{:?}", joined(argument)), name)],
                Some(argument) if is_pasted || is_hash(position + 1) && is_hash(position + 2) => self.copy(argument),
                Some(argument) => {
                    let copy = self.copy(argument);
                    self.expand_within(&copy, active, depth + 1)
                }
            };
            if let Some(first) = made.first_mut() {
                first.opens.extend(in_layer(&written.opens));
                first.follows_space |= argument.is_some();
            }
            if let Some(last) = made.last_mut() {
                last.closes.extend(in_layer(&written.closes));
            }
            self.made_tokens += made.len().max(argument.map_or(0, <[_]>::len)) + 1;
            if is_pasted && let Some(left) = output.last_mut().filter(|left| !left.is(",")) {
                if !made.is_empty() {
                    let right = made.remove(0);
                    *left = Token::invented(&format!("{}{}", left.text, right.text), left);
                }
            } else if is_pasted && made.is_empty() {
                output.pop();
            }
            output.append(&mut made);
        }
        output
    }

    /// In layers of its own, so that no written text reaches from inside an argument to outside.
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

/// At most `most` arguments of the call that `tokens` begin with, and its length.
fn arguments(tokens: &[Token], most: usize) -> Option<(Vec<&[Token]>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 2, 0);
    for (position, token) in tokens.iter().enumerate().skip(2) {
        match &*token.text {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            ")" => {
                arguments.push(&tokens[start..position]);
                return Some((arguments, position + 1));
            }
            "," if depth == 0 && arguments.len() + 1 < most => {
                arguments.push(&tokens[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    None
}
