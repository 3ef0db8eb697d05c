//! Holds `docs/internals/architecture.md` against the source.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Each module in the page's table, with the number of its row.
fn rows() -> BTreeMap<&'static str, usize> {
    let page = include_str!("../../docs/internals/architecture.md");
    let table = page.split_once("| In `src/` |").unwrap().1.split_once("\n\n").unwrap().0;
    let modules = |(row, line): (usize, &'static str)| {
        let names = line.split('|').nth(1).unwrap_or_default().split('`').skip(1).step_by(2);
        names.map(move |name| (name.trim_end_matches('/').trim_end_matches(".rs"), row))
    };
    table.lines().enumerate().flat_map(modules).collect()
}

/// The code below `path`, without its tests.
fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => {
            fs::read_to_string(path).unwrap().split("\nmod tests {").next().unwrap().to_owned()
        }
    }
}

#[test]
fn the_table_has_every_module_and_imports_point_down_it() {
    let (rows, src) = (rows(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let declared = include_str!("../../src/main.rs").lines();
    let declared = declared.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    assert_eq!(Vec::from_iter(rows.keys().copied()), Vec::from_iter(declared));

    for entry in fs::read_dir(src).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        for rest in source(&path).split("crate::").skip(1) {
            let list = rest.strip_prefix('{').and_then(|rest| rest.split('}').next());
            let first = || rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            for import in list.unwrap_or_else(first).split(", ").filter(|it| *it != module) {
                assert!(rows[import] > rows[module], "{module} imports {import}");
            }
        }
    }
}
