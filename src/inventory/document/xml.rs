//! CycloneDX XML to the tree that its JSON form gives. Declared entities are never fetched or expanded.

use anyhow::{Context, Result, bail, ensure};
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use serde_json::{Map, Value};

use crate::text::line_at;

/// The same as serde_json's limit.
const DEEPEST: usize = 128;

/// Elements whose children are the items of a JSON array.
const LISTS: [&str; 7] =
    ["components", "properties", "authors", "vulnerabilities", "references", "affects", "versions"];

#[derive(Default)]
struct Element {
    name: String,
    is_read: bool,
    fields: Map<String, Value>,
    items: Vec<Value>,
    text: String,
}

impl Element {
    fn open(tag: &BytesStart, parent: Option<&Element>) -> Result<Self> {
        let name = String::from_utf8_lossy(tag.local_name().as_ref()).into_owned();
        let is_read =
            parent.is_none_or(|parent| parent.is_read && (parent.is_list() || super::is_read(&name)));
        let mut fields = Map::new();
        for attribute in tag.attributes().with_checks(false).filter(|_| is_read) {
            let attribute = attribute?;
            let key = String::from_utf8_lossy(attribute.key.as_ref());
            if super::is_read(&key) {
                let value = quick_xml::escape::unescape(str::from_utf8(&attribute.value)?)?;
                fields.insert(key.into(), value.into());
            }
        }
        Ok(Self { name, is_read, fields, ..Self::default() })
    }

    fn is_list(&self) -> bool {
        LISTS.contains(&self.name.as_str())
    }

    fn adopt(&mut self, mut child: Element) {
        if !child.is_read {
            return;
        }
        let value = if child.is_list() {
            child.items.into()
        } else if child.fields.is_empty() {
            child.text.into()
        } else {
            child.fields.entry("value").or_insert(child.text.into());
            child.fields.into()
        };
        if self.is_list() {
            self.items.push(value);
        } else if let (Some(Value::Array(earlier)), Value::Array(more)) =
            (self.fields.get_mut(&child.name), &value)
        {
            earlier.extend_from_slice(more);
        } else {
            self.fields.insert(child.name, value);
        }
    }
}

pub fn parse(text: &str) -> Result<Value> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    read(&mut reader).with_context(|| {
        format!("it is not valid CycloneDX XML at line {}", line_at(text, reader.buffer_position() as usize))
    })
}

fn read(reader: &mut Reader<&[u8]>) -> Result<Value> {
    let mut open: Vec<Element> = Vec::new();
    let mut root = None;
    loop {
        let event = reader.read_event()?;
        let reading = open.last_mut().filter(|element| element.is_read);
        match (event, reading) {
            (Event::Start(tag), _) => {
                ensure!(root.is_none(), "a second document follows the first");
                ensure!(open.len() < DEEPEST, "elements are nested more than {DEEPEST} deep");
                let element = Element::open(&tag, open.last())?;
                ensure!(
                    !open.is_empty() || element.name == "bom",
                    "the root is <{}>, not <bom>",
                    element.name
                );
                open.push(element);
            }
            (Event::End(_), _) => match (open.pop(), open.last_mut()) {
                (Some(child), Some(parent)) => {
                    parent.adopt(child);
                    ensure!(parent.items.len() <= super::MOST_ITEMS, super::too_many_items());
                }
                (last, _) => root = last,
            },
            (Event::Text(text), Some(element)) => element.text.push_str(&text.decode()?),
            (Event::CData(text), Some(element)) => element.text.push_str(&text.decode()?),
            (Event::GeneralRef(entity), Some(element)) => {
                let name = entity.decode()?;
                match (entity.resolve_char_ref()?, resolve_xml_entity(&name)) {
                    (Some(character), _) => element.text.push(character),
                    (_, Some(text)) => element.text.push_str(text),
                    _ => bail!("the entity &{name}; is not expanded; write its text in its place"),
                }
            }
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    let mut root = root.context("the file ends before </bom>")?;
    root.fields.insert("bomFormat".into(), "CycloneDX".into());
    Ok(root.fields.into())
}
