//! The conversions of C's `printf` (C99 7.19.6.1).

use super::{Operand, count, eat};

const USUAL_PRECISION: usize = 6;
/// `%g` writes smaller numbers with an exponent.
const LEAST_PLAIN_EXPONENT: i32 = -4;
/// An `f32` has no more significant digits than this, and so all later ones are zeros.
const EXACT_DIGITS: usize = 160;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: i64 = f64::MAX_EXP as i64 - 1;

/// What follows the percent sign in `%-+8.2e`. It has no length, which the value's type tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CStyle {
    text: String,
    flags: String,
    width: usize,
    precision: Option<usize>,
    pub conversion: char,
}

impl CStyle {
    /// The style that a text starts with, and what follows it.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (flags, mut rest) = text.split_at(text.find(|it| !"-+ #0".contains(it))?);
        let width = count(&mut rest).ok()?.unwrap_or(0).into();
        let has_precision = eat(&mut rest, ".");
        let precision = has_precision.then_some(count(&mut rest).ok()?.unwrap_or(0).into());
        let conversion = rest.chars().next().filter(|&it| "diouxXfFeEgGaAcsp".contains(it))?;
        let (text, rest) = text.split_at(text.len() - rest.len() + 1);
        Some((Self { text: text.into(), flags: flags.into(), width, precision, conversion }, rest))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// A string as `%s` gives it.
    pub fn pad(&self, text: &[u8]) -> Vec<u8> {
        self.padded(&text[..text.len().min(self.precision.unwrap_or(usize::MAX))])
    }

    pub(super) fn render(&self, operand: Operand) -> Vec<u8> {
        let (prefix, digits, takes_zeros) = match operand {
            Operand::Bool(value) => return self.pad(value.to_string().as_bytes()),
            Operand::Integer(_, bits) if self.conversion == 'c' => {
                return self.padded(&[bits as u8]);
            }
            Operand::Integer(value, bits) => {
                let (prefix, digits) = self.integer(value, bits);
                (prefix.to_owned(), digits, self.precision.is_none())
            }
            Operand::Float(value) => {
                let is_hex = self.conversion.eq_ignore_ascii_case(&'a') && value.is_finite();
                let prefix = [self.sign(value.is_sign_negative()), if is_hex { "0x" } else { "" }];
                (prefix.concat(), self.float(value.abs().into()), value.is_finite())
            }
        };
        let has_zeros = takes_zeros && self.has('0') && !self.has('-');
        let width = if has_zeros { self.width.saturating_sub(prefix.len()) } else { 0 };
        let mut text = format!("{prefix}{digits:0>width$}");
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.padded(text.as_bytes())
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.has('+'), self.has(' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn padded(&self, text: &[u8]) -> Vec<u8> {
        let spaces = &vec![b' '; self.width.saturating_sub(text.len())][..];
        if self.has('-') { [text, spaces] } else { [spaces, text] }.concat()
    }

    /// Its prefix and its digits.
    fn integer(&self, value: i128, bits: u64) -> (&'static str, String) {
        let (prefix, digits) = match self.conversion {
            'p' => ("0x", format!("{bits:x}")),
            'x' | 'X' => (if self.has('#') && bits != 0 { "0x" } else { "" }, format!("{bits:x}")),
            'o' => ("", format!("{bits:o}")),
            'u' => ("", bits.to_string()),
            _ => (self.sign(value < 0), value.abs().to_string()),
        };
        let least = self.precision.unwrap_or(1);
        let digits = format!("{:0>least$}", digits.trim_start_matches('0'));
        let lacks_zero = self.conversion == 'o' && self.has('#') && !digits.starts_with('0');
        (if lacks_zero { "0" } else { prefix }, digits)
    }

    /// Of a number that is not negative.
    fn float(&self, value: f64) -> String {
        let precision = self.precision.unwrap_or(USUAL_PRECISION);
        let (mut digits, exponent) = match self.conversion.to_ascii_lowercase() {
            _ if !value.is_finite() => return value.to_string().to_lowercase(),
            'a' => hexadecimal(value, self.precision),
            'e' => scientific(value, precision),
            'g' => self.shorter(value, precision.max(1)),
            _ => (format!("{value:.precision$}"), String::new()),
        };
        if self.has('#') && !digits.contains('.') {
            digits.push('.');
        }
        digits + &exponent
    }

    fn shorter(&self, value: f64, significant: usize) -> (String, String) {
        let (mut digits, mut exponent) = scientific(value, significant - 1);
        let power: i32 = exponent[1..].parse().unwrap_or(0);
        if (LEAST_PLAIN_EXPONENT..significant as i32).contains(&power) {
            let precision = (significant as i32 - 1 - power).min(u16::MAX.into()) as usize;
            (digits, exponent) = (format!("{value:.precision$}"), String::new());
        }
        if !self.has('#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }
}

/// The digits and the exponent of `%e`.
fn scientific(value: f64, precision: usize) -> (String, String) {
    let exact = precision.min(EXACT_DIGITS);
    let text = format!("{value:.exact$e}");
    let (digits, power) = text.split_once('e').unwrap_or_default();
    let power: i32 = power.parse().unwrap_or(0);
    (digits.to_owned() + &"0".repeat(precision - exact), format!("e{power:+03}"))
}

/// Those of `%a`, for a value that an `f32` can hold, which is never a denormal here.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    let (bits, one) = (value.to_bits(), u64::from(value != 0.0) << FRACTION_BITS);
    let power = if value == 0.0 { 0 } else { (bits >> FRACTION_BITS) as i64 - EXPONENT_BIAS };
    let all = FRACTION_BITS as usize / 4;
    let kept = precision.map_or(all, |precision| precision.min(all));
    let significand = (one | bits & one.saturating_sub(1)) as f64;
    let rounded = (significand / 16f64.powi((all - kept) as i32)).round_ties_even() as u64;
    let digits = format!("{rounded:0width$x}", width = kept + 1);
    let (whole, fraction) = digits.split_at(1);
    let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), precision.unwrap_or(0));
    let point = if fraction.is_empty() { "" } else { "." };
    ([whole, point, &fraction].concat(), format!("p{power:+}"))
}
