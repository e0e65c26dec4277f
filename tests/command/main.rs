//! The command, run as a user would run it.

mod cases;
mod keyed_memory;
mod kills;
mod lookups;
mod manual;
mod memory;
#[cfg(feature = "parquet")]
mod parquet;
mod sweep;

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

const BINARY: &str = env!("CARGO_BIN_EXE_spilljoin");

/// A folder on disk that goes when the test ends.
fn folder() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Runs `script` in bash, in `folder`, with the command on the path.
fn shell(folder: &Path, script: &str) -> Output {
    let path =
        format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-o", "pipefail", "-c", script]).current_dir(folder).env("PATH", path).env("LC_ALL", "C");
    bash.stdin(Stdio::null()).output().unwrap()
}

/// What `script` prints. It must succeed.
fn stdout(folder: &Path, script: &str) -> String {
    let output = shell(folder, script);
    assert!(
        output.status.success(),
        "{script}\n{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// What `script` says on standard error. It must fail as a bad input does.
fn refusal(folder: &Path, script: &str) -> String {
    let output = shell(folder, script);
    let said = String::from_utf8_lossy_owned(output.stderr);
    assert_eq!(output.status.code(), Some(1), "{script}\n{said}");
    said
}

fn json(path: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}
