//! Makes each launch ask for the dynamic shared memory that its kernel now needs.

use super::draft::Draft;
use super::family::{Member, Setting};
use super::spell::{Sight, addend, operand, spell};
use crate::fix::outcome::{Enclosure, LaunchGrowth, Outcome, Reason, Refusal, Replacement, Rewrite};
use crate::model::occupancy::DEFAULT_LIMIT_BYTES;
use crate::source::{HostLaunch, Shape, Term, Tokens};

pub enum Addition<'a> {
    /// The launch must state its size by the `sizeof` of this struct, which grows by about `extra`.
    SizeOf {
        definition: Tokens,
        extra: u64,
    },
    /// `exact` bytes if the host can work them out. Else it allows for all of its memory being such rows, and `slack`.
    Rows {
        exact: Option<&'a Term>,
        row_bytes: Term,
        pad_bytes: u32,
        slack: u32,
    },
    Bytes(u32),
}

impl Draft<'_> {
    pub fn grow_launches(&mut self, member: Member<'_>, addition: &Addition<'_>) -> Outcome {
        let (family, source) = (self.family, self.family.source);
        if let Some(location) = source.unread_launch.clone() {
            return Err(Refusal { reason: Reason::Launch, location });
        } else if source.launches.is_empty() {
            return Err(family.refusal(Reason::Launch, source.function.tokens));
        } else if member.element_bytes != family.first().element_bytes || member.instance.has_unknown_types {
            return Err(family.refusal(Reason::OtherInstance, member.buffer.declarator.statement));
        } else if member.number > 0 {
            return Ok(());
        }
        let mut launches: Vec<_> = source.launches.iter().collect();
        let place = |launch: &HostLaunch| family.text.spans(launch.syntax.kernel.tokens).first().copied();
        launches.sort_by_key(|launch| place(launch));
        launches.dedup_by_key(|launch| place(launch));
        let mut extra_bytes = 0;
        for launch in &launches {
            let refusal = || family.refusal(Reason::Launch, launch.syntax.kernel.tokens);
            let mut growth = self.launch_growth(launch, launches.len() > 1).ok_or_else(refusal)?;
            let (text, bytes) = self.addition(member, launch, addition, &growth.variable).ok_or_else(refusal)?;
            let Setting { static_bytes, dynamic_bytes, block_limit, .. } = family.setting;
            let grown =
                |size: u32| u64::from(size) + bytes.max(bytes.saturating_mul(size.into()) / dynamic_bytes.max(1));
            if launch.dynamic_bytes.size().is_some_and(|size| static_bytes + grown(size) > block_limit) {
                return Err(family.refusal(Reason::Limit, launch.syntax.kernel.tokens));
            }
            (growth.addition, extra_bytes) = (text, bytes.max(extra_bytes));
            self.launches.push(growth);
        }
        self.extra_dynamic_bytes += extra_bytes;
        Ok(())
    }

    /// Its text, and its value in the profiled launch.
    fn addition(
        &self,
        member: Member<'_>,
        launch: &HostLaunch,
        addition: &Addition<'_>,
        variable: &str,
    ) -> Option<(Option<String>, u64)> {
        let on_host = |term| spell(self.family, term, Sight::Launch(launch));
        let value = |term| u64::try_from(member.instance.value(term)?).ok();
        match addition {
            Addition::SizeOf { definition: own, extra } => {
                let is_it =
                    |shape: &Shape| matches!(shape, Shape::SizeOfStruct { definition, .. } if definition == own);
                launch.dynamic_bytes.has(&is_it).then_some((None, *extra))
            }
            Addition::Bytes(bytes) => Some((Some(bytes.to_string()), (*bytes).into())),
            Addition::Rows { exact: Some(exact), .. } if let Some((text, bytes)) = on_host(exact).zip(value(exact)) => {
                Some((Some(addend(&text)), bytes))
            }
            Addition::Rows { row_bytes, pad_bytes, slack, .. } => {
                let row = match (row_bytes.constant(), on_host(row_bytes)?) {
                    (Some(_), row) => operand(&row),
                    (None, row) => format!("({0} > 0 ? {0} : 1)", addend(&row)),
                };
                let text = format!(
                    "{variable} / {row} * {pad_bytes}{}",
                    if *slack > 0 { format!(" + {slack}") } else { String::new() }
                );
                let rows = self
                    .family
                    .setting
                    .dynamic_bytes
                    .checked_div(value(row_bytes).unwrap_or(1).max(u64::from(*pad_bytes) * 4))?;
                Some((Some(text), rows * u64::from(*pad_bytes) + u64::from(*slack)))
            }
        }
    }

    fn launch_growth(&self, launch: &HostLaunch, has_company: bool) -> Option<LaunchGrowth> {
        let (text, source) = (self.family.text, self.family.source);
        let tokens = launch.statement?;
        let whole = self
            .span_of(tokens)
            .ok()
            .filter(|&whole| text.macro_around(whole).is_none() && text.written(whole).ends_with(';'));
        let statement = whole.or(self.span_of(Tokens { end: tokens.end - 1, ..tokens }).ok())?;
        let inside = |tokens| text.span_within(tokens, statement);
        let (kernel, size) =
            (inside(launch.syntax.kernel.tokens)?, inside(launch.syntax.configuration.get(2)?.tokens)?);
        // `cudaFuncSetAttribute` cannot deduce a template's arguments.
        let template = &source.function.template;
        let given = launch.syntax.kernel.arguments.as_ref().map(Vec::len);
        let is_named_in_full = template.is_empty()
            || given.is_some_and(|given| template.iter().skip(given).all(|each| each.value.is_some()));
        let is_overloaded = source.unit.items.functions.get(&source.name)?.len() > 1;
        let variable = format!("{}_shared_bytes", source.name);
        if !is_named_in_full
            || is_overloaded
            || !text.mentions(&variable).is_empty()
            || text.macro_around(statement).is_some()
            || !self.was_compiled(text.path(statement))
        {
            return None;
        }
        let has_opted_in = !text.mentions("cudaFuncAttributeMaxDynamicSharedMemorySize").is_empty();
        let fixed_bytes =
            launch.dynamic_bytes.size().filter(|_| !has_opted_in && source.instances.len() == 1 && !has_company);
        let indentation = text.preceding(statement).rsplit('\n').next()?;
        let is_alone = text.tokens[tokens.start.checked_sub(1)?].is("{") && text.tokens.get(tokens.end)?.is("}");
        Some(LaunchGrowth {
            file: text.path(statement).clone(),
            kernel: text.written(kernel).to_owned(),
            size: text.positions(size),
            size_text: text.written(size).to_owned(),
            addition: None,
            variable,
            room: fixed_bytes
                .and_then(|bytes| DEFAULT_LIMIT_BYTES.checked_sub(u64::from(bytes) + self.family.setting.static_bytes)),
            statement: text.positions(statement),
            separator: if indentation.trim().is_empty() { format!("\n{indentation}") } else { " ".to_owned() },
            enclosure: match whole {
                None => Enclosure::DoWhile,
                Some(_) if is_alone => Enclosure::None,
                Some(_) => Enclosure::Braces,
            },
        })
    }
}

