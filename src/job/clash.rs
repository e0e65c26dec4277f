//! Outputs that would overwrite each other, or an input.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Job;
use super::usage::require;
use crate::error::{Result, shown};

/// What a path is, whatever it is called: its file if it exists, and else its folder and name.
fn identify(path: &Path) -> Option<(u64, u64, PathBuf)> {
    let found = match path.to_str() {
        Some("-") => {
            std::io::stdout().as_fd().try_clone_to_owned().and_then(|out| std::fs::File::from(out).metadata())
        }
        _ => path.metadata(),
    };
    match found {
        Ok(found) => (found.is_file() || found.is_dir()).then(|| (found.dev(), found.ino(), PathBuf::new())),
        Err(_) => {
            let folder = std::path::absolute(path).ok()?.parent()?.metadata().ok()?;
            Some((folder.dev(), folder.ino(), path.file_name()?.into()))
        }
    }
}

/// Fails if one of the job's outputs would replace another, or one of its inputs.
pub fn check_outputs(job: &Job) -> Result<()> {
    let mut unmatched: Vec<_> = job.inputs.iter().map(|input| &input.unmatched).collect();
    // The inputs of a preset that tags by fields share their right-hand options.
    unmatched.truncate(if job.preset.is_some() { 2 } else { usize::MAX });
    let paths = [&job.output, &job.summary, &job.rejects].into_iter().chain(unmatched).flatten();
    let outputs: Vec<_> = paths.filter_map(|path| Some((path, identify(path)?))).collect();
    for (index, (path, identity)) in outputs.iter().enumerate() {
        let unique = outputs[..index].iter().all(|(_, earlier)| earlier != identity);
        require(unique, format!("{} is named for two outputs; give each a name of its own", shown(path)))?;
        let inside = job.output.as_ref().filter(|folder| folder != path && path.starts_with(folder));
        require(
            inside.is_none(),
            format!("{} is inside the output folder, which holds only parts; put it beside it", shown(path)),
        )?;
    }
    // A sort may replace its input, since it has read all of it by then.
    let in_place =
        |path: &PathBuf| job.is_sort && job.output.as_ref() == Some(path) && path.as_os_str() != "-";
    let existing: Vec<_> = outputs
        .iter()
        .filter(|(path, identity)| identity.2.as_os_str().is_empty() && !in_place(path))
        .collect();
    let mut clash = None;
    for input in job.inputs.iter().filter(|_| !existing.is_empty()) {
        // What cannot be listed is reported when it is read.
        let _ = crate::input::list(&input.path, &mut |file| {
            let file = if input.is_stdin() { "/dev/stdin".into() } else { file.path };
            let places =
                [identify(&file), std::path::absolute(&file).ok().and_then(|file| identify(file.parent()?))];
            let is_parts = |path: &Path| path.is_dir() && job.output.as_deref() == Some(path);
            let hit = |(path, identity): &&&(&PathBuf, _)| {
                places[usize::from(is_parts(path))].as_ref() == Some(identity)
            };
            clash = clash.or(existing.iter().find(hit).map(|(path, _)| *path));
            Ok(())
        });
    }
    let name = |path: &PathBuf| if path.as_os_str() == "-" { "standard output".into() } else { shown(path) };
    clash.map_or(Ok(()), |path| {
        require(false, format!("{} is both an input and an output; write to another name", name(path)))
    })
}
