//! The cases of `tests/cases`. Each has `run` (bash, in a fresh folder), `files` (beside those at the top of its
//! file), `out` (all of standard output), `status` (0 if left out) and `says` (words in standard error).

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

#[derive(Deserialize)]
struct Suite {
    files: BTreeMap<String, String>,
    #[serde(flatten)]
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    run: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    out: Option<String>,
    #[serde(default)]
    status: i32,
    #[serde(default)]
    says: Vec<String>,
}

fn run(suite: &str) {
    let Suite { files, cases } = toml::from_str(suite).unwrap();
    let mut failures = Vec::new();
    for (name, case) in
        cases.iter().filter(|(_, case)| cfg!(feature = "parquet") || !case.run.contains(".parquet"))
    {
        let folder = crate::folder();
        for (name, text) in files.iter().chain(&case.files) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let output = crate::shell(folder.path(), &case.run);
        let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let as_expected = case.out.as_ref().is_none_or(|expected| *expected == out)
            && case.says.iter().all(|words| err.contains(words));
        if output.status.code() != Some(case.status) || !as_expected {
            failures.push(format!("{name}: {}, wrote {out:.400?}, said {err:?}", output.status));
        }
    }
    assert!(failures.is_empty() && !cases.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn engine() {
    run(include_str!("../cases/engine.toml"));
}

#[test]
fn orders_and_sorted_inputs() {
    run(include_str!("../cases/speed.toml"));
}

#[test]
fn files_as_people_have_them() {
    run(include_str!("../cases/files.toml"));
}

#[test]
fn reports_checks_and_the_cache() {
    run(include_str!("../cases/nightly.toml"));
}

#[test]
fn more_inputs_as_of_and_parquet() {
    run(include_str!("../cases/family.toml"));
}
