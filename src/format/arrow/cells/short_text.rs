//! The text of a tile's worth of small numbers or of dates, all at once.
//!
//! Most numbers have at most eight digits and no sign. Their digits are found by a loop without branches, which the
//! compiler turns into vector instructions. What is left for each cell is one shift and one store. The text is that of
//! [`scalars`](super::scalars), which takes all other values.

use super::scalars::{DAYS_BEFORE_1970, TextSink, civil_date};
use super::tile::{ShortCell, TILE_ROWS, Tile};
use crate::record::digits::ZEROS;

/// The days from 1970 to the start of the year 1, and to that of the year 10000.
const FIRST_DAY: i32 = -719_162;
const END_DAY: i32 = 2_932_897;

/// `values`, padded with zeros to the rows of a tile. Returns `None` if one is negative or has over eight digits.
#[inline(always)]
fn small<T: Copy + Into<i128>>(values: &[T]) -> Option<[u32; TILE_ROWS]> {
    let mut numbers = [0; TILE_ROWS];
    let mut are_small = true;
    for (number, &value) in numbers.iter_mut().zip(values) {
        are_small &= (0..100_000_000).contains(&value.into());
        *number = value.into() as u32;
    }
    are_small.then_some(numbers)
}

/// The eight digits of each of `numbers`, one in each byte, the first in the lowest. Each number is split into groups
/// of four digits, then two, then one. The groups are kept in 16 bits, so that a vector holds many.
#[inline(always)]
fn all_digits(numbers: &[u32; TILE_ROWS]) -> [u64; TILE_ROWS] {
    let mut fours = [[0; 2]; TILE_ROWS];
    for (halves, &eight) in fours.iter_mut().zip(numbers) {
        *halves = [(eight / 10_000) as u16, (eight % 10_000) as u16];
    }
    let mut twos = [[0; 2]; 2 * TILE_ROWS];
    for (halves, &four) in twos.iter_mut().zip(fours.as_flattened()) {
        *halves = [four / 100, four % 100];
    }
    let mut ones = [[0; 2]; 4 * TILE_ROWS];
    for (halves, &two) in ones.iter_mut().zip(twos.as_flattened()) {
        *halves = ((two / 10) | ((two % 10) << 8)).to_le_bytes();
    }
    let mut all: [u64; TILE_ROWS] = bytemuck::cast(ones);
    all.iter_mut().for_each(|eight| *eight = u64::from_le(*eight));
    all
}

/// Appends `values`, whose last `scale` digits are decimal places. If one is not small, it appends nothing and returns
/// false.
#[inline(always)]
pub fn append_numbers<T: Copy + Into<i128>>(values: &[T], scale: usize, tile: &mut Tile) -> bool {
    let Some(numbers) = small(&values[tile.rows.clone()]).filter(|_| scale < 8) else { return false };
    let all = all_digits(&numbers);
    let whole = 8 - scale;
    let put_whole = |eight: u64, cell: &mut ShortCell| {
        let leading_zeros = (eight | 1 << (8 * (whole - 1))).trailing_zeros() as usize / 8;
        cell.put_first(((eight | ZEROS) >> (8 * leading_zeros)).to_le_bytes(), whole - leading_zeros);
    };
    if scale == 0 {
        tile.append_short(
            &all,
            #[inline(always)]
            |&eight, cell| put_whole(eight, cell),
        );
    } else {
        tile.append_short(
            &all,
            #[inline(always)]
            |&eight, cell| {
                put_whole(eight, cell);
                let places = ((eight | ZEROS) >> (8 * whole) << 8) | u64::from(b'.');
                cell.put_first(places.to_le_bytes(), 1 + scale);
            },
        );
    }
    true
}

/// Appends the dates that are `days` after 1970. If one is outside the years 1 to 9999, it appends nothing and returns
/// false.
#[inline(always)]
pub fn append_dates(days: &[i32], tile: &mut Tile) -> bool {
    let days = &days[tile.rows.clone()];
    if !days.iter().fold(true, |all, day| all & (FIRST_DAY..END_DAY).contains(day)) {
        return false;
    }
    let mut numbers = [0; TILE_ROWS];
    for (number, &day) in numbers.iter_mut().zip(days) {
        let (year, month, day) = civil_date((day + DAYS_BEFORE_1970) as u32);
        *number = year * 10_000 + month * 100 + day;
    }
    tile.append_short(
        &all_digits(&numbers),
        #[inline(always)]
        |&eight, cell| {
            let text = eight | ZEROS;
            let dashes = u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
            cell.put_first((text & 0xFFFF_FFFF | (text & 0xFFFF_0000_0000) << 8 | dashes).to_le_bytes(), 8);
            cell.put_first(((text >> 48) as u16).to_le_bytes(), 2);
        },
    );
    true
}
