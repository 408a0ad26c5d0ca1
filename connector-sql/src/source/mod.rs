//! `sql`: the rows of a query, from PostgreSQL or SQLite.
//!
//! Pages follow one another by key, never by offset, so a row that changes during a run cannot hide another.

mod database;
mod horizon;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod settings;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use connector_core::plugin::BuildContext;
use connector_core::transport::cursor::Scan;
use connector_core::transport::{Layout, Page, PageRequest, Parcel};
use connector_core::verifier::Verifier;
use connector_core::{Clock, Error, ErrorKind, Failure, Result, Transport};
use serde::{Deserialize, Serialize};

use crate::db::driver_error;
use database::Database;
use horizon::Watermark;
use query::{PageQuery, Query, Rows, SortKey};
pub use settings::SqlSettings;

const DEFAULT_PAGE_SIZE: u32 = 1000;
const ADDRESS: &str = "sql.address";
const WAITING: &str = "sql.waiting";

/// The `sql` transport. Register it with `Connector::builder(store).transport("sql", SqlSource::new)`.
///
/// It reads the databases whose store crate is in the program, and never writes to them.
pub struct SqlSource {
    database: Box<dyn Database>,
    query: Query,
    layout: Layout,
    page_size: u32,
    page_bytes: usize,
    timeout: Duration,
    clock: Arc<dyn Clock>,
    verifier: Option<Arc<dyn Verifier>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    scan: Scan,
    after: Option<SortKey>,
    /// The watermark to leave for a later window.
    waiting: Option<Watermark>,
}

impl SqlSource {
    /// Builds it from a pipeline's settings. It does not connect.
    pub fn new(settings: SqlSettings, context: &BuildContext) -> Result<Self> {
        let hint =
            "this reaches the server's own disk and network, so only the deployment's administrator may set it up";
        context.require_administrator().map_err(|_| Error::setting("kind", hint))?;
        let page_size = settings.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        if page_size == 0 {
            return Err(Error::setting("page_size", "a page needs room for a row; give 1 or more"));
        }
        let path = |column: &str| format!("$['{column}']");
        let is_reread = context.spec().transport.reread_every.is_some();
        let is_idle = is_reread && settings.cursor.is_none();
        context.refuse_idle("reread_every", is_idle, "with no `cursor` every run reads everything")?;
        let mut layout = Layout::default();
        layout.is_fixed = true;
        layout.id_path = vec![path(&settings.key)];
        // A source that must be read again to find its edits has a cursor that edits do not move.
        let versioned = settings.cursor.iter().filter(|_| !is_reread);
        layout.version_paths = versioned.map(|cursor| path(&cursor.path)).collect();
        let database = database(settings.url.expose())?;
        let query = Query::new(&settings)?;
        layout.cursor = settings.cursor.map(|cursor| cursor.build(context)).transpose()?;
        Ok(Self {
            database,
            query,
            layout,
            page_size,
            page_bytes: context.limits().payload_bytes / 2,
            timeout: context.timeout(),
            clock: context.clock(),
            verifier: context.verifier(),
        })
    }

    async fn open(&self, request: &PageRequest) -> Result<Progress, Failure> {
        let Some(cursor) = &self.layout.cursor else { return Ok(Progress::default()) };
        // Behind a reference, `url` can come to name another database with no edit of the pipeline.
        let has_moved = request.recall::<String>(ADDRESS).is_some_and(|address| address != self.database.name());
        let mut afresh = PageRequest::default();
        afresh.backfill.clone_from(&request.backfill);
        let request = if has_moved { &afresh } else { request };
        let mut progress = Progress { scan: cursor.open(request)?, ..Progress::default() };
        if let Some((watermark, still_open)) = self.in_time(self.database.watermark(&self.query, self.timeout)).await? {
            let (complete, waiting) = watermark.follow(request.recall(WAITING), &still_open);
            let safe_up_to = complete.as_ref().and_then(|mark| Some((mark.highest.as_deref()?, mark.at)));
            cursor.hold_back(&mut progress.scan, safe_up_to);
            progress.waiting = waiting;
        }
        Ok(progress)
    }

    async fn in_time<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Failure> {
        let slow = "the database did not answer in time; raise `timeout`, or index the cursor and the key together";
        let done = tokio::time::timeout(self.timeout, work).await.map_err(|_| Failure::unavailable(slow))?;
        done.map_err(|error| self.failure(error))
    }

