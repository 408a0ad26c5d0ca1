use std::marker::PhantomData;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::{Call, Deliverer, Reply};
use crate::model::{CallId, Failure, FailureKind, RecordId};

/// One record, read as your own type, for a function registered with `deliver_fn`.
pub struct Delivery<T> {
    record_id: RecordId,
    external_id: Option<String>,
    call_id: CallId,
    value: T,
}

impl<T> Delivery<T> {
    /// Our id of the record. It is the same on every try.
    pub fn record_id(&self) -> RecordId {
        self.record_id
    }

    /// The source's id of the record.
    pub fn external_id(&self) -> Option<&str> {
        self.external_id.as_deref()
    }

    /// An idempotency key: the same on every try, and new after a replay or a change of mapping.
    pub fn call_id(&self) -> CallId {
        self.call_id
    }

    /// The mapped record.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The mapped record, to keep.
    pub fn into_value(self) -> T {
        self.value
    }
}

pub(crate) struct FnDeliverer<T, F>(F, PhantomData<fn(T)>);

impl<T, F> FnDeliverer<T, F> {
    pub(crate) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

#[async_trait]
impl<T, F, Done> Deliverer for FnDeliverer<T, F>
where
    T: DeserializeOwned + Send + 'static,
    F: Fn(Delivery<T>) -> Done + Send + Sync + 'static,
    Done: Future<Output = Result<(), Failure>> + Send,
{
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let mut reply = Reply::delivered();
        for (place, record) in call.records.iter().enumerate() {
            let outcome = match record.value.parse() {
                Ok(value) => {
                    let external_id = record.external_id.clone();
                    (self.0)(Delivery { record_id: record.id, external_id, call_id: call.id, value }).await
                }
                Err(error) => Err(Failure::reject(format!("it does not fit {}: {error}", std::any::type_name::<T>()))),
            };
            match outcome {
                // The function saw one record, so its refusal names that record.
                Err(failure) if failure.kind == FailureKind::Reject => reply = reply.reject(place, failure.reason),
                other => other?,
            }
        }
        Ok(reply)
    }

    fn call_size(&self) -> usize {
        1
    }
}
