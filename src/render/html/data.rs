//! What the page's script shows, already in words.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Error, Value, json};

use crate::diagnose::{Analysis, BankMap, Diagnosis, Group, Line, Point, Verdict};
use crate::fix::Fix;
use crate::profile::file_name;
use crate::render::banks::phase_title;
use crate::render::excerpt::{Excerpt, Row, excerpts};
use crate::render::explain::instruction_cells;
use crate::render::heat::Heat;
use crate::render::names::Names;
use crate::render::phrases::{self, multiple, or_unknown};
use crate::render::plot::grid::axes;
use crate::render::words::{count, counted, percent, percent_range, some_of};
use crate::render::{cause, findings, fix};

/// Once the parts are this large, the kernels further down keep their verdicts and lose their source.
const MAX_PART_BYTES: usize = 6 << 20;
const MAX_INSTRUCTIONS_OF_LINE: usize = 48;

#[derive(Serialize)]
pub struct Page<'a> {
    summary: String,
    warnings: Vec<String>,
    sources_read: &'a [&'a str],
    heat: Vec<Value>,
    kernels: Vec<Value>,
    /// Excerpts, lines and bank maps, which kernels name by position and often share.
    parts: Vec<Box<RawValue>>,
}

impl<'a> Page<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>) -> Result<Self, Error> {
        let mut builder = Builder {
            diagnosis,
            names: Names::of(diagnosis),
            with_input: phrases::has_several_inputs(diagnosis),
            parts: Vec::new(),
            known: FxHashMap::default(),
            bytes: 0,
        };
        let kernels = diagnosis.groups.iter().map(|group| builder.kernel(group)).collect::<Result<_, _>>()?;
        let inputs: BTreeSet<_> = diagnosis.launches.iter().map(|analysis| file_name(analysis.input())).collect();
        let inputs = some_of(inputs.into_iter().map(str::to_owned).collect());
        let heat = |(level, label)| json!({"label": label, "rgb": Heat(level).rgb(), "dark": Heat(level).is_dark()});
        Ok(Self {
            summary: format!("{} in {inputs}", counted(diagnosis.launches.len() as u64, "launch")),
            warnings: phrases::warnings(diagnosis.profiles),
            sources_read: &diagnosis.sources_read,
            heat: Heat::LABELS.into_iter().enumerate().map(heat).collect(),
            kernels,
            parts: builder.parts,
        })
    }
}

struct Builder<'a> {
    diagnosis: &'a Diagnosis<'a>,
    names: Names,
    with_input: bool,
    parts: Vec<Box<RawValue>>,
    known: FxHashMap<String, usize>,
    bytes: usize,
}

