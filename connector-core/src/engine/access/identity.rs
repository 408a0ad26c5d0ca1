//! Who somebody is, and what they may do.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What somebody may do. From the viewer on, each role includes the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccessRole {
    /// Sends files to one pipeline, and sees what became of them. Sees nothing else.
    Uploader,
    /// Sees settings, counts and states, but nothing from inside a record.
    Viewer,
    /// Also sees records, and runs and edits pipelines.
    Operator,
    /// Also erases, retires, manages tokens and reads the audit log.
    Admin,
}

names!(AccessRole { Uploader = "uploader", Viewer = "viewer", Operator = "operator", Admin = "admin" });

impl FromStr for AccessRole {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::setting("role", "use uploader, viewer, operator or admin");
        Self::ALL.iter().copied().find(|role| role.as_str() == text).ok_or_else(unknown)
    }
}

/// Who is calling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// A person or a program.
    pub name: String,
    /// What they may do.
    pub role: AccessRole,
    /// The only tenant that they see. When absent, they see all.
    #[serde(default)]
    pub tenant: Option<String>,
    /// For an uploader, the slug of the pipeline that takes their files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
}

impl Identity {
    /// Somebody who sees every tenant.
    pub fn new(name: impl Into<String>, role: AccessRole) -> Self {
        Self { name: name.into(), role, tenant: None, pipeline: None }
    }

    /// Somebody who may only send files to this pipeline.
    pub fn uploader(name: impl Into<String>, pipeline: impl Into<String>) -> Self {
        Self { pipeline: Some(pipeline.into()), ..Self::new(name, AccessRole::Uploader) }
    }

    /// Narrows them to one tenant.
    #[must_use]
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// `name`, or `name@tenant`: what the audit log calls them, and what a token is revoked by.
    pub fn label(&self) -> String {
        self.tenant.as_ref().map_or_else(|| self.name.clone(), |tenant| format!("{}@{tenant}", self.name))
    }
}
