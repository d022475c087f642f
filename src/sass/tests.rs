//! The decoder against nvdisasm. `scripts/check-decoder` runs this on a full listing and keeps one
//! instruction of each shape as test data.

use std::collections::BTreeMap;

use super::decode::decode;
use super::parse::parse;
use super::*;

/// Registers and predicates that an instruction overwrites.
fn overwritten(instruction: &Instruction) -> (Vec<Register>, Vec<Predicate>) {
    let sets = instruction.sets.iter().copied().filter(|predicate| !predicate.is_constant());
    (instruction.overwritten().filter(|&register| register != Register::Zero).collect(), sets.collect())
}

/// All that replay reads of an instruction which it computes.
fn meaning(instruction: &Instruction) -> String {
    let mut modifiers: Vec<_> = instruction.modifiers.iter().collect();
    let mut sources = instruction.sources.to_vec();
    match instruction.action() {
        _ if instruction.has(Modifier::Other) => return "unknown".into(),
        // The aliases of `IMAD` hide its sign, which the low word does not depend on.
        Action::MultiplyAdd if instruction.which(&[Modifier::Wide, Modifier::Hi]).is_none() => {
            modifiers.retain(|&modifier| modifier != Modifier::U32);
        }
        Action::Branch | Action::Call | Action::Return | Action::IndirectBranch | Action::Exit | Action::Diverge => {
            sources.retain(|source| matches!(source, Operand::Target(_) | Operand::Barrier(_)));
        }
        _ => {}
    }
    let sets = [0, 1].map(|n| instruction.sets.get(n).copied().unwrap_or(Predicate::TRUE));
    format!(
        "{modifiers:?} {sets:?} {sources:?} {:?} {:?}",
        instruction.absolute,
        [0, 1, 2].map(|n| instruction.test(n))
    )
}

fn difference(arch: Arch, offset: Offset, bits: u128, text: &str) -> Option<String> {
    let Some(ours) = decode(bits, arch, offset) else { return Some("not decoded".into()) };
    let Some(theirs) = parse(text, 0) else { return Some("not parsed".into()) };
    let (our_registers, our_sets) = overwritten(&ours);
    let (their_registers, their_sets) = overwritten(&theirs);
    let zero = |source: &Operand| matches!(source, Operand::Register { register: Register::Zero, .. });
    let computed = match ours.action() {
        // A NaN is printed without its bits.
        _ if text.contains("QNAN") => false,
        Action::HalfMultiplyAdd => theirs.sources.len() == 3 && theirs.sources[..2].iter().all(zero),
        action => !matches!(
            action,
            Action::Opaque
                | Action::BlockBarrier
                | Action::Data
                | Action::Elect
                | Action::Shared(_)
                | Action::Generic(_)
        ),
    };
    if ours.encoding.name != theirs.encoding.name {
        Some(format!("named {}", ours.encoding.name))
    } else if (ours.guard.index, ours.guard.negated) != (theirs.guard.index, theirs.guard.negated) {
        Some(format!("guarded by {}", ours.guard))
    } else if our_sets != their_sets || !their_registers.iter().all(|register| our_registers.contains(register)) {
        Some(format!("overwrites {our_registers:?} {our_sets:?}"))
    } else if our_registers != their_registers && (ours.action() != Action::Data || ours.counted_width.is_some()) {
        Some(format!("overwrites more: {our_registers:?}"))
    } else if matches!(ours.action(), Action::BulkCopy { .. }) {
        (ours.sources[..] != theirs.sources[..2]).then(|| format!("copies {:?}", ours.sources))
    } else if ours.shared_op().is_some() {
        let is_wrong = |read: &Instruction| read.is_printable() && read.to_string() != text;
        (is_wrong(&ours) || is_wrong(&theirs) || theirs.is_printable() && !ours.is_printable())
            .then(|| format!("prints as {ours} and {theirs}"))
    } else if computed && ours.action() == Action::HalfMultiplyAdd {
        (ours.source(2) != theirs.source(2)).then(|| format!("loads {:?}, not {:?}", ours.source(2), theirs.source(2)))
    } else {
        (computed && meaning(&ours) != meaning(&theirs))
            .then(|| format!("means {}, not {}", meaning(&ours), meaning(&theirs)))
    }
}

#[test]
fn decoder_agrees_with_nvdisasm() {
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/nvdisasm.tsv");
    let listing = std::fs::read_to_string(std::env::var("NVDISASM_LISTING").unwrap_or(kept.into())).unwrap();
    let mut failures = BTreeMap::new();
    for row in listing.lines() {
        let [arch, offset, bits, text] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row: {row}") };
        let (offset, bits) = (u32::from_str_radix(offset, 16).unwrap(), u128::from_str_radix(bits, 16).unwrap());
        if let Some(difference) = difference(arch.parse().unwrap(), Offset(offset), bits, text) {
            failures.entry(opcode(text)).or_insert(format!("{row}: {difference}"));
        }
    }
    assert!(listing.lines().count() > 1000);
    assert!(failures.is_empty(), "{}", failures.into_values().collect::<Vec<_>>().join("\n"));
}

#[test]
fn unknown_code_is_never_guessed() {
    let nop = FunctionCode::Binary(0x7918_u128.to_le_bytes().to_vec());
    assert!(Listing::new(&nop, Some(Arch(90))).at(Offset(0)).is_some());
    for arch in [Some(Arch(61)), Some(Arch(130)), None] {
        assert!(Listing::new(&nop, arch).at(Offset(0)).is_none());
    }
    assert!(decode(0x71ff, Arch(90), Offset(0)).is_none());
    let unlisted = decode::unlisted(7 << 84 | 2 << 81 | 6 << 16 | 0x71ff, Arch(90));
    let registers = [Register::General(6), Register::General(7), Register::Uniform(6), Register::Uniform(7)];
    assert_eq!(
        overwritten(&unlisted),
        (registers.into(), [false, true].map(|uniform| Predicate::new(2, uniform, false)).into())
    );
    let future = parse("FUTURE.OP P1, R4, R2, R3", 0).unwrap();
    assert_eq!(overwritten(&future), ((4..8).map(Register::General).collect(), vec![Predicate::new(1, false, false)]));
}

#[test]
fn a_copy_reads_alike_in_ncus_order_and_in_nvdisasms() {
    let from_page = parse("LDGSTS.E.BYPASS.128 desc[UR12][R8.64], [R13+0x800]", 0).unwrap();
    assert_eq!(from_page.to_string(), "LDGSTS.E.BYPASS.128 [R13+0x800], desc[UR12][R8.64]");
}
