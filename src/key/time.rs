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
    out.extend(&encode(text).ok_or(Unparsed)?);
    Ok(())
}

pub fn encode(text: &[u8]) -> Option<[u8; LEN]> {
    let (at, offset) = match whole_seconds(text) {
        Some(at) => (at, 0),
        None => {
            let pieces = Pieces::parse(text).ok()?;
            // A zone's name without its offset would need the zone's rules.
            let unnamed = pieces.time_zone_annotation().is_none().then_some(0);
            let offset = pieces.to_numeric_offset().map(|offset| offset.seconds()).or(unnamed)?;
            (pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight())), offset)
        }
    };
    let within_day = i32::from(at.hour()) * 3600 + i32::from(at.minute()) * 60 + i32::from(at.second());
    let seconds = at.date().duration_since(EPOCH.date()).as_secs() + i64::from(within_day - offset);
    Some(encode_parts(seconds, at.subsec_nanosecond() as u32))
}

/// The commonest spelling, `2026-03-04 09:30:00` with a space or a `T` and perhaps a `Z`, read by position.
fn whole_seconds(text: &[u8]) -> Option<DateTime> {
    let text: &[u8; 19] = text.strip_suffix(b"Z").unwrap_or(text).try_into().ok()?;
    let pair = |at: usize| {
        let [tens, ones] = [text[at], text[at + 1]].map(|b| b.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    matches!([text[4], text[7], text[10], text[13], text[16]], [b'-', b'-', b' ' | b'T', b':', b':'])
        .then_some(())?;
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0).ok()
}

fn encode_parts(seconds: i64, nanos: u32) -> [u8; LEN] {
    let mut encoded = [0; LEN];
    encoded[..5].copy_from_slice(&(seconds + BIAS).to_be_bytes()[3..]);
    encoded[5..].copy_from_slice(&nanos.to_be_bytes());
    encoded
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
    out.extend(&encode_parts(span.as_secs().min(BIAS - 1), span.subsec_nanos() as u32));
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
