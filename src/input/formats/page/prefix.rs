//! Strips what CI systems and job launchers put in front of each line of a log.
//!
//! A line may start with a time stamp, then Docker's build step, then the label of an MPI or torchrun rank. `text`
//! removes all three before it looks at the line, and keeps the rank:
//!
//! ```text
//! 2026-03-01T10:00:00.1234567Z ==PROF== Connected       GitHub Actions
//! #12 3.456 ==PROF== Connected                          docker build
//! [1,3]<stdout>:==PROF== Connected                      Open MPI, rank 3
//! ```

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The number of one process of a parallel job. The lines of different ranks are interleaved, so each rank is read
/// apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobRank(u32);

/// Matches a terminal's escape sequences for colours and for erasing a line.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("valid"));

/// Matches all prefixes of a line. Each launcher's pattern inside the group `label` has one group, which is the rank.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?";
    // `gh run view --log` names the job and step before the time, and GitLab the stream after it.
    let stamp = format!(r"(?:[^\t]*\t[^\t]*\t)?\x{{feff}}?{time}(?: \d\d[OE][ +]| |$)");
    let docker = r"#\d+ \d+\.\d+(?: |$)";
    let open_mpi = r"\[\d+,(\d{1,5})\]<std(?:out|err)>: ?";
    let torchrun = r"\[(?:rank|default)(\d{1,5})\]: ?";
    let mpich = r"\[(\d{1,5})\](?: |$)";
    let srun = r" {0,4}(\d{1,5}):(?: |$)";
    Regex::new(&format!("^(?:{stamp})?(?:{docker})?(?<label>{open_mpi}|{torchrun}|{mpich}|{srun})?")).expect("valid")
});

/// Removes a terminal's escape sequences for colours and for erasing a line.
pub fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') { COLOUR.replace_all(line, "") } else { line.into() }
}

/// Splits a line into the rank that printed it, if it is labelled, and what was printed.
pub fn split(line: &str) -> (Option<JobRank>, &str) {
    // Most lines of a large page start like this, and are spared the regular expression.
    if line.starts_with('"') || line.starts_with("     ") {
        return (None, line);
    }
    let Some(found) = PREFIX.captures(line) else { return (None, line) };
    let rest = &line[found[0].len()..];
    let Some(label) = found.name("label") else { return (None, rest) };
    let from_label = &line[label.start()..];
    if is_process(from_label) {
        return (None, from_label);
    }
    // The first two groups are the whole match and the label.
    let rank = found.iter().skip(2).flatten().find_map(|rank| rank.as_str().parse().ok());
    (rank.map(JobRank), rest)
}

/// Whether the line is ncu's heading `[pid] program@host`, which starts just as MPICH's label of a rank does.
pub fn is_process(line: &str) -> bool {
    static PROCESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^\[\d+\] [^\s\["=,][^",]*@[\w.:-]+\s*$"#).expect("valid"));
    line.starts_with('[') && PROCESS.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_go_and_ncus_own_lines_stay() {
        for (prefix, rank) in [
            ("", None),
            ("2026-03-01T10:00:00.1234567Z ", None),
            ("build\tProfile it\t2026-03-01T10:00:00.1234567Z ", None),
            ("2026-03-01T10:00:00.123456Z 01O ", None),
            ("[2026-03-01T10:00:00.123Z] ", None),
            ("#12 3.456 ", None),
            ("[1,3]<stdout>:", Some(3)),
            ("[rank3]:", Some(3)),
            ("[3] ", Some(3)),
            ("10:00:00  3: ", Some(3)),
        ] {
            for line in ["[77] demo@127.0.0.1", "\"0x10\",\"@P0 LDS R0, [R1]\"", "==PROF== Connected", ""] {
                assert_eq!(split(&format!("{prefix}{line}")), (rank.map(JobRank), line), "{prefix}");
            }
        }
    }
}
