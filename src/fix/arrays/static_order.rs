//! Works out the addresses of the static `__shared__` variables.
//!
//! The compiled code lists their sizes and alignments, but not the order in which they were laid out. So each order is
//! tried, and `placing` gets the one that fits the replayed addresses best.

use super::array::PlacedArray;
use super::span::AddressSpan;
use crate::profile::{AccessId, SharedArray};

/// Every order is tried for at most this many variables. If there are more, they are taken to lie in their listed
/// order.
const MAX_PERMUTED_VARIABLES: usize = 5;

/// Lays `variables` out from `first_address` on, in the order that fits best.
///
/// The best order has the most spans that lie wholly inside one variable. Among those, it has the most accesses whose
/// source line names their variable, as `is_named` tells. The listed order wins a tie.
pub fn place_static_arrays(
    variables: &[&SharedArray],
    first_address: u32,
    spans: &[AddressSpan],
    is_named: &dyn Fn(&PlacedArray, AccessId) -> bool,
) -> Vec<PlacedArray> {
    let orders =
        if variables.len() > MAX_PERMUTED_VARIABLES { vec![variables.to_vec()] } else { permutations(variables) };
    // `max_by_key` returns the last of equal values, so the orders are reversed.
    let placements = orders.iter().rev().map(|order| place_in_order(order, first_address, spans));
    placements.max_by_key(|arrays| count_placed_and_named(arrays, is_named)).unwrap_or_default()
}

fn place_in_order(order: &[&SharedArray], first_address: u32, spans: &[AddressSpan]) -> Vec<PlacedArray> {
    let mut arrays = Vec::new();
    let mut end = first_address;
    for variable in order {
        let start = end.checked_next_multiple_of(variable.align).unwrap_or(end);
        end = start.saturating_add(variable.bytes.unwrap_or(0));
        let inside = spans.iter().filter(|span| start <= span.addresses.start && span.addresses.end <= end);
        let members = inside.map(|span| span.access).collect();
        arrays.push(PlacedArray { name: Some(variable.name.clone()), ..PlacedArray::unnamed(start..end, members) });
    }
    arrays
}

/// How many accesses lie in one of `arrays`, and how many of those also name it.
fn count_placed_and_named(arrays: &[PlacedArray], is_named: &dyn Fn(&PlacedArray, AccessId) -> bool) -> (usize, usize) {
    let (mut placed, mut named) = (0, 0);
    for array in arrays {
        placed += array.accesses.len();
        named += array.accesses.iter().filter(|&&access| is_named(array, access)).count();
    }
    (placed, named)
}

/// Every order of `items`, starting with the given one.
fn permutations<T: Copy>(items: &[T]) -> Vec<Vec<T>> {
    if items.is_empty() {
        return vec![Vec::new()];
    }
    let mut orders = Vec::new();
    for (position, &head) in items.iter().enumerate() {
        let others = [&items[..position], &items[position + 1..]].concat();
        for mut order in permutations(&others) {
            order.insert(0, head);
            orders.push(order);
        }
    }
    orders
}
