//! Typed values in the store's documents.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Connector;
use crate::model::PipelineKey;
use crate::store::{Commit, Document, DocumentQuery, DocumentWrite, Expect};
use crate::{Error, ErrorKind, Result};

/// A type that is kept as JSON in documents of one kind.
pub(super) trait Kept: Serialize + DeserializeOwned {
    const KIND: &str;

    fn write(&self, key: impl ToString, expect: Expect) -> DocumentWrite {
        DocumentWrite::new(Self::KIND, key.to_string(), expect, Some(to_text(self)))
    }

    fn delete(key: impl ToString, expect: Expect) -> DocumentWrite {
        DocumentWrite::new(Self::KIND, key.to_string(), expect, None)
    }
}

/// A kept value as it was read.
pub(super) struct Revised<T> {
    pub(super) key: String,
    pub(super) revision: u64,
    pub(super) value: T,
}

impl<T: Kept> Revised<T> {
    pub(super) fn decode(document: Document) -> Result<Self> {
        Ok(Self { value: from_text(T::KIND, &document.body)?, key: document.key, revision: document.revision })
    }
}

pub(super) fn to_text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our own types have only text for keys")
}

pub(super) fn from_text<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| {
        Error::new(ErrorKind::Internal, format!("a stored {what} cannot be read; a newer release may have written it"))
    })
}

impl Connector {
    pub(super) async fn document<T: Kept>(&self, key: impl ToString) -> Result<Option<Revised<T>>> {
        let query = DocumentQuery::one(T::KIND, key.to_string());
        self.store().documents(&query).await?.pop().map(Revised::decode).transpose()
    }

    /// The documents whose keys start with `prefix`, in the order of their keys.
    pub(super) async fn documents<T: Kept>(&self, prefix: &str) -> Result<Vec<Revised<T>>> {
        let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
        let query = DocumentQuery { prefix, ..DocumentQuery::all(T::KIND) };
        self.store().documents(&query).await?.into_iter().map(Revised::decode).collect()
    }

    /// All the documents of a kind that has one for each pipeline.
    pub(super) async fn by_pipeline<T: Kept>(&self) -> Result<HashMap<PipelineKey, T>> {
        let all = self.documents::<T>("").await?.into_iter();
        Ok(all.filter_map(|found| Some((PipelineKey(found.key.parse().ok()?), found.value))).collect())
    }

    pub(super) async fn write_documents(&self, documents: Vec<DocumentWrite>) -> Result<()> {
        self.store().commit(&Commit { documents, ..Commit::default() }).await.map(drop)
    }
}
