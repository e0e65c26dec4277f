//! The text of single values. Where Arrow has a spelling for a value, this is the same one, made faster.

use crate::record::buffer::Buffer;
use crate::record::digits::{WORD_LIMIT, ZEROS, word_of_digits};

pub const SECONDS_IN_A_DAY: i64 = 86_400;
/// Days from 1 March of the year 0 to 1 January 1970.
pub const DAYS_BEFORE_1970: i32 = 719_468;
/// The Gregorian calendar repeats every 400 years, which have this many days.
const DAYS_IN_AN_ERA: u32 = 146_097;

/// Where text is appended.
pub trait TextSink {
    fn put(&mut self, bytes: &[u8]);

    /// Appends the first `count` of `bytes`, with one move of a fixed size.
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], count: usize);

    #[inline(always)]
    fn put_byte(&mut self, byte: u8) {
        self.put_first([byte], 1);
    }
}

impl TextSink for Buffer {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.extend(bytes);
    }

    #[inline(always)]
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        self.push_first(bytes, count);
    }
}

impl TextSink for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        let len = self.len() + count;
        self.extend_from_slice(&bytes);
        self.truncate(len);
    }
}

/// Appends a number below 10^8 with exactly `width` digits.
#[inline(always)]
fn padded(number: u64, width: usize, out: &mut impl TextSink) {
    out.put_first(((word_of_digits(number as u32) | ZEROS) >> (8 * (8 - width))).to_le_bytes(), width);
}

#[inline(always)]
fn unpadded(number: u64, out: &mut impl TextSink) {
    let digits = word_of_digits(number as u32);
    let leading_zeros = (digits | (1 << 56)).trailing_zeros() as usize / 8;
    out.put_first(((digits | ZEROS) >> (8 * leading_zeros)).to_le_bytes(), 8 - leading_zeros);
}

#[inline(always)]
pub fn unsigned(number: u64, out: &mut impl TextSink) {
    if number < WORD_LIMIT {
        return unpadded(number, out);
    }
    let high = number / WORD_LIMIT;
    if high < WORD_LIMIT {
        unpadded(high, out);
    } else {
        unpadded(high / WORD_LIMIT, out);
        padded(high % WORD_LIMIT, 8, out);
    }
    padded(number % WORD_LIMIT, 8, out);
}

#[inline(always)]
pub fn signed(number: i64, out: &mut impl TextSink) {
    out.put_first(*b"-", usize::from(number < 0));
    unsigned(number.unsigned_abs(), out);
}

/// The shortest text that reads back as the same float of that width.
#[inline(always)]
pub fn float<F: zmij::Float + Copy + Into<f64>>(number: F, out: &mut impl TextSink) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number);
    // Only large numbers have an exponent with a plus, which Arrow leaves out.
    if number.into().abs() < 1e12 {
        return out.put(text.as_bytes());
    }
    text.split('+').for_each(|part| out.put(part.as_bytes()));
}

#[inline(always)]
pub fn decimal(number: i128, scale: usize, out: &mut impl TextSink) {
    out.put_first(*b"-", usize::from(number < 0));
    match (u64::try_from(number.unsigned_abs()), scale) {
        // Money has two places, and division by a constant is several times quicker.
        (Ok(cents), 2) => {
            unsigned(cents / 100, out);
            out.put_byte(b'.');
            padded(cents % 100, 2, out);
        }
        _ => any_decimal(number.unsigned_abs(), scale, out),
    }
}

fn any_decimal(number: u128, scale: usize, out: &mut impl TextSink) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.put(if whole.is_empty() { b"0" } else { whole });
    out.put_first(*b".", usize::from(scale > 0));
    (fraction.len()..scale).for_each(|_| out.put_byte(b'0'));
    out.put(fraction);
}

/// Appends the word for a date or time that stands for infinity, as in DuckDB and PostgreSQL: the `greatest`
/// value of its type, or the negative of that. Says whether it is one.
#[inline(always)]
pub fn infinity(value: i64, greatest: i64, out: &mut impl TextSink) -> bool {
    let is_infinite = value.unsigned_abs() >= greatest as u64;
    if is_infinite {
        out.put(if value < 0 { b"-infinity" } else { b"infinity" });
    }
    is_infinite
}

/// The year, month and day that are `days` after 1 March of the year 0. Years that start in March have their leap day
/// last, so centuries and then years are each of one length, in quarters of a day.
#[inline(always)]
pub fn civil_date(days: u32) -> (u32, u32, u32) {
    const DAYS_IN_FOUR_YEARS: u32 = 1461;
    let quarters = 4 * days + 3;
    let quarters_of_century = (quarters % DAYS_IN_AN_ERA) | 3;
    let year = 100 * (quarters / DAYS_IN_AN_ERA) + quarters_of_century / DAYS_IN_FOUR_YEARS;
    let day_of_year = quarters_of_century % DAYS_IN_FOUR_YEARS / 4;
    let months_since_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
    let is_next_year = u32::from(months_since_march >= 10);
    (year + is_next_year, months_since_march + 3 - 12 * is_next_year, day)
}

