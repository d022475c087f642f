//! Nested lists, as CuTe writes shapes, strides and coordinates.

#[derive(Clone, Debug)]
pub enum Tuple<T> {
    One(T),
    Many(Vec<Tuple<T>>),
}

impl<T> Tuple<T> {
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

    pub fn try_map<U, E>(&self, change: &impl Fn(&T) -> Result<U, E>) -> Result<Tuple<U>, E> {
        Ok(match self {
            Self::One(leaf) => Tuple::One(change(leaf)?),
            Self::Many(parts) => Tuple::Many(parts.iter().map(|part| part.try_map(change)).collect::<Result<_, _>>()?),
        })
    }

    /// None unless both are nested alike.
    pub fn zip<U>(self, other: Tuple<U>) -> Option<Tuple<(T, U)>> {
        match (self, other) {
            (Self::One(own), Tuple::One(other)) => Some(Tuple::One((own, other))),
            (Self::Many(own), Tuple::Many(other)) if own.len() == other.len() => {
                own.into_iter().zip(other).map(|(own, other)| own.zip(other)).collect::<Option<_>>().map(Tuple::Many)
            }
            _ => None,
        }
    }

    pub fn to_text(&self, leaf_text: &impl Fn(&T) -> String) -> String {
        match self {
            Self::One(leaf) => leaf_text(leaf),
            Self::Many(parts) => {
                format!("({})", parts.iter().map(|part| part.to_text(leaf_text)).collect::<Vec<_>>().join(","))
            }
        }
    }
}
