//! What other tools call our options.

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// Points from an unknown option to ours, where the likest name would mislead.
pub fn improve(mut error: Error) -> Error {
    let (ErrorKind::UnknownArgument, Some(ContextValue::String(unknown))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
    else {
        return error;
    };
    let ours = match unknown.trim_start_matches('-') {
        "k" | "j" | "c" | "key" | "keys" | "by" | "using" | "columns" => "--on COLUMN".into(),
        "t" | "sep" | "separator" => "--delimiter C".into(),
        kind @ ("inner" | "left" | "right" | "full" | "outer" | "semi" | "anti" | "cross") => {
            format!("--how {kind}")
        }
        _ => return error,
    };
    error.remove(ContextKind::SuggestedArg);
    error.remove(ContextKind::Usage);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![format!("use '{ours}'").into()]));
    error
}
