//! The arithmetic between the formats' components.

use std::array::from_fn;

use super::Format;

/// What Y, U and V stand for. A camera's driver reports it as the colour space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// ITU-R BT.601 with Y from 16 to 235, as in standard-definition video and most webcams.
    Bt601,
    /// ITU-R BT.709 with Y from 16 to 235, as in high-definition video.
    Bt709,
    /// BT.601 over all of 0 to 255, as in JPEG. It is also called sYCC.
    Jpeg,
}

/// A weighted sum of three components, and a constant.
pub type Row = [f64; 4];
type Matrix = [Row; 3];

const IDENTITY: Matrix = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];

/// Gives the components of `to` from those of `from`: red, green and blue, or Y, U and V.
pub fn matrix(from: Format, to: Format) -> Matrix {
    let decode = match from {
        // Its one byte serves as all three colours.
        Format::Grey => IDENTITY,
        _ => encoding(from).map_or(IDENTITY, Encoding::decode),
    };
    encoding(to).map_or(IDENTITY, Encoding::encode).map(|row| {
        let constant = |column| if column == 3 { row[3] } else { 0.0 };
        from_fn(|column| (0..3).map(|k| row[k] * decode[k][column]).sum::<f64>() + constant(column))
    })
}

fn encoding(format: Format) -> Option<Encoding> {
    match format {
        Format::Grey => Some(Encoding::Jpeg),
        Format::Yuv420(it) | Format::Nv12(it) | Format::Yuyv(it) => Some(it),
        Format::Rgb | Format::Bgr | Format::Rgba | Format::Bgra => None,
    }
}

impl Encoding {
    /// The shares of red, green and blue in the brightness.
    fn shares(self) -> [f64; 3] {
        let (red, blue) = if self == Self::Bt709 { (0.2126, 0.0722) } else { (0.299, 0.114) };
        [red, 1.0 - red - blue, blue]
    }

    /// The Y of black, and the parts of a byte's range that Y and that U and V use.
    fn range(self) -> [f64; 3] {
        if self == Self::Jpeg { [0.0, 1.0, 1.0] } else { [16.0, 219.0 / 255.0, 224.0 / 255.0] }
    }

    fn encode(self) -> Matrix {
        let (shares, [black, luma, chroma]) = (self.shares(), self.range());
        let difference = |colour: usize| {
            let scale = chroma / 2.0 / (1.0 - shares[colour]);
            from_fn(|k| if k == 3 { 128.0 } else { (IDENTITY[colour][k] - shares[k]) * scale })
        };
        [from_fn(|k| if k == 3 { black } else { shares[k] * luma }), difference(2), difference(0)]
    }

    fn decode(self) -> Matrix {
        let ([red, green, blue], [black, luma, chroma]) = (self.shares(), self.range());
        let (blue_u, red_v) = (2.0 * (1.0 - blue) / chroma, 2.0 * (1.0 - red) / chroma);
        [[0.0, red_v], [-blue_u * blue / green, -red_v * red / green], [blue_u, 0.0]]
            .map(|[u, v]| [1.0 / luma, u, v, -black / luma - 128.0 * (u + v)])
    }
}
