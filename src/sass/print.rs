//! Prints shared accesses as nvdisasm does. Other instructions are not decoded fully enough to print.

use std::fmt::{self, Display, Formatter};

use super::instruction::{Address, Instruction, MatrixProduct, Operand, Predicate, Register};
use super::modifier::Modifier;

impl Instruction {
    /// Parsing keeps no types of the matrices of a `wgmma` other than `HGMMA`.
    fn has_whole_name(&self) -> bool {
        self.product.is_none_or(|product| self.encoding.name == "HGMMA" || !product.suffix.is_empty())
    }

    pub(super) fn is_printable(&self) -> bool {
        self.shared_op().is_some()
            && self.has_whole_name()
            && !self.has(Modifier::Other)
            && !self.sources.contains(&Operand::Other)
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

        let mut separator = " ";
        let mut list = |item: &dyn Display| write!(f, "{}{item}", std::mem::replace(&mut separator, ", "));
        self.sets.iter().try_for_each(|predicate| list(predicate))?;
        self.destinations.iter().try_for_each(|register| list(register))?;
        self.sources.iter().try_for_each(|source| list(source))?;
        for test in self.tests.iter().filter(|&&test| test != Predicate::TRUE) {
            if self.product.is_some() && test.is_constant() { list(&"!UPT") } else { list(test) }?;
        }
        if self.commits { list(&"gsb0") } else { Ok(()) }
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
        terms.extend(
            self.uniform.map(|uniform| if uniform == Register::Zero { "URZ".into() } else { uniform.to_string() }),
        );
        if self.offset != 0 {
            terms.push(format!("{}{:#x}", if self.offset < 0 { "-" } else { "" }, self.offset.unsigned_abs()));
        }
        write!(f, "[{}]", terms.join("+"))
    }
}
