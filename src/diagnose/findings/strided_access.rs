use super::{Code, Facts};

manual! {
    /// Lanes are a fixed distance apart that brings them back to the same banks.
    ///
    /// A stride of s words reaches 32 / gcd(s, 32) banks. So the column of a `float[32][32]` lies in one
    /// bank, an array of 32-byte structs in four, and a tree whose stride doubles gets worse at each level.
    /// A warp that spans two rows conflicts where the pitch makes the second overlap the first's banks.
    ///
    /// Pad the rows, swizzle the columns by the row's number, or turn an array of structs into a struct
    /// of arrays. In a reduction, letting neighbouring threads take neighbouring words needs neither.
    /// The pattern comes from a replay of the code, and is given only where that reproduces the measured counts.
}

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    let cause = facts.lines_with(Code::StridedAccess).next().and_then(|line| line.cause.as_ref());
    facts
        .places(Code::StridedAccess)
        .zip(cause)
        .map(|(places, cause)| format!("At {places}. {cause}"))
        .into_iter()
        .collect()
}
