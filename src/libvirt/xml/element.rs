use std::fmt::{self, Write};

use crate::model::Text;

/// XML that is built from parts, so that no value can become markup.
#[derive(Clone, Debug)]
pub struct Element {
    name: &'static str,
    attributes: String,
    content: String,
}

pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '\'' | '"' | '\t' | '\n' | '\r' => drop(write!(escaped, "&#{};", u32::from(c))),
            // XML has no way to write these.
            ..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            c => escaped.push(c),
        }
    }
    escaped
}

impl Element {
    pub fn new(name: &'static str) -> Self {
        Self { name, attributes: String::new(), content: String::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl AsRef<str>) -> Self {
        self.attributes += &format!(" {name}='{}'", escape(value.as_ref()));
        self
    }

    pub fn text(mut self, text: impl AsRef<str>) -> Self {
        self.content += &escape(text.as_ref());
        self
    }

    pub fn child(self, child: Self) -> Self {
        self.children([child])
    }

    pub fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.content.extend(children.into_iter().map(|child| child.to_string()));
        self
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{0}{1}>{2}</{0}>", self.name, self.attributes, self.content)
    }
}

impl From<Element> for Text {
    fn from(element: Element) -> Self {
        element.to_string().into()
    }
}
