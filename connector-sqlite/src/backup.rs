use std::fs::{self, File};
use std::path::Path;

use sqlx::{ConnectOptions, Connection};

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::driver_error;

use crate::open::{create_private, file_error, options, plain_name};

/// Copies a database, as it is at one moment, to a new file that only its owner can read. Others go on writing meanwhile.
///
/// It never overwrites a file, and leaves none behind if it fails.
pub async fn backup(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    let from = from.as_ref();
    let to = to.as_ref();
    if !from.is_file() {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no database at {}", from.display())));
    }
    create_private(to).map_err(|error| file_error(to, &error))?;
    copy(from, to).await.inspect_err(|_| drop(fs::remove_file(to)))
}

async fn copy(from: &Path, to: &Path) -> Result<()> {
    let target = plain_name(to)?;
    let name = target.to_str().ok_or_else(|| Error::new(ErrorKind::Invalid, "the backup's path must be UTF-8"))?;
    let mut source = options(&plain_name(from)?).connect().await.map_err(driver_error)?;
    sqlx::query("VACUUM INTO ?").bind(name).execute(&mut source).await.map_err(driver_error)?;
    source.close().await.map_err(driver_error)?;
    File::options().write(true).open(to).and_then(|file| file.sync_all()).map_err(|error| file_error(to, &error))
}