/// All the replacements of some rewrites of one kernel, which add up at its launches.
pub fn replacements<'a>(rewrites: impl Iterator<Item = &'a Rewrite> + Clone, extra_bytes: u64) -> Vec<Replacement> {
    let mut all: Vec<_> = rewrites.clone().flat_map(|rewrite| rewrite.replacements.iter().cloned()).collect();
    let mut growths: Vec<_> = rewrites.flat_map(|rewrite| &rewrite.launches).collect();
    growths.sort_by_key(|growth| (&growth.file, growth.size.start));
    for of_launch in growths.chunk_by(|a, b| (&a.file, &a.size) == (&b.file, &b.size)) {
        let LaunchGrowth { file, kernel, size, size_text, variable, room, statement, separator, enclosure, .. } =
            of_launch[0];
        let mut replace = |range, text| all.push(Replacement { file: file.clone(), range, text });
        let additions: Vec<_> = of_launch.iter().filter_map(|growth| growth.addition.as_deref()).collect();
        let sum = additions.join(" + ");
        if room.is_some_and(|room| extra_bytes <= room) && !sum.contains(variable) {
            if !additions.is_empty() {
                replace(size.clone(), format!("{} + {sum}", addend(size_text)));
            }
            continue;
        }
        let mut statements = vec![format!("size_t {variable} = {size_text};")];
        statements.extend((!additions.is_empty()).then(|| format!("{variable} += {sum};")));
        if room.is_none_or(|room| extra_bytes > room) {
            statements.push(format!(
                "cudaFuncSetAttribute({kernel}, cudaFuncAttributeMaxDynamicSharedMemorySize, {variable});"
            ));
        }
        let inside = match (enclosure, separator.chars().last()) {
            (Enclosure::None, _) => separator.clone(),
            _ if !separator.starts_with('\n') => separator.clone(),
            (_, Some('\t')) => format!("{separator}\t"),
            _ => format!("{separator}    "),
        };
        let (opening, closing) = match enclosure {
            Enclosure::None => (String::new(), None),
            Enclosure::Braces => (format!("{{{inside}"), Some(format!("{separator}}}"))),
            Enclosure::DoWhile => (format!("do {{{inside}"), Some(format!(";{separator}}} while (0)"))),
        };
        replace(statement.start..statement.start, format!("{opening}{}{inside}", statements.join(&inside)));
        replace(size.clone(), variable.clone());
        if let Some(closing) = closing {
            replace(statement.end..statement.end, closing);
        }
    }
    all.sort_by_key(|each| (each.file.clone(), each.range.start, each.range.end));
    all
}
