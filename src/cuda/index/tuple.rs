//! Nested lists, in which CuTe writes shapes, strides and coordinates. `smemlens predict` reads layouts in this form.

/// A single value or a list of tuples, such as `(8,(4,2))`.
#[derive(Clone, Debug)]
pub enum Tuple<T> {
    One(T),
    Many(Vec<Tuple<T>>),
}

impl<T> Tuple<T> {
    /// The values from left to right.
    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Self::One(leaf) => vec![leaf],
            Self::Many(parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut T> {
        match self {
            Self::One(leaf) => vec![leaf],
            Self::Many(parts) => parts.iter_mut().flat_map(Self::leaves_mut).collect(),
        }
    }

    /// A tuple of the same nesting with each value changed, or the first error.
    pub fn try_map<U, E>(&self, change: &impl Fn(&T) -> Result<U, E>) -> Result<Tuple<U>, E> {
        Ok(match self {
            Self::One(leaf) => Tuple::One(change(leaf)?),
            Self::Many(parts) => Tuple::Many(parts.iter().map(|part| part.try_map(change)).collect::<Result<_, _>>()?),
        })
    }

    /// Pairs up the leaves of two tuples. Returns `None` unless both are nested alike.
    pub fn zip<U>(self, other: Tuple<U>) -> Option<Tuple<(T, U)>> {
        match (self, other) {
            (Self::One(left), Tuple::One(right)) => Some(Tuple::One((left, right))),
            (Self::Many(left), Tuple::Many(right)) if left.len() == right.len() => {
                let parts = left.into_iter().zip(right).map(|(left, right)| left.zip(right));
                Some(Tuple::Many(parts.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// The tuple as CuTe prints it, without spaces.
    pub fn to_text(&self, leaf_text: &impl Fn(&T) -> String) -> String {
        match self {
            Self::One(leaf) => leaf_text(leaf),
            Self::Many(parts) => {
                format!("({})", parts.iter().map(|part| part.to_text(leaf_text)).collect::<Vec<_>>().join(","))
            }
        }
    }
}
