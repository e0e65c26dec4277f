//! Prints numbers eight digits at a time, with no branch on how many digits they have.

use super::buffer::Buffer;

/// Ten to the power of each number that leaves it within an `i64`.
pub const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut power) = ([1; 19], 1);
    while power < powers.len() {
        powers[power] = 10 * powers[power - 1];
        power += 1;
    }
    powers
};

/// The digits in one word, and the least number that has more.
const WORD_DIGITS: usize = 8;
pub const WORD_LIMIT: u64 = 100_000_000;
/// Eight `0` characters. Joined to a word of digit values by OR, they make it text.
pub const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The eight decimal digits of `number`, one in each byte, the first in the lowest. The number is halved three
/// times over, and each division is one multiplication for all the parts at once.
#[inline(always)]
pub fn word_of_digits(number: u32) -> u64 {
    debug_assert!(u64::from(number) < WORD_LIMIT);
    let number = u64::from(number);
    let high = (number * 109_951_163) >> 40;
    let fours = high | ((number - 10_000 * high) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - 10 * tens) << 8)
}

#[inline(always)]
pub fn push_unsigned(number: u64, out: &mut Buffer) {
    push_padded(number, 1, out);
}

/// Appends `digits` with a point before the last `places` of them, which must be fewer than 19.
#[inline(always)]
pub fn push_decimal(digits: i64, places: usize, out: &mut Buffer) {
    out.push_first(*b"-", usize::from(digits < 0));
    let magnitude = digits.unsigned_abs();
    if places == 0 {
        return push_unsigned(magnitude, out);
    }
    let unit = POWERS_OF_TEN[places] as u64;
    push_unsigned(magnitude / unit, out);
    out.push(b'.');
    push_padded(magnitude % unit, places, out);
}

/// Appends `number`, with zeros before it if it has fewer digits than `least`, which is not 0.
#[inline(always)]
fn push_padded(number: u64, least: usize, out: &mut Buffer) {
    if number < WORD_LIMIT && least <= WORD_DIGITS {
        push_word(number, least, out);
    } else {
        push_words(number, least, out);
    }
}

#[inline(never)]
fn push_words(number: u64, least: usize, out: &mut Buffer) {
    push_padded(number / WORD_LIMIT, least.saturating_sub(WORD_DIGITS).max(1), out);
    push_word(number % WORD_LIMIT, WORD_DIGITS, out);
}

#[inline(always)]
fn push_word(number: u64, least: usize, out: &mut Buffer) {
    let digits = word_of_digits(number as u32);
    let unused = (digits.trailing_zeros() as usize / 8).min(WORD_DIGITS - least);
    let text = (digits | ZEROS) >> (8 * unused);
    out.push_first(text.to_le_bytes(), WORD_DIGITS - unused);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        let near_powers = POWERS_OF_TEN.into_iter().flat_map(|power| [power - 1, power, -power, power / 7]);
        for digits in near_powers.chain((0..10_000).map(|low| low * 10_001)).chain([i64::MIN, i64::MAX]) {
            for places in [0, 1, 2, 8, 9, 18] {
                let mut expected = format!("{:01$}", digits.unsigned_abs(), places + 1);
                if places > 0 {
                    expected.insert(expected.len() - places, '.');
                }
                let mut out = Buffer::new(0);
                push_decimal(digits, places, &mut out);
                assert_eq!(
                    out[..],
                    *(String::from(if digits < 0 { "-" } else { "" }) + &expected).as_bytes()
                );
            }
        }
    }
}
