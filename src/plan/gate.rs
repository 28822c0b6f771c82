use crate::model::{Error, Result};

/// Proof that writing is allowed. A client writes only for one who holds it, and only a [`Gate`] makes one.
#[derive(Debug)]
pub struct Permit(());

#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub read_only: bool,
}

impl Gate {
    pub fn permit(self) -> Result<Permit> {
        if self.read_only { Err(Error::refused("read-only mode is on")) } else { Ok(Permit(())) }
    }
}
