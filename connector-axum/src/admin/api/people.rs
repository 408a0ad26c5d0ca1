//! Tokens and the audit log.

use connector_core::Result;
use connector_core::engine::AccessRole::{Admin, Viewer};
use connector_core::engine::{AuditEntry, Identity, Logged, TokenInfo};
use connector_core::schemars::{self, JsonSchema};
use serde::Serialize;

use super::call::{Call, Created, Data, NoQuery, Page};
use super::history::OfPipeline;
use super::table::Table;

pub(super) fn add_to(table: &mut Table) {
    table.tag = "Access";
    table.add("GET /api/me", Viewer, "Who the caller is", show_caller);
    table.add("GET /api/tokens", Admin, "The tokens that are in force", list_tokens);
    table.add("POST /api/tokens", Admin, "Make a token", create_token);
    table.add("DELETE /api/tokens/{label}", Admin, "Revoke a token, by `name` or `name@tenant`", revoke_token);
    table.add("GET /api/audit", Admin, "The audit log, newest first", list_audit_entries);
}

async fn show_caller(call: Call) -> Result<Data<Identity>> {
    Ok(Data(call.caller.identity))
}

async fn list_tokens(call: Call) -> Result<Data<Vec<TokenInfo>>> {
    call.connector().tokens().await.map(Data)
}

#[derive(Serialize, JsonSchema)]
struct NewToken {
    /// It is not stored, so this is the only time that it can be read.
    token: String,
}

async fn create_token(call: Call<NoQuery, Data<Identity>>) -> Result<Created<NewToken>> {
    let token = call.caller.connector.create_token(call.body.0).await?;
    Ok(Created(NewToken { token: token.expose().to_owned() }))
}

async fn revoke_token(call: Call) -> Result<()> {
    call.connector().revoke_token(call.path.get("label")).await
}

async fn list_audit_entries(call: Call<OfPipeline>) -> Result<Page<Logged<AuditEntry>>> {
    let slug = call.query.pipeline.as_deref();
    let paging = &call.paging;
    Ok(paging.log(call.connector().audit_log(slug, paging.key()?, paging.limit).await?))
}
