//! Words that often stand for a missing value. They are values unless `--null` names them, so they only earn a warning.

/// How databases, R, pandas and spreadsheets spell a missing value, in lower case.
const NULL_WORDS: [&str; 10] = ["null", "na", "n/a", "#n/a", "nan", "none", "nil", "<na>", "(null)", "nat"];

pub fn is_null_word(cell: &[u8]) -> bool {
    NULL_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
}
