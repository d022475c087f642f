//! Collects changes to the text, and accepts one only if everything that reaches that text wants it.

use std::collections::{BTreeMap, BTreeSet};

use super::buffer_group::{BufferGroup, GroupMember};
use crate::cuda::{
    Call, FileSpan, FunctionVisit, KernelInstance, Linkage, Pin, StatementKind, Term, TermSite, TokenRange,
    is_identifier, is_identifier_character,
};
use crate::fix::outcome::{EditStyle, MemoryGrowth, Refusal, RefusalReason, Replacement, Rewrite, RewriteResult};
use crate::profile::{Location, Provenance};

/// A term in the instance of this number.
pub type InstanceTerm<'a> = (usize, &'a Term);
pub type TextEdit = (FileSpan, String);

/// Where a new name is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameScope {
    File,
    Kernel,
}

struct EditRequest {
    pieces: Vec<TextEdit>,
    sites: BTreeSet<(usize, TermSite)>,
}

pub struct RewriteDraft<'a> {
    pub group: &'a BufferGroup<'a>,
    requests: BTreeMap<FileSpan, EditRequest>,
    /// New text that no other context has a say in.
    additions: Vec<TextEdit>,
    /// What must hold of the constants, as C.
    conditions: BTreeSet<String>,
    pub growth: MemoryGrowth,
}

impl<'a> RewriteDraft<'a> {
    pub fn new(group: &'a BufferGroup<'a>) -> Self {
        Self {
            group,
            requests: BTreeMap::new(),
            additions: Vec::new(),
            conditions: BTreeSet::new(),
            growth: MemoryGrowth::default(),
        }
    }

    pub fn span(&self, site: TermSite) -> RewriteResult<FileSpan> {
        let text = self.group.text;
        let span = text.spans(site.tokens).get(site.macros).copied();
        let span = span.ok_or_else(|| self.group.refusal(RefusalReason::SharedCode, site.tokens))?;
        // Another build has its own body for an overridable macro, which an edit of this one would not reach.
        match text.overridable_macro(site.tokens) {
            Some((origin, whole))
                if whole.contains(site.tokens)
                    && (whole != site.tokens || text.macro_around(span) == Some(&origin.name)) =>
            {
                Err(self.group.refusal(RefusalReason::Pinned(Pin::Overridable), site.tokens))
            }
            _ => Ok(span),
        }
    }

    pub fn place_of(&self, term: &Term) -> RewriteResult<(TermSite, FileSpan)> {
        let site = term
            .site
            .ok_or_else(|| self.group.refusal(RefusalReason::Index, self.group.first().buffer.declarator.statement))?;
        Ok((site, self.span(site)?))
    }

    pub fn span_of(&self, tokens: TokenRange) -> RewriteResult<FileSpan> {
        self.span(TermSite { tokens, macros: 0, visit: None })
    }

    /// For terms that are written as `[a][b]`: the site and the span of all that, and the span of each.
    pub fn brackets(&self, terms: &[&Term]) -> RewriteResult<(TermSite, FileSpan, Vec<FileSpan>)> {
        let (first, last) = (self.place_of(terms[0])?.0, self.place_of(terms[terms.len() - 1])?.0);
        let site = TermSite {
            tokens: TokenRange { start: first.tokens.start.saturating_sub(1), end: last.tokens.end + 1 },
            ..first
        };
        let whole = self.span(site)?;
        let spans =
            terms.iter().map(|term| self.group.text.span_within(term.site?.tokens, whole)).collect::<Option<_>>();
        Ok((site, whole, spans.ok_or_else(|| self.group.refusal(RefusalReason::SharedCode, site.tokens))?))
    }

    /// C++ evaluates subscripts from left to right, which matters if one of them changes something.
    pub fn check_order_is_free(&self, subscripts: &[&Term]) -> RewriteResult {
        let mut written = subscripts.iter().filter(|term| !term.is_pure()).filter_map(|term| term.site);
        match written.find(|site| self.group.text.may_have_effects(site.tokens)) {
            Some(site) => Err(self.group.refusal(RefusalReason::Index, site.tokens)),
            None => Ok(()),
        }
    }

