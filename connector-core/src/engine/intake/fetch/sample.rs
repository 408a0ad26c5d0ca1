//! A look at a source's first page. It is never stored, so the source gives it again.

use crate::engine::access::Caller;
use crate::engine::intake::IntakeService;
use crate::memory::Room;
use crate::model::Origin;
use crate::reader::{Source, Start};
use crate::store::LeaseKind;
use crate::task::within;
use crate::transport::{PageRequest, Parcel, only_streams};
use crate::{Error, Result};

impl Parcel {
    /// What there is to read in it, given the provenance of its endpoint.
    pub(super) fn source(&self, origin: Origin, run: &str) -> Source {
        let (content_type, file_name) = (self.content_type.clone(), self.file_name.clone());
        let start = Start { traits: self.traits.clone(), is_id: self.is_id, ..Start::default() };
        Source {
            body: self.body.clone(),
            origin: Origin { run: Some(run.to_owned()), content_type, file_name, ..origin },
            start,
        }
    }
}

impl IntakeService {
    /// What there is to read in it, with the room that this takes. The view is audited.
    pub(crate) async fn first_page(&self, caller: &Caller, slug: &str) -> Result<(Vec<Source>, Room)> {
        let (pipeline, parts) = self.source(caller, slug).await?;
        if only_streams(&*parts.transport) {
            return Err(Error::invalid("a stream gives each message once, so it cannot be looked at; try a sample"));
        }
        let busy = || Error::conflict("a fetch is running; try again when it has ended, or try the stored records");
        let lease = self.base.hold(pipeline.key, LeaseKind::Fetch).await?.ok_or_else(busy)?;
        self.catalog.audit_view(caller, &pipeline, "the source's first page").await?;
        let request = PageRequest::default();
        let fetch = within(pipeline.source_patience(), "transport", parts.transport.fetch(&request));
        let (page, room) = self.base.memory.bodies.room().fill(fetch).await;
        lease.release().await;
        let page = page.map_err(|failure| Error::invalid(format!("the source cannot be read: {failure}")))?;
        let parcels = page.parcels.iter().filter(|parcel| parcel.traits.withdrawal.is_none());
        let origin = |endpoint: &str| pipeline.origin(endpoint, self.base.now());
        Ok((parcels.map(|parcel| parcel.source(origin(&parcel.endpoint), "preview")).collect(), room))
    }
}
