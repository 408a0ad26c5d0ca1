//! Who may sign in, and what each did.

use std::collections::BTreeSet;

use askama::Template;
use connector_core::engine::{AccessRole, AuditEntry, Identity, Logged, PipelineInfo, TokenInfo};
use connector_core::secret::Secret;

use super::question::Question;
use super::visit::{PageResult, ROWS, Visit};
use super::{tenants, words};
use crate::admin::fields::Fields;

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    visit: &'a Visit,
    tokens: Vec<TokenInfo>,
    pipelines: Vec<PipelineInfo>,
    tenants: BTreeSet<String>,
    /// The one that was just made, with its holder's name.
    made: Option<(String, Secret)>,
}

async fn tokens_with(visit: &Visit, made: Option<(String, Secret)>) -> PageResult {
    let (tokens, mut pipelines) = (visit.connector.tokens().await?, visit.connector.pipelines().await?);
    pipelines.retain(|pipeline| !pipeline.retired && pipeline.spec.follows().is_none());
    visit.show(&Tokens { visit, tokens, pipelines, tenants: tenants::known(visit).await?, made })
}

pub(super) async fn tokens(visit: Visit) -> PageResult {
    tokens_with(&visit, None).await
}

/// Answers with the page itself, so that the token is in no address and no cookie.
pub(super) async fn create_token(visit: Visit) -> PageResult {
    let mut holder = Identity::new(visit.fields.get("name").trim(), visit.fields.get("role").parse()?);
    (holder.tenant, holder.pipeline) = (visit.field("tenant")?, visit.field("pipeline")?);
    tenants::require_meant(&visit).await?;
    let made = (holder.name.clone(), visit.connector.create_token(holder).await?);
    tokens_with(&Visit { fields: Fields::default(), ..visit }, Some(made)).await
}

pub(super) async fn ask_to_revoke(visit: Visit) -> PageResult {
    let label = visit.fields.get("label");
    if !visit.connector.tokens().await?.iter().any(|token| token.holder.label() == label) {
        return visit.finish("/tokens", "That token is no longer in force.");
    }
    let mut effects = vec!["Whoever holds it is signed out at once, and it cannot be put back in force.".to_owned()];
    if label == visit.identity.label() {
        effects.push("This is your own token. You will be signed out, and need another to sign in again.".to_owned());
    }
    let (act, fields) = (format!("Revoke {label}"), visit.fields.only(&["label"]));
    Question {
        visit: &visit,
        act,
        effects,
        items: Vec::new(),
        path: visit.here.clone(),
        fields,
        cancel: "/tokens".to_owned(),
    }
    .ask()
}

pub(super) async fn revoke_token(visit: Visit) -> PageResult {
    let label = visit.fields.get("label");
    visit.connector.revoke_token(label).await?;
    if visit.uses_tokens() && label == visit.identity.label() {
        return visit.finish("/sign-in", "You revoked your own token, so you are signed out.");
    }
    visit.finish("/tokens", format!("The token `{label}` is revoked, and its sessions have ended."))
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
