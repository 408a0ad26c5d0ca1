//! Who may sign in, and what each did.

use askama::Template;
use connector_core::engine::{AccessRole, AuditEntry, Identity, Logged, PipelineInfo, TokenInfo};
use connector_core::secret::Secret;

use super::visit::{PageResult, ROWS, Visit};
use super::words;

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    visit: &'a Visit,
    tokens: Vec<TokenInfo>,
    made: Option<Secret>,
}

pub(super) async fn tokens(visit: Visit) -> PageResult {
    visit.show(&Tokens { visit: &visit, tokens: visit.connector.tokens().await?, made: None })
}

/// Answers with the page itself, so that the token is in no address and no cookie.
pub(super) async fn create_token(visit: Visit) -> PageResult {
    let mut holder = Identity::new(visit.fields.get("name").trim(), visit.fields.get("role").parse()?);
    holder.tenant = visit.field("tenant")?;
    match visit.connector.create_token(holder).await {
        Ok(token) => visit.show(&Tokens { visit: &visit, tokens: visit.connector.tokens().await?, made: Some(token) }),
        Err(error) => visit.refuse("/tokens", error),
    }
}

pub(super) async fn revoke_token(visit: Visit) -> PageResult {
    let label = visit.fields.get("label");
    let revoked = visit.connector.revoke_token(label).await;
    visit.finish("/tokens", revoked.map(|()| format!("The token `{label}` is revoked, and its sessions have ended.")))
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit<'a> {
    visit: &'a Visit,
    pipelines: Vec<PipelineInfo>,
    older: Option<String>,
    entries: Vec<Logged<AuditEntry>>,
}

pub(super) async fn audit(visit: Visit) -> PageResult {
    let entries = visit.connector.audit_log(visit.fields.given("pipeline"), visit.field("after")?, ROWS).await?;
    let older = visit.older_in_log(&entries);
    visit.show(&Audit { visit: &visit, pipelines: visit.connector.pipelines().await?, older, entries })
}