    /// Asks for `pieces` on behalf of one site, which lies at `span`. With none, it asks that the text stays.
    pub fn request(&mut self, instance: usize, site: TermSite, span: FileSpan, pieces: Vec<TextEdit>) -> RewriteResult {
        let request =
            self.requests.entry(span).or_insert_with(|| EditRequest { pieces: pieces.clone(), sites: BTreeSet::new() });
        request.sites.insert((instance, site));
        match request.pieces == pieces {
            true => Ok(()),
            false if instance > 0 => Err(self.group.refusal(RefusalReason::OtherInstance, site.tokens)),
            false => Err(self.group.refusal(RefusalReason::SharedCode, site.tokens)),
        }
    }

    /// `change` is given the text as it is written.
    pub fn replace(
        &mut self,
        (instance, term): InstanceTerm<'_>,
        change: impl FnOnce(&str) -> String,
    ) -> RewriteResult {
        let (site, span) = self.place_of(term)?;
        self.request(instance, site, span, vec![(span, change(self.group.text.written(span)))])
    }

    /// It leaves the text between alone, so that other edits can lie there.
    pub fn wrap(&mut self, (instance, term): InstanceTerm<'_>, before: &str, after: &str) -> RewriteResult {
        let (site, span) = self.place_of(term)?;
        self.request(instance, site, span, vec![(span.before(), before.to_owned()), (span.after(), after.to_owned())])
    }

    pub fn add(&mut self, span: FileSpan, text: String) {
        if !self.additions.contains(&(span, text.clone())) {
            self.additions.push((span, text));
        }
    }

    /// Each buffer of the profiled instance adds its own text after a span, and the other instances must agree.
    pub fn append(&mut self, member: GroupMember<'_>, span: FileSpan, text: String) -> RewriteResult {
        if self.misbinds_a_macro(&format!("{} + 0", self.group.text.written(span))) {
            return Err(self.group.refusal(RefusalReason::BareMacro, member.buffer.declarator.statement));
        }
        let piece = (span.after(), text);
        if member.number == 0 {
            self.additions.push(piece);
        } else if !self.additions.contains(&piece) {
            return Err(self.group.refusal(RefusalReason::OtherInstance, member.buffer.declarator.statement));
        }
        Ok(())
    }

