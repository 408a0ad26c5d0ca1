//! Files that people send: trying one, and what became of it. These are all that an uploader may call.

use super::Connector;
use crate::Result;
use crate::engine::access::AccessRole::{Operator, Viewer};
use crate::engine::admin::{Rows, Uploaded};
use crate::engine::intake::Upload;
use crate::model::PayloadId;

impl Connector {
    /// What would be taken from a file, and each row that would fail. Nothing is stored.
    pub async fn try_upload(&self, slug: &str, upload: Upload) -> Result<Rows> {
        let rows = self.uploading_to(slug)?.admin(Operator)?.try_upload(slug, upload).await?;
        Ok(if self.caller.uploads_to().is_some() { rows.for_uploader() } else { rows })
    }

    /// The latest 50 files that were handed to [`push_bytes`](Self::push_bytes) under this handle's name, newest first.
    pub async fn own_uploads(&self, slug: &str) -> Result<Vec<Uploaded>> {
        self.uploading_to(slug)?.admin(Operator)?.own_uploads(slug).await
    }

    /// How the rows of a payload stand, those that we already had included. An uploader sees only their own.
    pub async fn rows(&self, id: PayloadId) -> Result<Rows> {
        let Some(slug) = self.caller.uploads_to() else { return self.visible(self.admin(Viewer)?.rows(id).await) };
        let uploading = self.uploading_to(slug)?;
        let admin = uploading.admin(Operator)?;
        admin.require_own_upload(slug, id).await?;
        admin.rows(id).await.map(Rows::for_uploader)
    }

    pub(super) fn uploading_to(&self, slug: &str) -> Result<Self> {
        Ok(Self { caller: self.caller.uploading_to(slug)?.into_owned(), ..self.clone() })
    }
}
