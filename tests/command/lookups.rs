//! The short cuts for integer keys that lie close together give what a plain shuffle gives.

use std::fs;
use std::path::Path;

use crate::{folder, json, stdout};

/// Writes a file whose keys are the `integers` and then the `others`.
fn write_keys(path: &Path, integers: impl Iterator<Item = i64>, others: &[&str]) {
    let keys = integers.map(|key| key.to_string()).chain(others.iter().map(|&key| key.into()));
    let rows: String = keys.enumerate().map(|(row, key)| format!("{key},{row}\n")).collect();
    fs::write(path, format!("k,{}\n{rows}", path.file_stem().unwrap().display())).unwrap();
}

/// Checks that a join gives the same rows and counts as it does with a cache, which makes it shuffle every row.
fn check_against_a_shuffle(folder: &Path, options: &str) {
    let [short, shuffled] = ["", "--cache cache"].map(|cache| {
        let command = format!(
            "spilljoin join facts.csv lookup.csv --on k --lookup right {options} {cache} --summary s.json -q \
             --right-unmatched lonely.csv | cksum; cksum < lonely.csv"
        );
        let sums = stdout(folder, &command);
        let summary = json(&folder.join("s.json"));
        let counts = |input: usize| {
            ["rows", "matched", "unmatched", "blank_keys"].map(|name| summary["inputs"][input][name].clone())
        };
        (sums, counts(0), counts(1), summary["heaviest_keys"][0].clone())
    });
    assert_eq!(short, shuffled, "{options}");
}

#[test]
fn integers_with_entries_of_their_own_meet_other_keys_as_in_a_shuffle() {
    for least in [-300, i64::MIN + 50, i64::MAX - 950] {
        let folder = folder();
        let heavy = std::iter::repeat_n(least + 3, 700);
        let streamed = (0..30_000).map(|row| least - 50 + row * 7919 % 1000).chain(heavy);
        write_keys(&folder.path().join("facts.csv"), streamed, &["", "007", "7.0", "x", "y", "9999999"]);
        let held = || (0..900).step_by(3).chain([6, 6, 60]).map(|offset| least + offset);
        for others in [&[][..], &["", "007", "x", "x"]] {
            write_keys(&folder.path().join("lookup.csv"), held(), others);
            for how in ["inner", "full", "semi", "anti"] {
                check_against_a_shuffle(folder.path(), &format!("--how {how} --order input"));
            }
            check_against_a_shuffle(folder.path(), "--how anti");
        }
    }
}

#[test]
fn an_anti_join_sorts_only_its_unmatched_rows_when_the_lookup_side_is_too_large_to_hold() {
    let folder = folder();
    stdout(folder.path(), "spilljoin gen . --users 100k --orders 2M --orphans 1% --hot 10%");
    stdout(folder.path(), "mv orders.csv facts.csv; mv users.csv lookup.csv; sed -i 1s/user_id/k/ *.csv");
    let options = "--how anti --memory 16M --threads 2";
    check_against_a_shuffle(folder.path(), options);
    let join = "spilljoin join facts.csv lookup.csv --on k --right-unmatched lonely.csv";
    stdout(folder.path(), &format!("{join} {options} --summary s.json -o out.csv"));
    let spilled = json(&folder.path().join("s.json"))["spill"]["bytes"].as_u64().unwrap();
    assert!(spilled < fs::metadata(folder.path().join("facts.csv")).unwrap().len() / 4);
}