    /// Puts a statement or an item before another, above its comments and pragmas.
    pub fn add_before(&mut self, tokens: TokenRange, text: &str) -> RewriteResult {
        let mut span = self.span_of(tokens)?.before();
        // Text that only some builds compile would leave the others without it.
        if self.group.text.may_lack(tokens, self.group.source.function.tokens)
            || self.group.text.follows_unfinished_code(tokens.start)
        {
            return Err(self.group.refusal(RefusalReason::Pinned(Pin::NotCompiled), tokens));
        }
        if self.group.text.macro_around(span).is_some() {
            return Err(self.group.refusal(RefusalReason::SharedCode, tokens));
        }
        let preceding = self.group.text.preceding(span);
        let indentation = preceding.rsplit('\n').next().unwrap_or_default();
        if !indentation.trim().is_empty() {
            // A comment in the text must end before the rest of the line goes on.
            let separator = if text.contains("//") { "\n" } else { " " };
            self.add(span, format!("{}{separator}", text.trim_end()));
            return Ok(());
        }
        let above = preceding.strip_suffix(indentation).unwrap_or_default().split_inclusive('\n').rev();
        let belongs = |line: &&str| ["//", "#pragma unroll"].iter().any(|start| line.trim_start().starts_with(start));
        let attached: usize = above.take_while(belongs).map(str::len).sum();
        // A comment that starts the file is the file's.
        span.start -= indentation.len() + if attached + indentation.len() < preceding.len() { attached } else { 0 };
        span.end = span.start;
        let indented = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("{indentation}{line}\n") };
        self.add(span, text.split('\n').map(indented).collect());
        Ok(())
    }

    /// The same, for a text that is made for each instance. All must agree.
    pub fn add_before_in_every_instance(
        &mut self,
        member: GroupMember<'_>,
        tokens: TokenRange,
        text: &str,
    ) -> RewriteResult {
        let known = self.additions.len();
        self.add_before(tokens, text)?;
        if member.number > 0 && self.additions.len() > known {
            return Err(self.group.refusal(RefusalReason::OtherInstance, member.buffer.declarator.statement));
        }
        Ok(())
    }

    /// Puts a function before the outermost item that has its first call.
    pub fn define(&mut self, first_call: TokenRange, comment: &str, function: &str) -> RewriteResult {
        let item = self.group.source.unit.items.outermost.iter().find(|item| item.contains(first_call));
        // A file that tests for nvcc is also read by a host compiler.
        let is_read_by_host =
            ["__CUDACC__", "__NVCC__"].iter().any(|name| self.group.text.aside_with(name, |_| true).is_some());
        let qualifiers =
            if is_read_by_host { "#ifdef __CUDACC__\n__host__ __device__\n#endif\n" } else { "__host__ __device__ " };
        self.add_before(*item.unwrap_or(&first_call), &format!("// {comment}\n{qualifiers}constexpr {function}\n"))
    }

    pub fn require(&mut self, condition: String) {
        self.conditions.insert(condition);
    }

    /// The statements of the kernel's outermost block.
    pub fn kernel_statements(&self) -> impl Iterator<Item = TokenRange> + use<'a> {
        let statements = match &self.group.source.function.body.action {
            StatementKind::Block(statements) => &statements[..],
            _ => &[],
        };
        statements.iter().map(|statement| statement.tokens)
    }

    /// The statement before which conditions are asserted.
    pub fn place_of_conditions(&self) -> TokenRange {
        let declaration = self.group.first().buffer.declarator.statement;
        let own = self.kernel_statements().find(|statement| statement.contains(declaration));
        own.or(self.kernel_statements().next()).unwrap_or(declaration)
    }

    /// A name that the unit does not have yet, and that no patch of another kernel takes.
    pub fn fresh_name(&self, ending: &str, scope: NameScope) -> String {
        let (text, first) = (self.group.text, self.group.first());

        let root = &first.instance.buffer(first.buffer.root).declarator.name;
        let names: Vec<_> = self.group.profiled_members().map(|member| member.buffer.name.replace('.', "_")).collect();
        let is_whole_root = first.instance.uses.iter().all(|each| {
            first.instance.buffer(each.buffer).root != first.buffer.root
                || self.group.profiled_members().any(|member| member.id == each.buffer)
        });
        let has_one_root = self.group.profiled_members().all(|member| member.buffer.root == first.buffer.root);
        let mut name = match &names[..] {
            [_, _, ..] if is_whole_root && has_one_root => root.clone(),
            [first, _, _, ..] => format!("{first}_group"),
            _ => names.join("_"),
        };
        let kernels = self.group.source.unit.items.functions.values().flatten().filter(|function| function.is_kernel);
        if kernels.count() > 1 && scope == NameScope::File {
            name = format!("{}_{name}", self.group.source.name);
        }
        name = format!("{name}_{ending}");
        let file = self.group.location(self.group.source.function.tokens).file;
        let unit = &self.group.source.unit;
        while !text.mentions(&name).is_empty()
            || text.is_macro(&name)
            || unit.mention_out_of_sight(&name, &file, Linkage::Included).is_some()
        {
            name.push('_');
        }
        name
    }

    /// Whether the sites are all the contexts in which the compiler sees a span.
    pub fn covers(&self, span: FileSpan, sites: &BTreeSet<(usize, TermSite)>) -> bool {
        let copies: BTreeSet<_> = sites.iter().map(|(_, site)| site.tokens).collect();
        let instances = &self.group.source.instances;
        let is_in_every_visit = |&(number, site): &(usize, TermSite)| {
            let Some(visit) = site.visit else { return true };
            let Some(call) = instances[number].calls.get(visit.0) else { return false };
            // A file that is included in the middle of a function may be a part of other functions too.
            let is_in_fragment =
                self.group.location(site.tokens).file != self.group.location(call.function.tokens).file;
            if is_in_fragment || site.tokens.start < call.function.body.tokens.start && self.has_prototype(call) {
                return false;
            }
            instances.iter().enumerate().all(|(number, instance)| {
                let mut visits = (0..instance.calls.len())
                    .filter(|&other| instance.calls[other].function.tokens == call.function.tokens);
                visits.all(|other| {
                    sites.contains(&(number, TermSite { visit: Some(FunctionVisit(other)), ..site }))
                        && self.is_private(instance, FunctionVisit(other))
                })
            })
        };
        copies.len() == self.group.text.copies(span)
            && sites.iter().all(is_in_every_visit)
            && self.is_private_macro(span)
    }

    /// Whether a function's parameters are also written somewhere else.
    fn has_prototype(&self, call: &Call) -> bool {
        let (text, items) = (self.group.text, &self.group.source.unit.items);
        let Some(name) = &call.name else { return false };
        let declarations = text.mentions(name).iter().filter(|&&at| items.is_function_name(at)).count();
        declarations > items.functions.get(name).map_or(0, Vec::len)
    }

    /// Whether nothing but this kernel calls the function of a visit.
    fn is_private(&self, instance: &KernelInstance, visit: FunctionVisit) -> bool {
        let call = &instance.calls[visit.0];
        let Some((caller, _)) = call.caller else { return true };
        let is_known = |at: &usize| {
            let calls = instance.calls.iter().filter_map(Call::name_at_call);
            calls
                .chain(self.group.source.unit.items.function_names.iter().copied())
                .any(|name| name.range().contains(at))
        };
        let is_only_ours = |name: &String| {
            self.group.text.mentions(name).iter().all(is_known)
                && self.group.source.unit.function_out_of_sight(name).is_none()
        };
        call.name.as_ref().is_none_or(is_only_ours) && self.is_private(instance, caller)
    }

    /// True too if the span is in no macro's body.
    fn is_private_macro(&self, span: FileSpan) -> bool {
        let Some(name) = self.group.text.macro_around(span) else { return true };
        let (unit, file) = (&self.group.source.unit, self.group.text.path(span));
        unit.mention_out_of_sight(name, file, Linkage::Included).is_none()
    }

    /// Whether new text has a macro without brackets, whose operators may bind to their new neighbours.
    pub fn misbinds_a_macro(&self, new: &str) -> bool {
        let is_plain_sum =
            new.split_once(" + ").is_some_and(|(name, number)| is_identifier(name) && number.parse::<u32>().is_ok());
        let harmless = if is_plain_sum { "+-*/%" } else { "" };
        let code = new.lines().filter(|line| !line.trim_start().starts_with("//"));
        let mut words = code.flat_map(|line| line.split(|c| !is_identifier_character(c)));
        words.any(|word| self.group.text.bare_operators(word).contains(|operator| !harmless.contains(operator)))
    }

    pub fn finish(mut self, style: EditStyle) -> RewriteResult<Rewrite> {
        if !self.conditions.is_empty() {
            let all: Vec<_> = std::mem::take(&mut self.conditions).into_iter().collect();
            let name = &self.group.first().buffer.name;
            let assertion = format!("static_assert({}, \"the layout of {name} relies on this\");", all.join(" && "));
            self.add_before(self.place_of_conditions(), &assertion)?;
        }
        let text = self.group.text;
        let mut pieces = self.additions.clone();
        for (&span, request) in self.requests.iter().filter(|(_, request)| !request.pieces.is_empty()) {
            if let Some((_, site)) = request.sites.first().filter(|_| !self.covers(span, &request.sites)) {
                return Err(self.group.refusal(RefusalReason::SharedCode, site.tokens));
            }
            pieces.extend(request.pieces.iter().cloned());
        }
        pieces.sort_by_key(|&(span, _)| span);
        if let Some(&(span, _)) = pieces.iter().find(|(_, new)| self.misbinds_a_macro(new)) {
            let location = Location { file: text.path(span).clone(), line: text.positions(span).start.line };
            return Err(Refusal { reason: RefusalReason::BareMacro, location });
        }
        let replacement = |(span, text_after): TextEdit| Replacement {
            file: text.path(span).clone(),
            range: text.positions(span),
            text: text_after,
        };
        let replacements: Vec<_> =
            pieces.into_iter().filter(|(span, after)| text.written(*span) != after).map(replacement).collect();
        for (position, each) in replacements.iter().enumerate() {
            if replacements[..position].iter().any(|earlier| earlier.overlaps(each)) {
                return Err(Refusal { reason: RefusalReason::Index, location: each.location() });
            } else if !self.was_compiled(&each.file) {
                return Err(Refusal { reason: RefusalReason::UnknownFile, location: each.location() });
            }
        }
        if self.growth.room.is_some_and(|room| self.growth.most_bytes > room) {
            return Err(self.group.refusal(RefusalReason::Limit, self.group.first().buffer.declarator.statement));
        }
        let shares_bytes = self.group.members.iter().any(|member| member.buffer.is_reused);
        Ok(Rewrite { style, replacements, growth: self.growth, shares_bytes })
    }

    pub fn was_compiled(&self, file: &str) -> bool {
        let provenance = self.group.source.unit.sources.0.get(file).map(|source| &source.provenance);
        matches!(provenance, Some(Provenance::Embedded | Provenance::Disk(_)))
    }
}
