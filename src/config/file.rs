use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

use crate::model::{Error, Result, escaped};

/// A TOML file that the user wrote. Its errors give the file, the line and the cause.
pub struct TomlFile {
    name: String,
    text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = escaped(path.to_string_lossy());
        match crate::text_file::read(path) {
            Ok(text) => Ok(Self { name, text }),
            Err(why) => Err(Error::usage(format!("cannot read {name}: {why}"))),
        }
    }

    /// A file that is built in.
    pub fn from_text(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|why| self.fault(why.span().unwrap_or_default(), &without_value(why.message().trim())))
    }

    /// An error at a position from `toml::Spanned`. The line is not quoted, since it might hold a secret.
    pub fn fault(&self, span: Range<usize>, cause: &str) -> Error {
        let unseen = crate::text_file::unseen_cause(&self.text, self.line(&span));
        Error::usage(format!("{}: {}{unseen}", self.place(span), escaped(cause.replace('\n', "; "))))
    }

    /// `config.toml, line 4`
    pub fn place(&self, span: Range<usize>) -> String {
        format!("{}, line {}", self.name, self.line(&span))
    }

    fn line(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
    }
}

/// serde quotes a value that it refuses, as in ``invalid type: integer `1234`, expected a string``. That may be a secret.
fn without_value(message: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)^(invalid (?:type|value): [a-z ]+|unknown variant) [`"].*(, expected )"#)
            .expect("it is a constant")
    });
    VALUE.replace(message, "$1$2").into_owned()
}
