//! Instants, as five bytes of seconds and four of nanoseconds.

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};

use super::Unparsed;
use crate::buffer::Buffer;

pub const LEN: usize = 9;
/// Added to the seconds since 1970. For the years -9999 to 9999 the first byte is then neither 0 nor 255,
/// so it differs from a blank, inverted or not.
const BIAS: i64 = 1 << 39;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub fn push(text: &[u8], out: &mut Buffer) -> Result<(), Unparsed> {
    let pieces = Pieces::parse(text).map_err(|_| Unparsed)?;
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => offset.seconds(),
        // A zone's name without its offset would need the zone's rules.
        None if pieces.time_zone_annotation().is_some() => return Err(Unparsed),
        None => 0,
    };
    let time = pieces.time().unwrap_or(Time::midnight());
    let days = pieces.date().duration_since(EPOCH.date());
    let within_day = i32::from(time.hour()) * 3600 + i32::from(time.minute()) * 60 + i32::from(time.second());
    push_parts(days.as_secs() + i64::from(within_day - offset), time.subsec_nanosecond() as u32, out);
    Ok(())
}

fn push_parts(seconds: i64, nanos: u32, out: &mut Buffer) {
    out.push_first(((seconds + BIAS) << 24).to_be_bytes(), 5);
    out.push_first(nanos.to_be_bytes(), 4);
}

/// Appends a length of time such as `1.5h`, as the instant that long after 1970.
pub fn push_span(text: &str, out: &mut Buffer) -> Result<(), Unparsed> {
    let (text, factor) = match text.trim().strip_suffix('d') {
        _ if text == "0" => ("0s".into(), 1),
        Some(days) => (format!("{days}h"), 24),
        None => (text.trim().into(), 1),
    };
    let span = text.parse::<SignedDuration>().ok().and_then(|span| span.checked_mul(factor));
    let span = span.filter(|span| !span.is_negative()).ok_or(Unparsed)?;
    push_parts(span.as_secs().min(BIAS - 1), span.subsec_nanos() as u32, out);
    Ok(())
}

/// Nanoseconds since 1970, with each byte read through `mask`.
pub fn decode(encoded: &[u8], mask: u8) -> i128 {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |n, b| n << 8 | i64::from(b ^ mask));
    i128::from(number(&encoded[..5]) - BIAS) * 1_000_000_000 + i128::from(number(&encoded[5..LEN]))
}

pub fn describe(encoded: &[u8]) -> String {
    let nanos = decode(encoded, 0).clamp(Timestamp::MIN.as_nanosecond(), Timestamp::MAX.as_nanosecond());
    Timestamp::from_nanosecond(nanos).unwrap_or_default().to_string()
}
