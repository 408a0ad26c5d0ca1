use std::marker::PhantomData;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use crate::Delivery;
use crate::deliverer::{Call, Deliverer, Reply};
use crate::model::{Failure, FailureKind};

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
