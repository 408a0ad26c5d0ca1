//! Fails on an import against connector-core's layers, and on a cycle between the modules of any crate.
//!
//! Its arguments are the folders of the crates.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::{env, fs, io};

use imports::{Crate, Path};

/// A module imports only from the rows above its own.
const LAYERS: &[&str] = &[
    "error sha256 trees",
    "model",
    "clock encoding json memory task",
    "person secret",
    "rules",
    "alert signer splitter validator verifier",
    "authenticator deliverer mapper store transport",
    "crypto pipeline",
    "plugin",
    "drop_folder manifest net reader",
    "builtin testing",
    "engine/base",
    "engine/access",
    "engine/catalog",
    "engine/delivery engine/intake",
    "engine/admin",
    "engine/alerts",
    "engine/connector",
    "engine",
];

/// The manual shows `splitter::parts`, which needs the built-in formats, so `splitter` re-exports it.
fn is_exempt(from: &Path, to: &Path) -> bool {
    from == &["splitter"] && ["builtin/splitter/parts", "reader/collector/twins"].contains(&&*to.join("/"))
}

fn against_layers(imports: &BTreeSet<(Path, Path)>) -> Vec<String> {
    let layer = |path: &Path| path[..path.len().min(if path[0] == "engine" { 2 } else { 1 })].join("/");
    let row = |layer: &str| LAYERS.iter().position(|row| row.split(' ').any(|it| it == layer));
    let fault = |(from, to): &(Path, Path)| {
        let upper = layer(from);
        let lower = layer(to);
        let why = match (row(&upper), row(&lower)) {
            (None, _) | (_, None) => "one of them has no row in LAYERS",
            _ if upper == lower => return None,
            (upper, lower) if upper <= lower => "that is not in a row above it",
            _ if lower == "builtin" && upper != "engine/connector" => "only the builder may name a built-in",
            _ => return None,
        };
        Some(format!("{} imports {}, but {why}", from.join("/"), to.join("/")))
    };
    imports.iter().filter(|(from, to)| !from.is_empty() && !to.is_empty()).filter_map(fault).collect()
}

/// Among the modules that have one parent, each with all that is below it. A parent is one with its children.
fn cycles(imports: &BTreeSet<(Path, Path)>) -> Vec<String> {
    let mut edges = BTreeMap::<String, BTreeSet<String>>::new();
    for (from, to) in imports {
        if let Some(fork) = from.iter().zip(to).position(|(left, right)| left != right) {
            edges.entry(from[..=fork].join("/")).or_default().insert(to[..=fork].join("/"));
        }
    }
    let reached = |start: &String| {
        let mut seen = BTreeSet::new();
        let mut left = Vec::from_iter(edges.get_key_value(start).map(|(start, _)| start));
        while let Some(module) = left.pop() {
            left.extend(edges.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen
    };
    let ring = |module| Vec::from_iter(reached(module).into_iter().filter(|it| reached(it).contains(module)).cloned());
    let rings = BTreeSet::from_iter(edges.keys().map(ring).filter(|ring| !ring.is_empty()));
    rings.iter().map(|ring| format!("these import each other in a cycle: {}", ring.join(", "))).collect()
}

fn faults(sources: &BTreeMap<Path, String>, has_layers: bool) -> Vec<String> {
    let mut imports = Crate::read(sources).imports();
    imports.retain(|(from, to)| !is_exempt(from, to));
    [if has_layers { against_layers(&imports) } else { Vec::new() }, cycles(&imports)].concat()
}

fn read_folder(folder: &std::path::Path, module: &Path, sources: &mut BTreeMap<Path, String>) -> io::Result<()> {
    for file in fs::read_dir(folder)? {
        let file = file?.path();
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut below = module.clone();
        below.extend(Some(name).filter(|name| !["lib", "main", "mod"].contains(&name.as_str())));
        if file.is_dir() {
            read_folder(&file, &below, sources)?;
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(below, fs::read_to_string(file)?);
        }
    }
    Ok(())
}

fn main() -> io::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for folder in env::args().skip(1) {
        let mut sources = BTreeMap::new();
        read_folder(&std::path::Path::new(&folder).join("src"), &Path::new(), &mut sources)?;
        for fault in faults(&sources, folder.ends_with("connector-core")) {
            eprintln!("{folder}: {fault}");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

#[cfg(test)]
mod tests {
    fn faults(files: &[(&str, &str)]) -> String {
        let path = |name: &str| name.split_terminator('/').map(str::to_owned).collect();
        super::faults(&files.iter().map(|(name, text)| (path(name), (*text).to_owned())).collect(), true).join("\n")
    }

    #[test]
    fn an_upward_import_is_found_however_it_is_written() {
        let root = ("", "pub use store::Store;");
        for import in [
            "use crate::store::Store;",
            "use crate::{error::Error, Store};",
            "use super::store::{self};",
            "fn f() { println!(\"{}\", crate::Store::NAME) }",
            "mod inner { use super::super::Store; }",
        ] {
            let found = faults(&[root, ("error", ""), ("store", ""), ("model", import)]);
            assert_eq!(found, "model imports store, but that is not in a row above it", "{import}");
        }
        let harmless = "/// [`crate::Store`]\npub(in crate::store) const A: &str = \"crate::Store\";";
        assert_eq!(faults(&[root, ("store", "use crate::model::A;"), ("model", harmless)]), "");
    }

    #[test]
    fn neighbours_in_a_row_unlisted_modules_and_built_ins_are_refused() {
        let of = |from, to: &str| faults(&[(from, &format!("use crate::{}::A;", to.replace('/', "::"))), (to, "")]);
        assert!(of("engine/intake", "engine/delivery").ends_with("not in a row above it"));
        assert!(of("engine/admin", "builtin").ends_with("may name a built-in"));
        assert!(of("helpers", "error").ends_with("no row in LAYERS"));
        assert_eq!(of("engine/connector", "builtin"), "");
    }

    #[test]
    fn a_cycle_between_files_is_found_through_their_parent() {
        let mut files = [
            ("model", "pub use a::A; pub use b::B;"),
            ("model/a", "use super::B;"),
            ("model/b", "use super::c::C;"),
            ("model/c", "use crate::model::A;"),
        ];
        assert_eq!(faults(&files), "these import each other in a cycle: model/a, model/b, model/c");
        files[3].1 = "";
        assert_eq!(faults(&files), "");
    }
}
