//! A host's closures, as deliverers and mappers.

use std::marker::PhantomData;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::deliverer::{Call, Deliverer, Reply, Taken};
use crate::json::raw;
use crate::model::{Failure, Json};
use crate::{Delivery, Mapper};

/// Each call takes a clone of the function, so that its future can own what the function captures.
pub(crate) struct FnDeliverer<T, F> {
    function: F,
    call_size: usize,
    takes: PhantomData<fn(T)>,
}

impl<T, F> FnDeliverer<T, F> {
    pub(crate) fn new(function: F, call_size: usize) -> Self {
        Self { function, call_size, takes: PhantomData }
    }
}

#[async_trait]
impl<T, R, F, Done> Deliverer for FnDeliverer<T, F>
where
    T: DeserializeOwned + Send + 'static,
    R: Taken,
    F: FnOnce(Vec<Delivery<T>>) -> Done + Clone + Send + Sync + 'static,
    Done: Future<Output = Result<Vec<Result<R, Failure>>, Failure>> + Send,
{
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let mut reply = Reply::delivered();
        let (mut places, mut batch) = (Vec::new(), Vec::new());
        for (place, record) in call.records.iter().enumerate() {
            match typed(&record.value) {
                Ok(value) => {
                    let (external_id, trace_parent) = (record.external_id.clone(), record.trace_parent.clone());
                    let call_id = call.id_of(record);
                    let (record_id, is_withdrawal) = (record.id, record.withdrawal);
                    batch.push(Delivery { record_id, external_id, call_id, is_withdrawal, trace_parent, value });
                    places.push(place);
                }
                Err(reason) => reply = reply.reject(place, reason),
            }
        }
        if batch.is_empty() {
            return Ok(reply);
        }
        let outcomes = self.function.clone()(batch).await?;
        if outcomes.len() != places.len() {
            let counts = format!("{} outcomes for {} records", outcomes.len(), places.len());
            return Err(Failure::retry(format!("the function gave {counts}; have it give one for each, in order")));
        }
        for (place, outcome) in places.into_iter().zip(outcomes) {
            match outcome {
                Ok(taken) => reply.correlation_ids.extend(taken.correlation_id().map(|id| (place, id))),
                Err(failure) => reply = reply.fail(place, failure),
            }
        }
        Ok(reply)
    }

    fn call_size(&self) -> usize {
        self.call_size
    }
}

pub(crate) struct FnMapper<T, F>(F, PhantomData<fn(T)>);

impl<T, F> FnMapper<T, F> {
    pub(crate) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<T, Mapped, F> Mapper for FnMapper<T, F>
where
    T: DeserializeOwned + 'static,
    Mapped: Serialize,
    F: Fn(T) -> Result<Mapped, Box<dyn std::error::Error + Send + Sync>> + Send + Sync + 'static,
{
    fn map(&self, record: &Json) -> Result<Json, String> {
        let mapped = (self.0)(typed(record)?).map_err(|error| error.to_string())?;
        Json::from_serialize(&mapped).map_err(|error| format!("the mapped record cannot be written as JSON: {error}"))
    }
}

/// The reason leaves out the value that serde would quote, since dead letters are grouped by it.
fn typed<T: DeserializeOwned>(record: &Json) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(record.as_str())).map_err(|error| {
        let complaint = raw::cause(error.inner());
        let cause = match (complaint.rsplit_once(", expected "), error.path().to_string()) {
            (Some((found, wanted)), path) if !found.starts_with("unknown field") => {
                format!("`{path}` must be {wanted}")
            }
            (_, path) if path == "." => complaint,
            (_, path) => format!("{complaint}, at `{path}`"),
        };
        format!("it does not fit {}: {cause}", std::any::type_name::<T>())
    })
}
