//! Which module of the product uses which, with re-exports followed to where each name is defined.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A module's path below the crate, such as `["proxmox", "ops"]`.
pub type Module = Vec<String>;

static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ *(pub[a-z()]* )?use ([^;]+);").unwrap());
static TEST_USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#\[cfg\(test\)\]\n(pub )?use [^;]+;").unwrap());
static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^[:word:]:]([a-z_0-9]+(?:::[[:word:]]+)+)").unwrap());
static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:pub\S* )?(?:async |const )*(?:struct|enum|trait|type|const|static|fn|macro_rules!) (\w+)")
        .unwrap()
});

/// A file without its comments and its own tests, which may use whatever helps them.
pub fn code(source: &str) -> String {
    let code = TEST_USE.replace_all(source.split("#[cfg(test)]\nmod tests {").next().unwrap(), "");
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

struct File {
    defines: BTreeSet<String>,
    /// What its `use` lines name, each with whether it is re-exported.
    imports: Vec<(String, bool)>,
    /// The paths that are written out in its code.
    paths: Vec<String>,
}

pub struct Modules(BTreeMap<Module, File>);

impl Modules {
    pub fn read<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Self {
        let read = |(path, source): (&Path, &str)| {
            let parts = path.iter().skip(1).map(|part| part.to_str().unwrap().trim_end_matches(".rs"));
            let code = code(source);
            let imports = USE.captures_iter(&code).flat_map(|line| {
                let is_exported = line.get(1).is_some();
                flatten(&line[2]).into_iter().map(move |path| (path, is_exported))
            });
            let file = File {
                defines: ITEM.captures_iter(&code).map(|item| item[1].into()).collect(),
                imports: imports.collect(),
                paths: PATH.captures_iter(&USE.replace_all(&code, "")).map(|path| path[1].into()).collect(),
            };
            (parts.filter(|part| !["mod", "lib"].contains(part)).map(String::from).collect(), file)
        };
        Self(files.into_iter().map(read).collect())
    }

    pub fn is_folder(&self, module: &[String]) -> bool {
        self.0.keys().any(|other| other.len() > module.len() && other.starts_with(module))
    }

    /// Each module with a module that it uses. A re-export is a use only in a prelude, which is imported whole.
    pub fn uses(&self) -> BTreeSet<(Module, Module)> {
        let of_file = |(module, file): (&Module, &File)| {
            let imported = file
                .imports
                .iter()
                .filter(|(_, is_exported)| !is_exported || module.ends_with(&["prelude".into()]))
                .map(|(path, _)| path);
            let used = imported.chain(&file.paths).filter_map(|path| self.absolute(module, path));
            used.map(|path| (module.clone(), self.home(&path, &mut BTreeSet::new()).0)).collect::<Vec<_>>()
        };
        self.0.iter().flat_map(of_file).filter(|(from, to)| from != to).collect()
    }

    /// `None` for a path into another crate.
    fn absolute(&self, from: &Module, path: &str) -> Option<Module> {
        let parts: Vec<&str> = path.split(" as ").next()?.split("::").collect();
        let is_child = self.0.contains_key(&[from.clone(), vec![parts[0].into()]].concat());
        let mut whole = (is_child || ["crate", "self", "super"].contains(&parts[0])).then(|| from.clone())?;
        for part in parts {
            match part {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                name => whole.push(name.into()),
            }
        }
        Some(whole)
    }

    /// The module that defines what a path names, and whether that definition was found.
    fn home(&self, path: &[String], tried: &mut BTreeSet<Module>) -> (Module, bool) {
        let depth = (0..=path.len()).rfind(|depth| self.0.contains_key(&path[..*depth])).unwrap();
        let (module, rest) = (path[..depth].to_vec(), &path[depth..]);
        let file = &self.0[&module];
        let Some(name) = rest.first().filter(|name| !file.defines.contains(*name)) else { return (module, true) };
        let imported = file.imports.iter().filter_map(|(import, is_exported)| {
            let source = self.absolute(&module, import)?;
            let (last, parent) = source.split_last()?;
            let may_bring_it = last == name || last == "*" && *is_exported;
            let path = [parent, rest].concat();
            (may_bring_it && tried.insert(path.clone())).then(|| self.home(&path, tried))
        });
        imported.into_iter().find(|(_, is_found)| *is_found).unwrap_or((module.clone(), false))
    }
}

/// `a::{b, c::{d, e}}` gives `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut prefixes, mut name, mut paths) = (Vec::new(), String::new(), Vec::new());
    for c in tree.chars().chain([',']) {
        match c {
            '{' => prefixes.push(std::mem::take(&mut name).trim().to_owned()),
            ',' | '}' => {
                paths.extend((!name.trim().is_empty()).then(|| prefixes.concat() + name.trim()));
                name.clear();
                prefixes.truncate(prefixes.len() - usize::from(c == '}'));
            }
            c => name.push(c),
        }
    }
    paths
}
