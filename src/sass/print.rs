//! Prints shared accesses as nvdisasm does, for the output that quotes an instruction.
//!
//! Other instructions are not decoded fully enough to be printed. The tests compare the text with nvdisasm's.

use std::fmt::{self, Display, Formatter};

use super::instruction::{Address, Instruction, MatrixProduct, Operand, Predicate, Register};
use super::modifier::Modifier;

impl Instruction {
    /// Whether all suffixes of the opcode are known. `parse` keeps the types of a `wgmma`'s matrices only for `HGMMA`.
    fn has_whole_name(&self) -> bool {
        self.product.is_none_or(|product| self.encoding.name == "HGMMA" || !product.suffix.is_empty())
    }

    /// Whether this is a shared access that prints exactly as nvdisasm would print it.
    pub(super) fn is_printable(&self) -> bool {
        self.shared_op().is_some()
            && self.has_whole_name()
            && !self.has(Modifier::Other)
            && !self.sources.contains(&Operand::Other)
    }

    /// The operands in the order in which nvdisasm prints those of a shared access.
    fn printed_operands(&self) -> Vec<&dyn Display> {
        let mut operands: Vec<&dyn Display> = Vec::new();
        operands.extend(self.written_predicates.iter().map(|predicate| predicate as &dyn Display));
        operands.extend(self.destinations.iter().map(|register| register as &dyn Display));
        operands.extend(self.sources.iter().map(|source| source as &dyn Display));
        for test in self.read_predicates.iter().filter(|&&test| test != Predicate::TRUE) {
            // A `wgmma` reads a uniform predicate, but `Predicate` does not tell `UPT` from `PT`.
            if self.product.is_some() && test.is_constant() {
                operands.push(&"!UPT");
            } else {
                operands.push(test);
            }
        }
        if self.commits {
            operands.push(&"gsb0");
        }
        operands
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.guard != Predicate::TRUE {
            write!(f, "@{} ", self.guard)?;
        }
        f.write_str(self.encoding.name)?;
        if let Some(MatrixProduct { columns, depth, .. }) = self.product {
            write!(f, ".64x{columns}x{depth}")?;
        }
        for modifier in self.modifiers.iter() {
            write!(f, ".{}", <&str>::from(modifier))?;
        }
        if let Some(product) = self.product {
            f.write_str(product.suffix)?;
        }

        for (position, operand) in self.printed_operands().into_iter().enumerate() {
            let separator = if position == 0 { " " } else { ", " };
            write!(f, "{separator}{operand}")?;
        }
        Ok(())
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}P", if self.negated { "!" } else { "" }, if self.uniform { "U" } else { "" })?;
        if self.is_constant() { f.write_str("T") } else { write!(f, "{}", self.index) }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero => f.write_str("RZ"),
            Self::General(index) => write!(f, "R{index}"),
            Self::Uniform(index) => write!(f, "UR{index}"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register { register, .. } => register.fmt(f),
            Self::Memory(address) => address.fmt(f),
            Self::Matrices { first, transposed: [a, b] } => {
                write!(f, "gdesc[{first}]{}{}", if a { ".tnspA" } else { "" }, if b { ".tnspB" } else { "" })
            }
            _ => f.write_str("?"),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(descriptor) = self.descriptor {
            write!(f, "desc[{descriptor}]")?;
        }
        let mut terms = Vec::new();
        if self.base != Register::Zero || self.scale > 1 || (self.uniform.is_none() && self.offset == 0) {
            terms.push(match self.scale {
                1 if self.wide => format!("{}.64", self.base),
                1 => self.base.to_string(),
                scale => format!("{}.X{scale}", self.base),
            });
        }
        match self.uniform {
            Some(Register::Zero) => terms.push("URZ".into()),
            Some(uniform) => terms.push(uniform.to_string()),
            None => {}
        }
        if self.offset != 0 {
            terms.push(format!("{}{:#x}", if self.offset < 0 { "-" } else { "" }, self.offset.unsigned_abs()));
        }
        write!(f, "[{}]", terms.join("+"))
    }
}
