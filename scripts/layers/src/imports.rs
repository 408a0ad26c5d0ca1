//! What the modules of one crate import from each other.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names from the crate's root down to a module or an item.
pub(crate) type Path = Vec<String>;

#[derive(Default)]
pub(crate) struct Crate {
    modules: BTreeSet<Path>,
    /// Each module, with each path that it names.
    named: Vec<(Path, Path)>,
    /// Where a name that a module has taken in by `use` comes from.
    taken_in: BTreeMap<Path, Path>,
}

impl Crate {
    /// From the source of each module.
    pub(crate) fn read(sources: &BTreeMap<Path, String>) -> Self {
        let mut read = Self { modules: sources.keys().cloned().collect(), ..Self::default() };
        for (module, source) in sources {
            read.scan(module, module, source.parse().unwrap_or_else(|error| panic!("{module:?}: {error}")));
        }
        read
    }

    /// Each module with each other that defines something which it names, through whatever re-exports.
    pub(crate) fn imports(&self) -> BTreeSet<(Path, Path)> {
        let imports = self.named.iter().map(|(module, path)| (module.clone(), self.home_of(path)));
        imports.filter(|(module, home)| module != home).collect()
    }

    fn home_of(&self, path: &[String]) -> Path {
        let depth = (0..=path.len()).rfind(|depth| self.modules.contains(&path[..*depth])).unwrap_or(0);
        match path.get(..=depth).and_then(|name| self.taken_in.get(name)) {
            Some(source) => self.home_of(&[source, &path[depth + 1..]].concat()),
            None => path[..depth].to_vec(),
        }
    }

    /// `scope` is `module`, or a module that is written inside its file.
    fn scan(&mut self, module: &Path, scope: &Path, stream: TokenStream) {
        let tokens = Vec::from_iter(stream);
        let word = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map(ident).unwrap_or_default();
        for (at, token) in tokens.iter().enumerate() {
            let is_first = at < 2 || after_colons(&tokens[at - 2..]).is_none();
            match token {
                TokenTree::Group(group)
                    if word(at.checked_sub(2)) == "mod" && group.delimiter() == Delimiter::Brace =>
                {
                    self.scan(module, &[&scope[..], &[word(Some(at - 1))]].concat(), group.stream());
                }
                // `pub(in …)` imports nothing, and a list after `::` is read with its path.
                TokenTree::Group(group) if is_first && word(at.checked_sub(1)) != "pub" => {
                    self.scan(module, scope, group.stream());
                }
                TokenTree::Ident(_) if is_first && after_colons(&tokens[at + 1..]).is_some() => {
                    let is_child = self.modules.contains(&[&scope[..], &[ident(token)]].concat());
                    if is_child || ["crate", "self", "super"].contains(&&*ident(token)) {
                        self.note(module, paths(scope.clone(), &tokens[at..]), word(at.checked_sub(1)) == "use");
                    }
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, module: &Path, paths: Vec<Path>, is_use: bool) {
        for path in paths {
            let alias = [module, &path[path.len().saturating_sub(1)..]].concat();
            if is_use && alias != path {
                self.taken_in.insert(alias, path.clone());
            }
            self.named.push((module.clone(), path));
        }
    }
}

fn ident(token: &TokenTree) -> String {
    if let TokenTree::Ident(name) = token { name.to_string() } else { String::new() }
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    tokens.split_at_checked(2).filter(|(two, _)| two.iter().all(|it| is_mark(it, ':'))).map(|(_, rest)| rest)
}

/// The paths that these tokens start with, when read from `from`. Braces give several.
fn paths(mut from: Path, tokens: &[TokenTree]) -> Vec<Path> {
    match tokens.first() {
        Some(TokenTree::Group(list)) => {
            let list = Vec::from_iter(list.stream());
            let items = list.split(|token| is_mark(token, ',')).filter(|item| !item.is_empty());
            return items.flat_map(|item| paths(from.clone(), item)).collect();
        }
        Some(TokenTree::Ident(name)) => match &*name.to_string() {
            "crate" => from.clear(),
            "super" => drop(from.pop()),
            "self" => {}
            name => from.push(name.to_owned()),
        },
        _ => return vec![from],
    }
    after_colons(&tokens[1..]).map_or_else(|| vec![from.clone()], |rest| paths(from.clone(), rest))
}
