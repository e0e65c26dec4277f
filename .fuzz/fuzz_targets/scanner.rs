//! The scanner against its portable twin, the splitter and the `csv` crate.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/reading/twin.rs"]
mod twin;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [style, bytes @ ..] = data {
        spilljoin::check_scanner(*style, bytes);
        twin::check_rows(*style, bytes, tempfile::tempdir().unwrap().path());
    }
});
