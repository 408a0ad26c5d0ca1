//! Typed values in the store's documents.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Base;
use crate::model::PipelineKey;
use crate::rules::{Backoff, Outage};
use crate::store::{Document, DocumentQuery, DocumentWrite, Expect};
use crate::{Error, Result};

/// A type that is kept as JSON in documents of one kind.
pub(crate) trait DocumentType: Serialize + DeserializeOwned {
    const KIND: &str;

    fn write(&self, key: impl ToString, expect: Expect) -> DocumentWrite {
        DocumentWrite::new(Self::KIND, key.to_string(), expect, Some(to_text(self)))
    }

    fn delete(key: impl ToString, expect: Expect) -> DocumentWrite {
        DocumentWrite::new(Self::KIND, key.to_string(), expect, None)
    }
}

impl DocumentType for Backoff {
    const KIND: &str = "backoff";
}

/// Apart from the back-off, which saving the pipeline ends. Only a call that gets through ends this.
impl DocumentType for Outage {
    const KIND: &str = "outage";
}

/// A document as it was read.
pub(crate) struct Versioned<T> {
    pub(crate) key: String,
    pub(crate) revision: u64,
    pub(crate) value: T,
}

impl<T: DocumentType> Versioned<T> {
    pub(crate) fn decode(document: Document) -> Result<Self> {
        Ok(Self { value: from_text(T::KIND, &document.body)?, key: document.key, revision: document.revision })
    }
}

pub(crate) fn to_text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our own types have only text for keys")
}

pub(crate) fn from_text<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|_| Error::internal(format!("a stored {what} cannot be read; a newer release may have written it")))
}

impl Base {
    pub(crate) async fn document<T: DocumentType>(&self, key: impl ToString) -> Result<Option<Versioned<T>>> {
        let query = DocumentQuery::one(T::KIND, key.to_string());
        self.store.documents(&query).await?.pop().map(Versioned::decode).transpose()
    }

    pub(crate) async fn value<T: DocumentType>(&self, key: impl ToString) -> Result<Option<T>> {
        Ok(self.document(key).await?.map(|found| found.value))
    }

    /// The documents whose keys start with `prefix`, in the order of their keys.
    pub(crate) async fn documents<T: DocumentType>(&self, prefix: &str) -> Result<Vec<Versioned<T>>> {
        let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
        let query = DocumentQuery { prefix, ..DocumentQuery::all(T::KIND) };
        self.store.documents(&query).await?.into_iter().map(Versioned::decode).collect()
    }

    /// All the documents of a kind that has one for each pipeline.
    pub(crate) async fn by_pipeline<T: DocumentType>(&self) -> Result<HashMap<PipelineKey, T>> {
        let all = self.documents::<T>("").await?.into_iter();
        Ok(all.filter_map(|found| Some((PipelineKey(found.key.parse().ok()?), found.value))).collect())
    }
}
