//! Reads the names of the NVTX ranges that were open at a launch. `result` stores them in the launch, where `--nvtx`
//! filters on them.

use super::schema::nvtx;
use super::wire::WireMessage;

/// The most ranges that are read for one launch.
const MAX_RANGES: usize = 256;

/// The names of the ranges that are open in an NVTX `state`: the start/end ranges, then each thread's push/pop ranges.
pub fn open_ranges(state: WireMessage<'_>) -> Vec<String> {
    let start_end = state
        .messages(nvtx::START_END_DOMAIN)
        .flat_map(|domain| domain.messages(nvtx::RANGE))
        .map(|range| (range, nvtx::START_END_NAME));
    let push_pop = state
        .messages(nvtx::THREAD)
        .flat_map(|thread| thread.messages(nvtx::PUSH_POP_DOMAIN))
        .flat_map(|domain| domain.messages(nvtx::RANGE))
        .map(|range| (range, nvtx::PUSH_POP_NAME));
    let ranges = start_end.chain(push_pop).take(MAX_RANGES);
    ranges.filter_map(|(range, name_field)| range_name(state, range, name_field)).collect()
}

/// The name in the range's `name_field`, or else the registered string that its attributes refer to.
fn range_name(state: WireMessage<'_>, range: WireMessage<'_>, name_field: u32) -> Option<String> {
    let name = range.message(name_field).text();
    if !name.is_empty() {
        return Some(name.into_owned());
    }
    let attributes = range.message(name_field + 1);
    let handle = attributes.message(nvtx::ATTRIBUTE_MESSAGE).integer(nvtx::MESSAGE_HANDLE)?;
    let mut strings = state.messages(nvtx::DOMAIN).flat_map(|domain| domain.messages(nvtx::REGISTERED_STRING));
    let registered = strings.find(|string| string.integer(nvtx::STRING_HANDLE) == Some(handle))?;
    Some(registered.message(nvtx::STRING_TEXT).text().into_owned())
}
