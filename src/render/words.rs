//! These functions write numbers, lists and small enums as they stand in a sentence. All of `render` uses them, so that
//! a figure reads the same in every format.

use crate::analysis::explain::{CounterPart, EditPlace};
use crate::gpu::Estimate;
use crate::gpu::arbitration::CompetingTraffic;
use crate::gpu::timing::Limit;

/// Writes a number with commas between the thousands: `16,414,184`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Writes a number with its noun, in the plural where needed: `4 loads`, `1 launch`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = if number == 1 {
        ""
    } else if noun.ends_with("ch") || noun.ends_with("ss") {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", count(number))
}

/// Writes an estimated count to two significant digits: `57,000`.
pub fn roughly(number: f64) -> String {
    let step = 10_f64.powf((number.max(10.0).log10().floor() - 1.0).max(0.0));
    count(((number / step).round() * step) as u64)
}

/// Writes an estimated count with its range: `about 45,000 (9,200 to 220,000)`.
pub fn rough_range(estimate: Estimate) -> String {
    if estimate.high == 0.0 {
        return "about 0".into();
    }
    format!("about {} ({} to {})", roughly(estimate.estimate), roughly(estimate.low), roughly(estimate.high))
}

/// Writes a fraction in whole percent. One that would round to none or to all reads `<1%` or `>99%`.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent > 0.0 && percent < 0.5 => "<1%".into(),
        percent if (99.5..100.0).contains(&percent) => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// Writes an estimated share of the time with its range: `48% (36–60%)`, `<1% (0–3%)`, or for a saving
/// that is a loss, `none (4–15% slower)`.
pub fn percent_range(share: Estimate) -> String {
    match whole_percent(share.estimate) {
        ..0 => format!("none ({})", saving_range(share)),
        0 if whole_percent(share.low) == whole_percent(share.high) => "<1%".into(),
        0 => format!("<1% ({})", saving_range(share)),
        whole => format!("{whole}% ({})", saving_range(share)),
    }
}

/// Writes only the range of an estimated saving. A negative saving is put as a slowdown.
pub fn saving_range(share: Estimate) -> String {
    match (whole_percent(share.low), whole_percent(share.high)) {
        (0, 0) => "0–1%".into(),
        (low @ 1.., high) if low == high => "±1%".into(),
        (low @ 0.., high) => format!("{low}–{high}%"),
        (low, high @ 1..) => format!("from {}% slower to {high}% faster", low.unsigned_abs()),
        (low, 0) => format!("up to {}% slower", low.unsigned_abs()),
        (low, high) => format!("{}–{}% slower", high.unsigned_abs(), low.unsigned_abs()),
    }
}

/// Writes a fraction that is not exact: `about 48%`, or `under 1%`.
pub fn about_percent(fraction: f64) -> String {
    match whole_percent(fraction) {
        ..=0 => "under 1%".into(),
        whole => format!("about {whole}%"),
    }
}

pub fn whole_percent(share: f64) -> i64 {
    (share * 100.0).round() as i64
}

/// Writes a ratio with one decimal, or two below 1.1, and without trailing zeros: `32`, `2.6`, `1.02`.
pub fn ratio(value: f64) -> String {
    let text = if value < 1.1 { format!("{value:.2}") } else { format!("{value:.1}") };
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Writes a mean number of wavefronts: `2.6 wavefronts`, `1 wavefront`.
pub fn wavefronts(mean: f64) -> String {
    let number = ratio(mean);
    format!("{number} wavefront{}", if number == "1" { "" } else { "s" })
}

/// The value that [`ratio`] shows.
pub fn rounded_ratio(value: f64) -> f64 {
    ratio(value).parse().unwrap_or(value)
}

/// Writes a time in µs, ms or s.
pub fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        ns if ns < 1e6 => format!("{:.1} µs", ns / 1e3),
        ns if ns < 1e9 => format!("{:.2} ms", ns / 1e6),
        ns => format!("{:.2} s", ns / 1e9),
    }
}

/// Writes a list of up to three items whole, and a longer one as `a, b and 3 more`.
pub fn some_of(mut items: Vec<String>) -> String {
    const SHOWN: usize = 3;
    let last = match items.len() {
        0 | 1 => return items.concat(),
        length if length > SHOWN => format!("{} more", items.drain(SHOWN - 1..).count()),
        _ => items.pop().unwrap_or_default(),
    };
    format!("{} and {last}", items.join(", "))
}

/// Writes a list of source lines: `gemm.cu:12 and gemm.cu:40`.
pub fn places(places: &[EditPlace]) -> String {
    some_of(places.iter().map(EditPlace::to_string).collect())
}

/// Names the kind of access that a part of ncu's counter covers.
pub fn counter_part(part: CounterPart) -> &'static str {
    match part {
        CounterPart::Loads => "loads",
        CounterPart::Stores => "stores",
        CounterPart::Atomics => "atomics",
        CounterPart::Copies => "cp.async",
        CounterPart::Matrices => "ldmatrix",
    }
}

/// Names what bounds a kernel's time.
pub fn limit(limit: Limit) -> &'static str {
    match limit {
        Limit::Dram => "DRAM",
        Limit::L2 => "L2",
        Limit::Compute => "the SM's instruction throughput",
        Limit::L1 => "L1's bandwidth",
        Limit::Latency => "latency",
    }
}

/// Names a kind of L1 traffic that competes with shared accesses for the banks.
pub fn competing_traffic(traffic: CompetingTraffic) -> &'static str {
    match traffic {
        CompetingTraffic::FillsFromL2 => "fills from L2",
        CompetingTraffic::GlobalStores => "global stores leaving L1",
        CompetingTraffic::BlockTurnover => "new blocks starting",
        CompetingTraffic::Shuffles => "new blocks starting, against the kernel's shuffles",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!([count(0), count(57_329), roughly(57_329.0), roughly(7.0)], ["0", "57,329", "57,000", "7"]);
        assert_eq!([ratio(32.0), ratio(2.625), ratio(1.02), ratio(10.0)], ["32", "2.6", "1.02", "10"]);
        assert_eq!([percent(0.001), percent(0.999), percent(1.0)], ["<1%", ">99%", "100%"]);
        let range = |estimate, low, high| percent_range(Estimate { estimate, low, high });
        assert_eq!([range(0.48, 0.34, 0.57), range(0.002, 0.0, 0.004)], ["48% (34–57%)", "<1%"]);
        assert_eq!(
            [range(-0.09, -0.15, -0.04), range(-0.02, -0.05, 0.0)],
            ["none (4–15% slower)", "none (up to 5% slower)"]
        );
        assert_eq!([about_percent(0.003), wavefronts(1.0)], ["under 1%", "1 wavefront"]);
        assert_eq!(some_of(["a", "b", "c", "d"].map(String::from).into()), "a, b and 2 more");
    }
}
