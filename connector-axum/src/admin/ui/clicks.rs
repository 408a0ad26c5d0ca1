//! The second of two clicks gets the answer to the first.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::response::Response;
use connector_core::engine::Upload;
use connector_core::model::Digest;
use connector_core::{Error, ErrorKind, Result};
use tokio::sync::OnceCell;

use crate::admin::fields::Fields;

const REMEMBERED_FOR: Duration = Duration::from_secs(15);

type Answer = Arc<OnceCell<Response<Bytes>>>;

/// This process's own. What reaches two processes is kept from happening twice by the engine's guards.
#[derive(Default)]
pub(super) struct Clicks(Mutex<HashMap<Digest, Answer>>);

impl Clicks {
    /// Two submissions are one if they come from the same showing of a page, and hold the same. An error is not remembered.
    pub(super) async fn once(
        self: &Arc<Self>,
        path: &str,
        fields: &Fields,
        files: &[Upload],
        act: impl Future<Output = Result<Response>>,
    ) -> Result<Response> {
        if fields.given("page").is_none() {
            return act.await;
        }
        let files: String = files.iter().map(|file| Digest::of(&file.body).to_string()).collect();
        let key = Digest::of(format!("{path}{} {files}", fields.query()));
        let answer = self.answers().entry(key).or_default().clone();
        let whole = async || {
            let (head, body) = act.await?.into_parts();
            let body = to_bytes(body, usize::MAX).await.map_err(|error| Error::new(ErrorKind::Internal, error))?;
            Ok::<_, Error>(Response::from_parts(head, body))
        };
        let response = answer.get_or_try_init(whole).await.cloned();
        let clicks = self.clone();
        let is_refused = !response.as_ref().is_ok_and(|it| it.status().as_u16() < 400);
        tokio::spawn(async move {
            if !is_refused {
                tokio::time::sleep(REMEMBERED_FOR).await;
            }
            clicks.answers().remove(&key);
        });
        Ok(response?.map(Into::into))
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<Digest, Answer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
