//! A tenant comes to be by being named, so a slip of the hand would make one.

use std::collections::BTreeSet;

use connector_core::{Error, PipelineSpec, Result};

use super::visit::Visit;

/// Those that have a pipeline or, as far as the visitor may know, a token.
pub(super) async fn known(visit: &Visit) -> Result<BTreeSet<String>> {
    let pipelines = visit.connector.pipelines().await?;
    let mut tenants = BTreeSet::from_iter(pipelines.iter().map(|it| it.spec.tenant_name().to_owned()));
    tenants.insert(visit.connector.tenant().unwrap_or(PipelineSpec::DEFAULT_TENANT).to_owned());
    if visit.administers() {
        tenants.extend(visit.connector.tokens().await?.into_iter().filter_map(|token| token.holder.tenant));
    }
    Ok(tenants)
}

/// Fails if the form's tenant is a new one, unless its author has said that it is meant to be.
pub(super) async fn require_meant(visit: &Visit) -> Result<()> {
    let Some(tenant) = visit.fields.given("tenant").filter(|_| visit.connector.tenant().is_none()) else {
        return Ok(());
    };
    let known = known(visit).await?;
    if known.contains(tenant) || visit.fields.get("new_tenant") == tenant {
        return Ok(());
    }
    let known = Vec::from_iter(known).join("`, `");
    Err(Error::setting(
        "tenant",
        format!("there is no such tenant yet. Give one of `{known}`, or tick the box to make it"),
    ))
}
