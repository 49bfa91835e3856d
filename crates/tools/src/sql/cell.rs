//! The values in the rows of a result.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use rusqlite::types::{Assign, ToSql, ValueRef};
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    /// A blob is given as the text of its bytes in hexadecimal.
    Text(Arc<str>),
}

/// The result of a statement. It serializes as a list of [`Object`]s.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

/// A row that serializes with the names of its columns.
pub struct Object<'a> {
    pub keys: &'a [String],
    pub cells: &'a [Cell],
}

impl Object<'_> {
    /// The names of `columns`, with a number after each that an earlier one has taken.
    pub fn keys(columns: &[String]) -> Vec<String> {
        let mut keys: Vec<String> = Vec::new();
        for column in columns {
            let mut candidates =
                std::iter::once(column.clone()).chain((1..).map(|number| format!("{column}:{number}")));
            keys.extend(candidates.find(|key| !keys.contains(key)));
        }
        keys
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.keys.iter().zip(self.cells))
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keys = &Object::keys(&self.columns);
        serializer.collect_seq(self.rows.iter().map(|cells| Object { keys, cells }))
    }
}

impl Cell {
    pub(super) fn of_row(row: &rusqlite::Row, width: usize) -> Vec<Self> {
        (0..width).map(|index| row.get_ref_unwrap(index).into()).collect()
    }
}

impl Display for Cell {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(number) => number.fmt(out),
            Self::Real(number) => write!(out, "{number:?}"),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl ToSql for Cell {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => to.assign_null(),
            Self::Integer(number) => to.assign_int(*number),
            Self::Real(number) => to.assign_real(*number),
            Self::Text(text) => to.assign_transient_text(&**text),
        }
    }
}

impl From<ValueRef<'_>> for Cell {
    fn from(value: ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(String::from_utf8_lossy(bytes).into()),
            ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
        }
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! cells_from {
    ($($($source:ty),+ => |$value:ident| $cell:expr;)+) => {$($(
        impl From<$source> for Cell {
            fn from($value: $source) -> Self {
                $cell
            }
        }
    )+)+};
}

cells_from! {
    &str, String => |text| Self::Text(text.into());
    Arc<str> => |text| Self::Text(text);
    bool, u32 => |number| Self::Integer(number.into());
    u64, usize => |number| Self::Integer(number as i64);
}
