//! Tokens and the audit log.

use connector_core::Result;
use connector_core::engine::AccessRole::{Admin, Viewer};
use connector_core::engine::{AuditEntry, Identity, Logged, TokenInfo};
use connector_core::schemars::{self, JsonSchema};
use serde::Serialize;

use super::call::{Call, Created, Data, NoQuery, Page};
use super::history::OfPipeline;
use super::table::Table;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Access";
    api.add("GET /me", Viewer, "Who the caller is", show_caller);
    api.add("GET /tokens", Admin, "The tokens that are in force", list_tokens);
    api.add("POST /tokens", Admin, "Make a token", create_token);
    api.add("DELETE /tokens/{label}", Admin, "Revoke a token, by `name` or `name@tenant`", revoke_token);
    api.add("GET /audit", Admin, "The audit log, newest first", list_audit_entries);
}

async fn show_caller(call: Call) -> Result<Data<Identity>> {
    Ok(Data(call.identity))
}

async fn list_tokens(call: Call) -> Result<Data<Vec<TokenInfo>>> {
    call.connector.tokens().await.map(Data)
}

#[derive(Serialize, JsonSchema)]
struct NewToken {
    /// It is not stored, so this is the only time that it can be read.
    token: String,
}

async fn create_token(call: Call<NoQuery, Data<Identity>>) -> Result<Created<NewToken>> {
    Ok(Created(NewToken { token: call.connector.create_token(call.body.0).await?.expose().to_owned() }))
}

async fn revoke_token(call: Call) -> Result<()> {
    call.connector.revoke_token(call.path.get("label")).await
}

async fn list_audit_entries(call: Call<OfPipeline>) -> Result<Page<Logged<AuditEntry>>> {
    let Call { connector, query, paging, .. } = call;
    Ok(paging.log(connector.audit_log(query.pipeline.as_deref(), paging.key()?, paging.limit).await?))
}
