//! Reading the model's values from a row, whichever driver it came from.

use std::ops::RangeInclusive;

use bytes::Bytes;
use sea_orm::QueryResult;

use connector_core::model::{CallId, Digest, Listing, Origin, Place, Traits};
use connector_core::{Receipt, Result};

use super::error::{damaged, database_error};
use super::value::{Number, from_json};

/// The columns of one row. `None` is NULL.
pub trait Cells {
    /// An integer column.
    fn number(&self, at: usize) -> Result<Option<i64>>;

    /// A column of bytes.
    fn bytes(&self, at: usize) -> Result<Option<Vec<u8>>>;
}

impl Cells for QueryResult {
    fn number(&self, at: usize) -> Result<Option<i64>> {
        self.try_get_by_index(at).map_err(database_error)
    }

    fn bytes(&self, at: usize) -> Result<Option<Vec<u8>>> {
        self.try_get_by_index(at).map_err(database_error)
    }
}

/// A row whose columns are read from left to right.
pub(crate) struct Row<'a> {
    cells: &'a dyn Cells,
    next: usize,
}

pub(super) fn read<T: FromRow>(cells: &dyn Cells) -> Result<T> {
    Row { cells, next: 0 }.take()
}

impl Row<'_> {
    pub(crate) fn take<T: FromRow>(&mut self) -> Result<T> {
        T::read(self)
    }
}

/// A value that is stored in one column.
trait FromCell: Sized {
    fn from_cell(cells: &dyn Cells, at: usize) -> Result<Option<Self>>;
}

impl<T: Number> FromCell for T {
    fn from_cell(cells: &dyn Cells, at: usize) -> Result<Option<Self>> {
        cells.number(at)?.map(|stored| T::decode(stored).ok_or_else(|| damaged("a value"))).transpose()
    }
}

macro_rules! from_bytes {
    ($($type:ty: $read:expr;)*) => {$(
        impl FromCell for $type {
            fn from_cell(cells: &dyn Cells, at: usize) -> Result<Option<Self>> {
                let read: fn(Vec<u8>) -> Option<Self> = $read;
                cells.bytes(at)?.map(|stored| read(stored).ok_or_else(|| damaged("a value"))).transpose()
            }
        }
    )*};
}

from_bytes! {
    Bytes: |stored| Some(stored.into());
    String: |stored| String::from_utf8(stored).ok();
    Digest: |stored| stored.try_into().ok().map(Digest);
    CallId: |stored| stored.try_into().ok().map(CallId);
}

/// A value that takes up the next columns of a row.
pub(crate) trait FromRow: Sized {
    fn read(row: &mut Row) -> Result<Self>;
}

impl<T: FromCell> FromRow for Option<T> {
    fn read(row: &mut Row) -> Result<Self> {
        row.next += 1;
        T::from_cell(row.cells, row.next - 1)
    }
}

impl<T: FromCell> FromRow for T {
    fn read(row: &mut Row) -> Result<Self> {
        row.take::<Option<T>>()?.ok_or_else(|| damaged("an empty column"))
    }
}

/// Implements [`FromRow`], for columns in the order of these fields, or by this expression.
macro_rules! from_row {
    ($type:ty { $($field:ident),* $(,)? }) => {
        from_row!($type, |row| {
            let mut value = Self::default();
            $(value.$field = row.take()?;)*
            value
        });
    };
    ($type:ty $(where [$($part:ident),+])?, |$row:ident| $read:expr) => {
        impl$(<$($part: FromRow),+>)? $crate::db::row::FromRow for $type {
            fn read($row: &mut $crate::db::row::Row) -> connector_core::Result<Self> {
                Ok($read)
            }
        }
    };
}
pub(crate) use from_row;

from_row!((A, B) where [A, B], |row| (row.take()?, row.take()?));
from_row!((A, B, C) where [A, B, C], |row| (row.take()?, row.take()?, row.take()?));
from_row!(Receipt { payload_id, first_record, records, duplicates, rejects, childless, withdrawals });
from_row!(RangeInclusive<i64>, |row| row.take()?..=row.take()?);
from_row!(Place, |row| Place(row.take()?, row.take()?));
from_row!(Traits, |row| Traits::from_text(row.take::<Option<String>>()?.as_deref()));
from_row!(Listing, |row| Listing::from(&row.take::<Traits>()?));
from_row!(Origin, |row| from_json(&row.take::<Bytes>()?)?);
