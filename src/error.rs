//! What can go wrong, sorted by who can put it right, and how users' text appears in messages.

use std::fmt::Display;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Each message names the place, what was found and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// An input is missing or bad, or lacks a named column.
    #[error("{0}")]
    Input(String),
    /// The options are wrong.
    #[error("{0}")]
    Usage(String),
    /// A check failed, and the output was not published.
    #[error("{0}")]
    Check(String),
    /// The machine failed (a full disk, an I/O error). The job is worth a retry.
    #[error("{0}")]
    Machine(String),
    /// The job was cancelled, and nothing was published.
    #[error("cancelled; nothing was published")]
    Cancelled,
}

impl Error {
    /// The exit status of the `spilljoin` command for this error.
    pub fn status(&self) -> u8 {
        match self {
            Error::Input(_) => 1,
            Error::Usage(_) => 2,
            Error::Check(_) => 3,
            Error::Machine(_) => 4,
            Error::Cancelled => 130,
        }
    }

    /// A failure of the machine while trying to `act`, as in "write out.csv".
    pub(crate) fn machine(act: impl Display, cause: io::Error) -> Error {
        use io::ErrorKind::*;
        cause.downcast::<Error>().unwrap_or_else(|cause| {
            let remedy = match cause.kind() {
                StorageFull | QuotaExceeded => "; free some space or use another disk",
                FileTooLarge => "; raise the file size limit (ulimit -f)",
                NotFound | NotADirectory => "; check that the folder exists",
                PermissionDenied | ReadOnlyFilesystem => "; choose a place that you may write to",
                _ => "",
            };
            let cause =
                if cause.kind() == NotFound { "no such file or folder".into() } else { cause.to_string() };
            Error::Machine(format!("cannot {act}: {cause}{remedy}"))
        })
    }

    /// A failure to open or list an input: the user's to mend, unless the device failed.
    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
        use io::ErrorKind::*;
        let remedy = match cause.kind() {
            NotFound | NotADirectory | InvalidFilename => "check the path",
            PermissionDenied => "check its permissions",
            _ if cause.raw_os_error() == Some(libc::ELOOP) => "check its symbolic links",
            _ => return Error::machine(format_args!("read {}", shown(path)), cause),
        };
        Error::Input(format!("cannot read {}: {cause}; {remedy}", shown(path)))
    }
}

/// Characters of users' text that a message shows: enough for a UUID or most of a URL.
const EXCERPT_CHARS: usize = 80;

/// Text from an input, in quotes, shortened and safe to print.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let safe = escaped(&text[..text.len().min(4 * EXCERPT_CHARS + 4)]);
    match safe.char_indices().nth(EXCERPT_CHARS) {
        Some((cut, _)) => format!("\"{}…\"", &safe[..cut]),
        None => format!("\"{safe}\""),
    }
}

/// The first few of `names`, each [`quoted`].
pub(crate) fn listed<T: AsRef<[u8]>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(12).map(quoted).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A path, whole and safe to print.
pub(crate) fn shown(path: &Path) -> String {
    escaped(path.as_os_str().as_encoded_bytes())
}

/// `text` with control and invisible characters escaped, and bytes that aren't UTF-8 as `\xNN`.
pub(crate) fn escaped(text: &[u8]) -> String {
    let mut safe = String::new();
    for piece in text.utf8_chunks() {
        for c in piece.valid().chars() {
            match c {
                '"' | '\'' | '\\' => safe.push(c),
                _ => safe.extend(c.escape_debug()),
            }
        }
        safe.extend(piece.invalid().escape_ascii().map(char::from));
    }
    safe
}

/// `count` with `noun` in the singular or the plural.
pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_is_escaped_and_shortened() {
        assert_eq!(quoted(b"a\x1b[2J\n\xff \xc3\xa9"), r#""a\u{1b}[2J\n\xff é""#);
        assert_eq!(quoted("é".repeat(500)), format!("\"{}…\"", "é".repeat(80)));
    }
}
