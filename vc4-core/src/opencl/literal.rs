//! The values of number, character and string literals (C99 6.4.4, 6.4.5).

use super::types::Scalar;

/// A number's type and bits. A floating literal is a `float` with or without its suffix.
pub fn number(text: &str) -> Result<(Scalar, u64), String> {
    let lower = text.to_ascii_lowercase();
    let (radix, digits) = match lower.as_bytes() {
        [b'0', b'x', ..] => (16, &lower[2..]),
        [b'0', b'b', ..] => (2, &lower[2..]),
        _ => (10, &lower[..]),
    };
    if digits.contains(['.', if radix == 16 { 'p' } else { 'e' }]) {
        if digits.ends_with('h') {
            return Err(format!("`{text}` is a `half`, and `half` arithmetic is not supported"));
        }
        let digits = digits.strip_suffix(['f', 'l']).unwrap_or(digits);
        let value = match radix {
            16 => hexadecimal_float(digits),
            10 => digits.parse().ok(),
            _ => None,
        };
        return match value {
            Some(value) => Ok((Scalar::Float, value.to_bits().into())),
            None => Err(format!("`{text}` is not a valid floating-point number")),
        };
    }
    let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
    let radix = if radix == 10 && digits.starts_with('0') { 8 } else { radix };
    let is_valid = matches!(suffix, "" | "u" | "l" | "ul" | "lu" | "ll" | "ull" | "llu")
        && !digits.is_empty()
        && digits.chars().all(|digit| digit.is_digit(radix));
    if !is_valid {
        return Err(format!("`{text}` is not a valid number"));
    }
    let value = u64::from_str_radix(digits, radix)
        .map_err(|_| format!("`{text}` does not fit in 64 bits"))?;
    let (unsigned, long) = (suffix.contains('u'), suffix.contains('l'));
    let ty = if !long && !unsigned && value <= i32::MAX as u64 {
        Scalar::Int
    } else if !long && (unsigned || radix != 10) && value <= u32::MAX.into() {
        Scalar::UInt
    } else if !unsigned && value <= i64::MAX as u64 {
        Scalar::Long
    } else {
        Scalar::ULong
    };
    Ok((ty, value))
}

fn hexadecimal_float(text: &str) -> Option<f32> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand < 1 << 48 {
            significand = significand * 16 + digit;
        } else {
            // Later digits can only break a tie. Keeping 52 bits makes the `f64` below exact.
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    Some((significand as f64 * 2f64.powi(exponent.clamp(-400, 400) as i32)) as f32)
}

/// The `int` value of a character literal, quotes included.
pub fn character(text: &str) -> Result<i32, String> {
    match string(text)?[..] {
        [] => Err("the character literal is empty".into()),
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// The bytes between a literal's quotes, with escapes resolved.
pub fn string(text: &str) -> Result<Vec<u8>, String> {
    let mut rest = text.as_bytes()[1..text.len() - 1].iter().copied().peekable();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let (radix, most) = match rest.peek().copied() {
            Some(b'0'..=b'7') => (8, 3),
            _ if rest.next_if_eq(&b'x').is_some() => (16, usize::MAX),
            _ => {
                bytes.push(match rest.next().unwrap_or(b'\\') {
                    b'a' => 7,
                    b'b' => 8,
                    b't' => b'\t',
                    b'n' => b'\n',
                    b'v' => 11,
                    b'f' => 12,
                    b'r' => b'\r',
                    other => other,
                });
                continue;
            }
        };
        let is_digit = |byte: &u8| char::from(*byte).is_digit(radix);
        let digits: String =
            std::iter::from_fn(|| rest.next_if(is_digit)).take(most).map(char::from).collect();
        bytes.push(
            u8::from_str_radix(&digits, radix).map_err(|_| "an escape sequence is not one byte")?,
        );
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_take_the_first_type_that_fits() {
        assert_eq!(number("2147483647"), Ok((Scalar::Int, 0x7fff_ffff)));
        assert_eq!(number("2147483648"), Ok((Scalar::Long, 0x8000_0000)));
        assert_eq!(number("0x80000000"), Ok((Scalar::UInt, 0x8000_0000)));
        assert_eq!(number("017UL"), Ok((Scalar::ULong, 15)));
        assert_eq!(number("0xEf"), Ok((Scalar::Int, 0xef)));
        for bad in ["08", "1f", "0x", "1lul", "18446744073709551616", "1e", "1.2.3", "0x1.8"] {
            assert!(number(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn floats_round_to_nearest() {
        for (text, value) in [
            ("0.1", 0.1),
            ("1.e2F", 100.0),
            ("0x1.fffffep127f", f32::MAX),
            ("0x1p-149", f32::from_bits(1)),
            ("0x1.000001p0", 1.0),
            ("0x1.00000100000000000001p0", 1.0 + f32::EPSILON),
        ] {
            assert_eq!(number(text), Ok((Scalar::Float, f32::to_bits(value).into())), "{text}");
        }
    }

    #[test]
    fn escapes_resolve() {
        assert_eq!(string(r#""a\n\x41\1011\"""#).unwrap(), b"a\nAA1\"");
        assert_eq!(character(r"'\xff'"), Ok(-1));
    }
}
