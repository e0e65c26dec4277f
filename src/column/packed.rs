//! How the cells of a typed column travel from a Parquet input to a Parquet output.

use arrow_schema::DataType;

#[derive(Clone, Copy)]
pub enum Packed {
    /// The bytes of a value of this width.
    Fixed(usize),
    /// The bytes of a string or a binary value.
    Bytes,
    /// The value in Arrow's row format, which holds any nesting.
    Row,
}

impl Packed {
    /// The form for values of type `data`, which is no dictionary.
    pub fn of(data: &DataType) -> Packed {
        match data {
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Packed::Bytes,
            _ if data.is_string() => Packed::Bytes,
            _ => data.primitive_width().map_or(Packed::Row, Packed::Fixed),
        }
    }
}

/// The type of the values of a column, however Arrow would pack them.
pub fn stored_type(data: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data { values } else { data }
}
