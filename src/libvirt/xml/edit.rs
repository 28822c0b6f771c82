//! Changes a document by replacing stretches of its text. Every other byte stays.

use std::ops::Range;

use roxmltree::Node;

use super::element::escape;
use super::{Element, first, parse};
use crate::model::{Error, Result};

#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

pub fn edit(xml: &str, change: impl FnOnce(Node<'_, '_>, &mut Edits) -> Result<()>) -> Result<String> {
    let mut edits = Edits::default();
    change(parse(xml)?.root_element(), &mut edits)?;
    edits.0.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (range, text) in edits.0 {
        edited += xml.get(copied..range.start).ok_or_else(|| Error::failed("two changes to its XML overlap"))?;
        edited += &text;
        copied = range.end;
    }
    edited += &xml[copied..];
    parse(&edited).map_err(|_| Error::failed("its XML is of a form that pvedeck cannot change"))?;
    Ok(edited)
}

impl Edits {
    pub fn remove<'a, 'i: 'a>(&mut self, nodes: impl IntoIterator<Item = Node<'a, 'i>>) {
        self.0.extend(nodes.into_iter().map(|node| (node.range(), String::new())));
    }

    pub fn replace(&mut self, node: Node<'_, '_>, element: Element) {
        self.0.push((node.range(), element.to_string()));
    }

    pub fn append(&mut self, parent: Node<'_, '_>, element: Element) {
        let range = parent.range();
        let whole = &parent.document().input_text()[range.clone()];
        match whole.rfind("</").filter(|_| !whole.ends_with("/>")).map(|at| range.start + at) {
            Some(end) => self.0.push((end..end, element.to_string())),
            None => self.0.push((range.end - 2..range.end, format!(">{element}</{}>", parent.tag_name().name()))),
        }
    }

    /// Replaces the child of that name, or adds one.
    pub fn put(&mut self, parent: Node<'_, '_>, name: &str, element: Element) {
        match first(parent, name) {
            Some(old) => self.replace(old, element),
            None => self.append(parent, element),
        }
    }

    /// `None` removes the attribute.
    pub fn set(&mut self, node: Node<'_, '_>, name: &'static str, value: Option<&str>) {
        let after_name = node.range().start + 1 + node.tag_name().name().len();
        let range = node.attribute_node(name).map_or(after_name..after_name, |old| old.range());
        let gap = if range.is_empty() { " " } else { "" };
        self.0.push((range, value.map(|value| format!("{gap}{name}='{}'", escape(value))).unwrap_or_default()));
    }
}
