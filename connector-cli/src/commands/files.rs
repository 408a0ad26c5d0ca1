//! The files that commands are given.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use connector_core::engine::Upload;
use connector_core::manifest::{Manifest, read_mapping};
use connector_core::model::Limits;
use connector_core::{Error, ErrorKind, PipelineSpec, PluginSpec, Result, lookup, splitter};
use indicatif::{ProgressBar, ProgressStyle};

/// A larger file goes as consecutive payloads, so that memory stays flat.
const PART_BYTES: usize = 2 << 20;

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Invalid, format!("{} cannot be read: {error}; check the path", path.display()))
}

/// A file and its length, or standard input for `-`.
fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    if path == "-" {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
    Ok((Box::new(file), length))
}

/// The whole of a file that has no reason to be larger than a payload.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let limit = Limits::default().payload_bytes;
    let mut bytes = Vec::new();
    open(path)?.0.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() > limit {
        let message = format!("{} is over {limit} bytes; check that it is the right file", path.display());
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(bytes)
}

/// A manifest, with the lookup tables that it names.
pub(super) fn manifest(path: &Path) -> Result<Manifest> {
    let mut manifest = Manifest::from_bytes(&read(path)?)?;
    let tables = manifest.pipelines_mut().iter_mut().try_for_each(|spec| lookup::read_files(spec, folder_of(path)));
    tables.map_err(|error| manifest.locate(error))?;
    Ok(manifest)
}

/// A mapping profile, likewise.
pub(super) fn mapping(path: &Path) -> Result<PluginSpec> {
    let mut definition = read_mapping(&read(path)?)?;
    lookup::read_profile_files(&mut definition, folder_of(path))?;
    Ok(definition)
}

/// For standard input, it is the working directory.
fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The pipeline that `--pipeline` names, or the only one.
pub(super) fn one_pipeline<'a>(manifest: &'a Manifest, slug: Option<&str>) -> Result<&'a PipelineSpec> {
    let pipelines = manifest.pipelines();
    let chosen = match slug {
        Some(slug) => pipelines.iter().find(|spec| spec.slug == slug),
        None => pipelines.first().filter(|_| pipelines.len() == 1),
    };
    chosen.ok_or_else(|| {
        let slugs = pipelines.iter().map(|spec| spec.slug.as_str()).collect::<Vec<_>>().join(", ");
        Error::new(ErrorKind::Invalid, format!("choose one of the manifest's pipelines with --pipeline: {slugs}"))
    })
}

/// A file of any size, as payloads. The bar follows the reading, and shows only on a terminal.
pub(super) fn uploads(
    path: &Path,
    spec: &PipelineSpec,
    limits: Limits,
    bar: &ProgressBar,
) -> Result<impl Iterator<Item = Result<Upload>> + use<>> {
    let name = path.file_name().filter(|_| path != "-").map(|name| name.to_string_lossy().into_owned());
    let (twins, input, length) = match open(path)? {
        (input, length @ Some(_)) => (splitter::twins(input, spec, name.as_deref()), open(path)?.0, length),
        (input, None) => {
            let mut pipe = Tee { input, copy: tempfile::spooled_tempfile(PART_BYTES), failure: None };
            let twins = splitter::twins(&mut pipe, spec, name.as_deref());
            (twins, pipe.rewind().map_err(|error| unreadable(path, &error))?, None)
        }
    };
    let layout = match length {
        Some(length) => {
            bar.set_length(length);
            "{wide_bar} {bytes} of {total_bytes}, {eta} left"
        }
        None => "{spinner} {bytes}",
    };
    bar.set_style(ProgressStyle::with_template(layout).expect("both layouts are valid"));
    let parts = splitter::parts(bar.wrap_read(input), spec, name.as_deref(), PART_BYTES.min(limits.payload_bytes / 4))?;
    Ok(parts.within(limits).map(move |part| {
        let part = part?;
        let mut upload = Upload::new(part.body);
        (upload.file_name, upload.rows_before, upload.twins) = (name.clone(), part.rows_before, twins.clone());
        Ok(upload)
    }))
}

/// Keeps what is read from a pipe, so that it can be read again.
struct Tee {
    input: Box<dyn Read>,
    copy: tempfile::SpooledTempFile,
    failure: Option<io::Error>,
}

impl Tee {
    fn rewind(mut self) -> io::Result<Box<dyn Read>> {
        self.failure.map_or(Ok(()), Err)?;
        self.copy.rewind()?;
        Ok(Box::new(self.copy.chain(self.input)))
    }
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.copy.write_all(&buffer[..length]).map_err(|error| self.failure.insert(error).kind())?;
        Ok(length)
    }
}