    async fn read(&self, progress: &mut Progress, page_size: u32) -> Result<Rows, Failure> {
        let window = self.layout.cursor.as_ref().map(|cursor| cursor.bounds(&progress.scan)).unwrap_or_default();
        let limit = u64::from(page_size) + 1;
        let page = PageQuery { window, after: progress.after.clone(), limit, timeout: self.timeout };
        let mut rows = Rows::new(page_size, self.page_bytes);
        let asked_at = self.clock.now();
        let clock = self.in_time(self.database.read(&self.query, &page, &mut rows)).await?;
        progress.scan.note_clock(clock.unwrap_or(asked_at));
        rows.require_order(&self.query)?;
        if let Some(cursor) = &self.layout.cursor {
            cursor.observe(&mut progress.scan, rows.cursor_values().iter().map(String::as_str))?;
        }
        Ok(rows)
    }

    fn failure(&self, error: sqlx::Error) -> Failure {
        let name = self.database.name();
        if let sqlx::Error::InvalidArgument(cause) = &error {
            return Failure::configuration(cause);
        }
        let code = error.as_database_error().and_then(|refusal| refusal.code()).unwrap_or_default();
        match (code.len(), code.get(..2)) {
            (5, Some("28" | "3D")) => {
                return Failure::blocked(format!("{name} refused us; check the user, password and name in `url`"));
            }
            // Its message quotes the value.
            (5, Some("22" | "P0")) => {
                let hint = "check the casts in `query`, and the cursor's kind";
                return Failure::configuration(format!("{name} cannot work out a value (error {code}); {hint}"));
            }
            _ => {}
        }
        // As PostgreSQL and SQLite name it.
        let tried_to_write = matches!(&*code, "25006" | "8");
        match driver_error(error) {
            _ if tried_to_write => Failure::configuration("`query` tries to write; give one that only reads"),
            error if error.kind() == ErrorKind::Unavailable => Failure::unavailable(format!("{name}: {error}")),
            error => Failure::configuration(format!("{name}: {error}; check `query`, `key` and `cursor.path`")),
        }
    }
}

fn database(url: &str) -> Result<Box<dyn Database>> {
    // No error may quote the address, which holds the password.
    let wrong = |cause: &str| {
        Error::setting("url", format!("{cause}; write it like postgres://user:password@host/database or sqlite://path"))
    };
    let unreadable = |_: sqlx::Error| wrong("this address cannot be read");
    match url.split(':').next() {
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => Ok(Box::new(postgres::Postgres::new(url).map_err(unreadable)?)),
        #[cfg(feature = "sqlite")]
        Some("sqlite") => Ok(Box::new(sqlite::Sqlite::new(url).map_err(unreadable)?)),
        _ => Err(wrong("this program cannot read that kind of database")),
    }
}

#[async_trait]
impl Transport for SqlSource {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut progress = match request.resumed()? {
            Some(progress) => progress,
            None => self.open(request).await?,
        };
        let (body, last) = self.read(&mut progress, self.page_size).await?.finish();
        let mut page = Page::of(body.map(|body| {
            let mut parcel = Parcel::new(format!("{}: {}", self.database.name(), self.query.text), body);
            parcel.content_type = Some("application/json".into());
            parcel
        }));
        if last.is_some() {
            progress.after = last;
            page = page.resume_with(&progress)?;
        } else {
            page.remember(WAITING, &progress.waiting);
        }
        self.layout.cursor.iter().for_each(|cursor| cursor.mark(&progress.scan, &mut page));
        if page.position.is_some() {
            page.remember(ADDRESS, &self.database.name());
        }
        Ok(page)
    }

    fn parse_position(&self, text: &str) -> Result<String> {
        let none =
            || Error::new(ErrorKind::Invalid, "this query has no `cursor`, so it has no position and no windows");
        self.layout.cursor.as_ref().ok_or_else(none)?.parse_position(text)
    }

    async fn check(&self) -> Result<String, Failure> {
        let (body, _) = self.read(&mut Progress::default(), 1).await?.finish();
        Ok(format!("{} ran the query, which gives {}", self.database.name(), body.map_or("no rows", |_| "rows")))
    }
}
