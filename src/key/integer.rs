//! Integers written the plain way: a head byte for the sign and length, then the bytes that matter.

use crate::buffer::{Buffer, Padded};

/// Heads 1 to 8 are negative integers of 8 to 1 bytes, and 9 to 16 the others of 1 to 8 bytes.
pub const LAST_HEAD: u8 = 16;

/// The value of `text` if it is how an `i64` prints: no plus sign, no leading zero, no `-0`.
#[inline(always)]
pub fn parse(text: Padded) -> Option<i64> {
    let (len, first) = (text.len(), text.first_word()[0]);
    match first {
        // The length comes first, as it is the same for all UUIDs or hashes and their first byte is not.
        _ if len > 20 => None,
        b'1'..=b'9' if (1..=16).contains(&len) => digits(text).map(|value| value as i64),
        b'0' => (len == 1).then_some(0),
        b'1'..=b'9' | b'-' => parse_any(text.bytes()),
        _ => None,
    }
}

fn parse_any(text: &[u8]) -> Option<i64> {
    let magnitude = text.strip_prefix(b"-").unwrap_or(text);
    if magnitude.len() > 19 || !matches!(magnitude.first(), Some(b'1'..=b'9')) {
        return None;
    }
    let value =
        magnitude.iter().try_fold(0u64, |n, b| b.is_ascii_digit().then(|| n * 10 + u64::from(b - b'0')))?;
    if magnitude.len() < text.len() { 0i64.checked_sub_unsigned(value) } else { value.try_into().ok() }
}

/// The value of 1 to 16 decimal digits.
#[inline(always)]
fn digits(text: Padded) -> Option<u64> {
    let len = text.len();
    if len <= 8 {
        return eight_digits(text);
    }
    Some(eight_digits(text.slice(0..len - 8))? * 100_000_000 + eight_digits(text.slice(len - 8..len))?)
}

/// The value of 1 to 8 decimal digits, summed pairwise within one word.
#[inline(always)]
fn eight_digits(text: Padded) -> Option<u64> {
    const EACH: u64 = u64::MAX / 0xFF;
    let digits = (u64::from_le_bytes(text.first_word()) ^ (EACH * b'0' as u64)) << (64 - 8 * text.len());
    if (digits.wrapping_add(EACH * (0x80 - 10)) | digits) & (EACH * 0x80) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some((fours * 10_000 + (fours >> 32)) & 0xFFFF_FFFF)
}

/// Writes `value` to the start of `out`, and returns its length.
#[inline(always)]
pub fn encode(value: i64, out: &mut [u8; 9]) -> usize {
    let magnitude = (value ^ (value >> 63)) as u64;
    let len = (magnitude | 1).ilog2() as usize / 8 + 1;
    out[0] = if value < 0 { 9 - len } else { 8 + len } as u8;
    out[1..].copy_from_slice(&(value << (64 - 8 * len)).to_be_bytes());
    1 + len
}

#[inline(always)]
pub fn push(value: i64, out: &mut Buffer) {
    let len = out.spare(9).first_chunk_mut().map_or(0, |room| encode(value, room));
    out.set_len(out.len() + len);
}

/// Bytes in the encoded integer that starts with `head`.
pub fn len(head: u8) -> usize {
    usize::from(if head <= 8 { 10 - head } else { head - 7 })
}

pub fn decode(encoded: &[u8]) -> i64 {
    let sign = if encoded[0] <= 8 { -1 } else { 0 };
    encoded[1..].iter().fold(sign, |value, &byte| value << 8 | i64::from(byte))
}
