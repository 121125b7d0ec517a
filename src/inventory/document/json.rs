//! JSON to a tree, skipping the licences, hashes and file lists that make up most of an SBOM.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::{Deserialize, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

pub fn parse(text: &str) -> Result<Value> {
    match serde_json::from_str(text) {
        Ok(Pruned(tree)) => Ok(tree),
        // Every type is accepted, so this is a limit.
        Err(error) if error.is_data() => Err(error.into()),
        Err(error) => Err(anyhow!("it is not valid JSON: {error}")),
    }
}

struct Pruned(Value);

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Pruned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Pruner).map(Self)
    }
}

struct Pruner;

impl<'de> Visitor<'de> for Pruner {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(Key(key)) = entries.next_key()? {
            if super::is_read(&key) {
                object.insert(key.into(), entries.next_value::<Pruned>()?.0);
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(object.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(Pruned(item)) = items.next_element()? {
            if list.len() == super::MOST_ITEMS {
                return Err(A::Error::custom(super::too_many_items()));
            }
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    /// As a number, version 1.10 cannot be told from 1.1.
    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}
