//! The type that holds every value of two others, without loss.

use std::sync::Arc;

use arrow_schema::DataType::{self, *};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Field, FieldRef};

pub fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    let wider = |a: &DataType, b: &DataType| {
        if a.primitive_width() >= b.primitive_width() { a.clone() } else { b.clone() }
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, a), Dictionary(_, b)) if a == b => Dictionary(Int32.into(), a.clone()),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => return widen(values, other),
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Utf8,
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Binary,
        _ if a.is_floating() && b.is_floating() => wider(a, b),
        _ if a.is_integer() && b.is_integer() && a.is_signed_integer() == b.is_signed_integer() => {
            wider(a, b)
        }
        (UInt8 | UInt16 | UInt32, other) | (other, UInt8 | UInt16 | UInt32) if other.is_signed_integer() => {
            let unsigned = if a.is_signed_integer() { b } else { a };
            wider(other, &[Int16, Int32, Int64][unsigned.primitive_width()?.ilog2() as usize])
        }
        (whole, float) | (float, whole)
            if float.is_floating() && whole.is_integer() && whole.primitive_width()? <= 4 =>
        {
            Float64
        }
        // The finer unit has the shorter reach, so the cast is checked when the values are read.
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) if a_zone.is_some() == b_zone.is_some() => {
            Timestamp(*a.max(b), if a_zone == b_zone { a_zone.clone() } else { Some("UTC".into()) })
        }
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (Time32(a) | Time64(a), Time32(b) | Time64(b)) => match *a.max(b) {
            unit @ (arrow_schema::TimeUnit::Second | arrow_schema::TimeUnit::Millisecond) => Time32(unit),
            unit => Time64(unit),
        },
        (Date32 | Date64, Date32 | Date64) => Date64,
        (List(a), List(b)) => List(widen_field(a, b)?),
        (List(a) | LargeList(a), List(b) | LargeList(b)) => LargeList(widen_field(a, b)?),
        (Map(a, a_sorted), Map(b, b_sorted)) if a_sorted == b_sorted => Map(widen_field(a, b)?, *a_sorted),
        (Struct(a), Struct(b)) if a.iter().map(|f| f.name()).eq(b.iter().map(|f| f.name())) => {
            Struct(a.iter().zip(b).map(|(a, b)| widen_field(a, b)).collect::<Option<_>>()?)
        }
        _ => {
            let ((a_whole, a_scale), (b_whole, b_scale)) = (digits(a)?, digits(b)?);
            let scale = a_scale.max(b_scale);
            match u8::try_from(a_whole.max(b_whole) + i16::from(scale)).ok()? {
                precision @ ..=DECIMAL128_MAX_PRECISION => Decimal128(precision, scale),
                precision @ ..=DECIMAL256_MAX_PRECISION => Decimal256(precision, scale),
                _ => return None,
            }
        }
    })
}

fn widen_field(a: &FieldRef, b: &FieldRef) -> Option<FieldRef> {
    Some(Arc::new(Field::new(
        a.name(),
        widen(a.data_type(), b.data_type())?,
        a.is_nullable() || b.is_nullable(),
    )))
}

/// The decimal digits before and after the point that an exact number can have.
fn digits(number: &DataType) -> Option<(i16, i8)> {
    match *number {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ if number.is_integer() => Some(([3, 5, 10, 20][number.primitive_width()?.ilog2() as usize], 0)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_widen_only_without_loss() {
        for (a, b, both) in [
            (Int32, Int64, Some(Int64)),
            (UInt32, Int8, Some(Int64)),
            (UInt64, Int64, Some(Decimal128(20, 0))),
            (Int32, Float32, Some(Float64)),
            (Decimal128(5, 2), Decimal128(6, 0), Some(Decimal128(8, 2))),
            (Int64, Float64, None),
            (Int32, Utf8, None),
        ] {
            assert_eq!((widen(&a, &b), widen(&b, &a)), (both.clone(), both), "{a} with {b}");
        }
    }
}
