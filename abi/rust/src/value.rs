//! Partition values and bounds. They have one encoding in every table format, and comparing the
//! bytes orders two values of one type. Strings, binary values and UUIDs are their own bytes.

const SIGN: u64 = 1 << 63;

/// Encodes an integer, a date in days since 1970, or a time of day in nanoseconds.
pub fn encode_int(value: i64) -> [u8; 8] {
    (value as u64 ^ SIGN).to_be_bytes()
}

/// Reverses [`encode_int`]. It also gives the seconds of a timestamp.
pub fn decode_int(bytes: &[u8]) -> Option<i64> {
    let head = bytes.first_chunk().filter(|_| matches!(bytes.len(), 8 | 12))?;
    Some((u64::from_be_bytes(*head) ^ SIGN) as i64)
}

/// Decodes a float or a double.
pub fn decode_float(bytes: &[u8]) -> Option<f64> {
    let bits = u64::from_be_bytes(bytes.try_into().ok()?);
    Some(f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN }))
}

/// Decodes a decimal's unscaled value.
pub fn decode_decimal(bytes: &[u8]) -> Option<i128> {
    Some(i128::from_be_bytes(bytes.try_into().ok()?) ^ i128::MIN)
}
