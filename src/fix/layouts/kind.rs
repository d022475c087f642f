//! The questions that every kind of layout must answer.
//!
//! [`LayoutKind`] has no default methods, so a new kind does not compile until it answers all of them. Code outside
//! this folder asks through the methods of [`Layout`].

use super::Layout;
use super::candidates::CandidateInputs;
use super::edit::SourceEdit;
use super::rewriter::Rewriter;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;

/// One kind of layout. It is implemented by a struct with the same fields as the kind's variant of [`Layout`].
pub trait LayoutKind {
    /// The layouts of this kind that are worth trying, the most natural first. An earlier one wins a near tie.
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout>
    where
        Self: Sized;

    /// When the best layout of this kind is offered although it has no patch and another layout has one.
    fn advice_beside_patch() -> AdviceBesidePatch
    where
        Self: Sized;

    /// The length in bytes of the rows into which the layout divides the unchanged array. They need not be its declared
    /// rows.
    fn row_bytes(&self) -> u32;

    /// The new position of an element of the flat array. No two elements in use may get the same position.
    ///
    /// The search counts wavefronts with this formula for 1-byte elements, and a patch prints it for the array's own
    /// size of element.
    fn formula(&self, element_bytes: u32) -> Formula;

    /// A size in bytes such that each aligned piece of that size stays together and aligned.
    fn granule_bytes(&self) -> u32;

    /// The bytes by which an array of `array_bytes` must grow to hold every new position.
    fn extra_bytes(&self, array_bytes: u32) -> u32;

    /// The CuTe swizzle that moves elements of this size in the same way, if there is one.
    fn cute(&self, element_bytes: u32) -> Option<CuteSwizzle>;

    /// Whether a tensor map of TMA and a descriptor of wgmma can be set to this layout.
    fn is_hardware_mode(&self) -> bool;

    /// Whether wmma, which takes only a pointer and a leading dimension, can use `array` under this layout.
    fn suits_wmma(&self, array: &PlacedArray) -> bool;

    /// The properties of the layout from which cautions follow.
    fn side_effects(&self) -> LayoutSideEffects;

    /// The layout in the terms of `array`'s declaration. Lengths in the edit count units of `index_bytes`, which is
    /// the size of an element if the layout moves whole ones, and else 1.
    fn source_edit(&self, array: &PlacedArray, index_bytes: u32) -> SourceEdit;

    /// The rewriter that writes `edit`. An edit that does not describe this kind gets [`Rewriter::None`].
    fn rewriter<'e>(&self, edit: &'e SourceEdit) -> Rewriter<'e>;
}

/// When a layout without a patch is still offered beside the layouts that have one. Such advice is often better than
/// any patch, and the array's author can follow it by hand.
#[derive(Clone, Copy)]
pub enum AdviceBesidePatch {
    Never,
    Always,
    /// The layout is offered if the array is dynamic, and its patch was refused only because a launch may lack the room
    /// for more shared memory.
    IfOnlyRoomIsLacking,
}

/// The properties of a layout from which `search/cautions.rs` derives cautions.
#[derive(Clone, Copy)]
pub struct LayoutSideEffects {
    /// Whether every access pays for an XOR in its address.
    pub adds_xor: bool,
    /// Whether cp.async.cg may get slower, because what it copies no longer lines up with 128-byte lines.
    pub slows_bypass_copies: bool,
    /// Whether the gain depends on the array starting at a multiple of 128 bytes.
    pub needs_aligned_start: bool,
    /// The swizzle mode, in bytes, that TMA and wgmma must be set to if they use the array.
    pub swizzle_mode_bytes: Option<u32>,
}

/// CuTe's `Swizzle<B, M, S>`, which XORs some bits of an index with higher ones.
#[derive(Clone, Copy, Debug)]
pub struct CuteSwizzle {
    /// `B`, the number of bits that change.
    pub bits: u32,
    /// `M`, the number of low bits that stay as they are.
    pub base: u32,
    /// `S`, the distance from the bits that change to the bits that they are XORed with.
    pub shift: u32,
}

impl std::fmt::Display for CuteSwizzle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Swizzle<{},{},{}>", self.bits, self.base, self.shift)
    }
}
