//! What an erasure is asked, and what it says.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::Error;

/// How to erase.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EraseOptions {
    /// Also reach the tenant's other pipelines, and the records of other ids that name this one.
    pub everywhere: bool,
    /// Search, but change nothing.
    pub dry_run: bool,
    /// For an id that could as well be an age or an amount, the fields in which it is the id. By default, those that are
    /// named after the pipeline or its id.
    pub fields: Vec<String>,
}

impl EraseOptions {
    setters! {
        it;
        /// Sets [`everywhere`](#structfield.everywhere).
        everywhere(everywhere: bool) => it.everywhere = everywhere;
        /// Sets [`dry_run`](#structfield.dry_run).
        dry_run(dry_run: bool) => it.dry_run = dry_run;
        /// Adds to [`fields`](#structfield.fields).
        field(name: impl Into<String>) => it.fields.push(name.into());
    }
}

/// What an erasure did, or would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Erased {
    /// The records whose content was wiped.
    pub records: u64,
    /// How many of them were unsettled, and are now discarded.
    pub discarded: u64,
    /// What stands in their books, and in the audit log, in place of the external id.
    pub alias: String,
    /// The pipeline that was named, and each other of its tenant in which something was found.
    pub pipelines: Vec<Holdings>,
}

/// What one pipeline held of the person. `Display` says it in a sentence or two.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "Held")]
pub struct Holdings {
    /// Its slug.
    pub pipeline: String,
    /// The erasure covers this pipeline. If not, all that is counted here is still there.
    pub erased: bool,
    /// The records under the id, and the rejects and other records with no id that hold it.
    pub records: u64,
    /// The records of other ids that name it.
    pub naming: u64,
    /// Those are wiped too.
    pub naming_erased: bool,
    /// Of the records that are wiped, those that were unsettled.
    pub discarded: u64,
    /// Of those, whole payloads that could not be read. Whoever else was in them must be sent again.
    pub unread: u64,
    /// The rejects that hold others too, and lose only the person's items or lines.
    pub cut: u64,
    /// The other records whose error has the id.
    pub errors: u64,
    /// The payloads that brought the person.
    pub payloads: u64,
    /// The files in the drop folder's `done`.
    pub files: u64,
    /// The files in the drop folder that hold the id among records which are not stored. They stay.
    pub waiting_files: u64,
    /// By field, the records in which the same value may mean something else. They stay.
    pub look_alikes: BTreeMap<String, u64>,
    /// Why the drop folder could not be searched or cleared.
    pub folder_error: Option<String>,
    #[serde(skip)]
    pub(super) is_dry_run: bool,
}

impl Erased {
    pub(crate) fn add(&mut self, holdings: Holdings) {
        if holdings.erased {
            self.records += holdings.records + if holdings.naming_erased { holdings.naming } else { 0 };
            self.discarded += holdings.discarded;
        }
        if self.pipelines.is_empty()
            || holdings.is_found()
            || !holdings.look_alikes.is_empty()
            || holdings.folder_error.is_some()
        {
            self.pipelines.push(holdings);
        }
    }
}

impl Holdings {
    pub(super) fn is_found(&self) -> bool {
        self.records + self.naming + self.cut + self.errors + self.payloads + self.files + self.waiting_files > 0
    }

    fn look_alike_fields(&self) -> String {
        let field = |(name, count): (&String, &u64)| format!("`{name}` ({count})");
        Vec::from_iter(self.look_alikes.iter().map(field)).join(", ")
    }
}

impl fmt::Display for Holdings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let list = |naming: u64| {
            let more = [(self.cut, "reject"), (self.errors, "error"), (self.payloads, "payload"), (self.files, "file")];
            let more = more.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
            Vec::from_iter([counted(self.records + naming, "record")].into_iter().chain(more)).join(", ")
        };
        write!(f, "{}:", self.pipeline)?;
        if !self.erased && self.is_found() {
            write!(f, " still holds the id, in {}. `--everywhere` reaches it.", list(self.naming))?;
        } else if self.erased {
            let naming = if self.naming_erased { self.naming } else { 0 };
            let verb = if self.is_dry_run { " would be" } else { "" };
            write!(f, " {}{verb} wiped, and {} discarded.", list(naming), counted(self.discarded, "unsettled record"))?;
            if self.naming > naming {
                let records = counted(self.naming, "record");
                write!(f, " The id is still in {records} of other ids. `--everywhere` reaches it.")?;
            }
            if self.unread > 0 {
                write!(f, " Whoever else was in {} must be sent again.", counted(self.unread, "unreadable payload"))?;
            }
        }
        if self.waiting_files > 0 {
            let files = counted(self.waiting_files, "file");
            write!(
                f,
                " It is still in {files} of the drop folder, among records that are not stored. Erase it again once those are fetched, or edit the file."
            )?;
        }
        if !self.look_alikes.is_empty() {
            let fields = self.look_alike_fields();
            write!(f, " The same value stays in {fields}. Where that is the id, name the field with `--field`.")?;
        }
        self.folder_error.iter().try_for_each(|error| write!(f, " {error}."))
    }
}

/// The first of these is the pipeline that was named.
pub(super) fn never_seen<'a>(mut pipelines: impl Iterator<Item = &'a Holdings>) -> Error {
    let home = pipelines.next().cloned().unwrap_or_default();
    let others =
        Vec::from_iter(pipelines.filter(|holdings| holdings.is_found()).map(|holdings| holdings.pipeline.as_str()));
    let fields = home.look_alike_fields();
    let hint = match (home.look_alikes.is_empty(), others.is_empty()) {
        (false, _) => format!("the same value is in {fields}; if that is the id, name the field with `--field`"),
        (true, false) => format!("it is in `{}`, so name that pipeline", others.join("`, `")),
        (true, true) => "check its spelling".to_owned(),
    };
    Error::not_found(format!("`{}` has never seen that id, and nothing was changed; {hint}", home.pipeline))
}