impl Builder<'_> {
    fn part(&mut self, value: &Value) -> Result<usize, Error> {
        let raw = to_raw_value(value)?;
        let position = *self.known.entry(raw.get().to_owned()).or_insert(self.parts.len());
        if position == self.parts.len() {
            self.bytes += raw.get().len();
            self.parts.push(raw);
        }
        Ok(position)
    }

    fn kernel(&mut self, group: &Group) -> Result<Value, Error> {
        let analysis = &self.diagnosis.launches[group.worst];
        let (lead, sentence) = phrases::headline(analysis);
        let stake =
            analysis.worth.time_saved.filter(|_| analysis.verdict() == Verdict::AddressConflicts).map(percent_range);
        let has_room = self.bytes < MAX_PART_BYTES;
        Ok(json!({
            "id": format!("k{}", group.worst),
            "name": self.names.short(analysis.kernel()),
            "full": self.part(&json!(analysis.kernel()))?,
            "about": phrases::circumstances(analysis, group.members.len(), self.with_input),
            "grid": analysis.launch.grid.map(|grid| grid.to_string()),
            "verdict": analysis.verdict(),
            "label": phrases::label(analysis),
            "stake": stake,
            "lead": lead,
            "sentence": sentence,
            "details": has_room.then(|| self.details(group, analysis)).transpose()?,
        }))
    }

    fn details(&mut self, group: &Group, analysis: &Analysis<'_>) -> Result<usize, Error> {
        let ledger = analysis.figures.ledger.as_ref().map(|ledger| {
            let entry = |(kind, number, words)| json!({"kind": kind, "count": count(number), "share": number as f64 / ledger.counter.max(1) as f64, "words": words});
            json!({"title": phrases::ledger_title(ledger), "entries": phrases::ledger_entries(analysis, ledger).into_iter().map(entry).collect::<Vec<_>>()})
        });
        let fixes = analysis.fixes().chunk_by(Fix::is_alternative_to);
        let fixes: Vec<Vec<_>> = fixes.map(|alternatives| alternatives.iter().map(fix::paragraph).collect()).collect();
        let notes: Vec<_> =
            phrases::notes(analysis).map(|finding| (finding.code(), findings::message(finding))).collect();
        let excerpts =
            excerpts(analysis).iter().map(|excerpt| self.excerpt(analysis, excerpt)).collect::<Result<Vec<_>, _>>()?;
        let worst = analysis.lines.first().filter(|line| line.has_excess() || line.hidden_excess() > 0).map(|line| json!({"place": line.place.to_string(), "summary": cause::summary(line), "cause": cause::of_line(line)}));
        let plot = plot(&self.diagnosis.points_of(group.worst)).map(|plot| self.part(&plot)).transpose()?;
        self.part(&json!({"worst": worst, "fixes": fixes, "ledger": ledger, "evidence": phrases::evidence(&analysis.figures), "notes": notes, "excerpts": excerpts, "plot": plot}))
    }

    fn excerpt(&mut self, analysis: &Analysis<'_>, excerpt: &Excerpt<'_>) -> Result<usize, Error> {
        let row = |row: &Row<'_>| {
            Ok(json!([
                row.number,
                self.part(&json!(row.text))?,
                row.after_gap,
                row.line.map(|line| self.line(analysis, line)).transpose()?
            ]))
        };
        let rows = excerpt.rows.iter().map(row).collect::<Result<Vec<_>, Error>>()?;
        self.part(&json!({"file": excerpt.file, "rows": rows}))
    }

    fn line(&mut self, analysis: &Analysis<'_>, line: &Line) -> Result<usize, Error> {
        let instructions: Vec<_> =
            analysis.instructions_of(line).take(MAX_INSTRUCTIONS_OF_LINE).map(instruction_cells).collect();
        let fix = analysis.fixes_of(line).next();
        let after =
            line.picture.as_ref().zip(fix).and_then(|(picture, fix)| picture.under(&fix.placement(&picture.request)));
        let maps = [line.picture.as_deref(), after.as_ref()]
            .map(|picture| picture.map(|picture| self.part(&bank_map(&picture.map()))).transpose());
        let [now, after] = maps;
        self.part(&json!({
            "place": line.place.to_string(),
            "heat": Heat::of(line.cost),
            "requests": or_unknown(line.requests, count),
            "multiple": multiple(line.cost),
            "share": line.share.unwrap_or(0.0),
            "percent": line.has_excess().then(|| or_unknown(line.share, percent)),
            "summary": cause::summary(line),
            "cause": cause::of_line(line),
            "saving": line.time_saved.map(percent_range),
            "more": line.accesses.len().saturating_sub(instructions.len()),
            "instructions": instructions,
            "fix": fix.map(fix::change),
        "cautions": fix.map_or(Vec::new(), |fix| fix.cautions.iter().map(fix::caution).collect()),
            "now": now?,
            "after": after?,
        }))
    }
}

fn bank_map(map: &BankMap) -> Value {
    let phases = map.phases.iter().enumerate().map(|(position, phase)| {
        let cells = phase
            .cells
            .iter()
            .map(|cell| json!([cell.bank, cell.span, cell.depth, cell.lanes, Heat::of_ways(cell.ways)]));
        json!({"title": phase_title(map, position), "cells": cells.collect::<Vec<_>>()})
    });
    json!({"total": counted(map.wavefronts.into(), "wavefront"), "banks": map.banks, "phases": phases.collect::<Vec<_>>()})
}

/// Everything in fractions of the plot's sides.
fn plot(points: &[Point]) -> Option<Value> {
    let (across, up) = axes(points);
    let rounded = |place: f64| (place * 1000.0).round() / 1000.0;
    let series = |value: fn(&Point) -> Option<f64>| -> Vec<_> {
        points
            .iter()
            .filter_map(|point| Some([across.place(point.blocks as f64), up.place(value(point)?)].map(rounded)))
            .collect()
    };
    let titles: Vec<_> = points
        .iter()
        .filter_map(|point| {
            Some(format!("{}: {}", counted(point.blocks, "block"), counted(point.hardware_conflicts?, "conflict")))
        })
        .collect();
    (points.len() > 1 && !titles.is_empty()).then(|| {
        json!({
            "across": across.ticks(false).map(|(place, label)| (rounded(place), label)).collect::<Vec<_>>(),
            "up": up.ticks(true).map(|(place, label)| (rounded(place), label)).collect::<Vec<_>>(),
            "counter": series(|point| Some(point.hardware_conflicts? as f64)),
            "titles": titles,
            "addresses": series(|point| Some(point.addresses? as f64)),
            "model": series(|point| Some(point.expected_counter()?.estimate)),
            "low": series(|point| Some(point.expected_counter()?.low)),
            "high": series(|point| Some(point.expected_counter()?.high)),
        })
    })
}
