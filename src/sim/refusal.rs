use std::collections::BTreeMap;

pub type Result<T = ()> = std::result::Result<T, Refusal>;

/// An API error, or the failure of a task.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    pub errors: BTreeMap<String, String>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: BTreeMap::new() }
    }

    pub fn parameters(errors: BTreeMap<String, String>) -> Self {
        Self { errors, ..Self::new(400, "Parameter verification failed.") }
    }

    pub fn parameter(name: &str, problem: impl Into<String>) -> Self {
        Self::parameters([(name.to_owned(), problem.into())].into())
    }

    pub fn forbidden(detail: &str) -> Self {
        match detail {
            "" => Self::new(403, "Permission check failed"),
            _ => Self::new(403, format!("Permission check failed ({detail})")),
        }
    }

    /// Puts the words of an outer step before the cause.
    pub fn after(self, prefix: &str) -> Self {
        Self { message: format!("{prefix}{}", self.message), ..self }
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::new(500, message)
    }
}