/// The ISO 8601 date that is `days` after 1970-01-01, in any year.
#[inline(always)]
pub fn date(days: i64, out: &mut impl TextSink) {
    let days = days + i64::from(DAYS_BEFORE_1970);
    let (year_of_era, month, day) = civil_date(days.rem_euclid(DAYS_IN_AN_ERA.into()) as u32);
    let year = 400 * days.div_euclid(DAYS_IN_AN_ERA.into()) + i64::from(year_of_era);
    if (0..10_000).contains(&year) {
        padded(year as u64, 4, out);
    } else {
        out.put(format!("{year:+05}").as_bytes());
    }
    let [.., m0, m1, d0, d1] = (word_of_digits(month * 100 + day) | ZEROS).to_le_bytes();
    out.put_first([b'-', m0, m1, b'-', d0, d1], 6);
}

/// An ISO 8601 date and time, with as many groups of three decimal places as it needs.
pub fn date_and_time(value: i64, per_second: i64, out: &mut impl TextSink) {
    let seconds = value.div_euclid(per_second);
    date(seconds.div_euclid(SECONDS_IN_A_DAY), out);
    let second = seconds.rem_euclid(SECONDS_IN_A_DAY) as u64;
    let clock = second / 3600 * 10_000 + second / 60 % 60 * 100 + second % 60;
    let [.., h0, h1, m0, m1, s0, s1] = (word_of_digits(clock as u32) | ZEROS).to_le_bytes();
    out.put_first([b'T', h0, h1, b':', m0, m1, b':', s0, s1], 9);
    let mut nanoseconds = (value.rem_euclid(per_second) * (1_000_000_000 / per_second)) as u64;
    out.put_first(*b".", usize::from(nanoseconds > 0));
    while nanoseconds > 0 {
        padded(nanoseconds / 1_000_000, 3, out);
        nanoseconds = nanoseconds % 1_000_000 * 1000;
    }
}

#[inline(always)]
pub fn hex(bytes: &[u8], out: &mut impl TextSink) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let pair = |byte: u8| [digit(byte >> 4), digit(byte & 15)];
    let (blocks, rest) = bytes.as_chunks::<16>();
    for block in blocks {
        // In this form the compiler makes the loop a few vector instructions.
        let mut pairs = [0u16; 16];
        for (pair, &byte) in pairs.iter_mut().zip(block) {
            let nibbles = u16::from(byte >> 4) | u16::from(byte & 15) << 8;
            let letters = ((nibbles + 0x0606) >> 4) & 0x0101;
            *pair = (nibbles + 0x3030 + letters * u16::from(b'a' - b'9' - 1)).to_le();
        }
        out.put_first::<32>(bytemuck::cast(pairs), 32);
    }
    rest.iter().for_each(|&byte| out.put_first(pair(byte), 2));
}

pub fn uuid(bytes: &[u8], out: &mut impl TextSink) {
    for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
        out.put_first(*b"-", usize::from(group.start > 0));
        hex(&bytes[group], out);
    }
}

/// Binary data as text where it is UTF-8, and otherwise as PostgreSQL writes it: `\x` and hex.
#[inline(always)]
pub fn binary(bytes: &[u8], out: &mut impl TextSink) {
    if !hex_unless_text(bytes, out) {
        out.put(bytes);
    }
}

/// Appends `\x` and hex digits if `bytes` are not UTF-8, and says whether it did.
#[inline(always)]
pub fn hex_unless_text(bytes: &[u8], out: &mut impl TextSink) -> bool {
    let is_hex = str::from_utf8(bytes).is_err();
    if is_hex {
        out.put_first(*b"\\x", 2);
        hex(bytes, out);
    }
    is_hex
}

/// As [`binary`], but with hex also for text that would pass for hex or for a blank. So the bytes can be had back,
/// which [`binary_of`](crate::column::binary_of) does.
pub fn comparable_binary(bytes: &[u8], out: &mut impl TextSink) {
    let looks_blank = !bytes.is_empty() && matches!(bytes.trim_ascii(), b"" | b"\\N");
    if !looks_blank && !bytes.starts_with(b"\\x") {
        return binary(bytes, out);
    }
    out.put(b"\\x");
    hex(bytes, out);
}

/// UTF-8 `text` as a JSON string.
pub fn json_string(text: &[u8], out: &mut impl TextSink) {
    let needs_escape = |byte: &u8| matches!(byte, b'"' | b'\\' | ..0x20);
    out.put_byte(b'"');
    for part in text.split_inclusive(needs_escape) {
        let Some((&last, plain)) = part.split_last().filter(|(last, _)| needs_escape(last)) else {
            out.put(part);
            break;
        };
        out.put(plain);
        match last {
            b'"' | b'\\' => out.put(&[b'\\', last]),
            b'\n' => out.put(b"\\n"),
            b'\r' => out.put(b"\\r"),
            b'\t' => out.put(b"\\t"),
            control => out.put(format!("\\u{control:04x}").as_bytes()),
        }
    }
    out.put_byte(b'"');
}
