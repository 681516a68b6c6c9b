//! The `ARG`s of `vc4 run`: read from text, checked against a parameter, and written back.

use std::path::{Path, PathBuf};

use vc4_core::binary::{Param, ParamKind};
use vc4_runtime::{Arg, Buffer, Device};

use crate::error::{CommandError, CommandResult};
use crate::files;

/// Each kind of value, and the OpenCL type that it is.
const SCALARS: [(&str, &str); 9] = [
    ("i8", "char"),
    ("u8", "uchar"),
    ("i16", "short"),
    ("u16", "ushort"),
    ("i32", "int"),
    ("u32", "uint"),
    ("i64", "long"),
    ("u64", "ulong"),
    ("f32", "float"),
];
/// The usual size of the whole CMA pool. A larger file is refused without being read.
const MAX_FILE_BYTES: u64 = 1 << 28;

pub enum KernelArgument {
    Value(Vec<u8>),
    Local(usize),
    File(Box<BufferFile>),
}

pub struct BufferFile {
    parameter: String,
    path: PathBuf,
    direction: Direction,
    /// What the file held, unless it is an output.
    contents: Vec<u8>,
    buffer: Option<Buffer<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    InOut,
    Out { bytes: usize },
}

impl KernelArgument {
    pub fn parse(text: &str, param: &Param) -> CommandResult<Self> {
        Self::try_parse(text, param).map_err(|fault| {
            CommandError::new(format!("the argument `{text}` for `{}`: {fault}", param.name))
        })
    }

    fn try_parse(text: &str, param: &Param) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or(("", text));
        let count = |text: &str| {
            text.parse::<usize>().map_err(|_| format!("`{text}` is not a number of bytes"))
        };
        let file = |path: &str, direction| match path {
            "" | "-" => Err("it needs the path of a file".into()),
            _ => Ok(Self::File(Box::new(BufferFile {
                parameter: param.name.clone(),
                path: path.into(),
                direction,
                contents: Vec::new(),
                buffer: None,
            }))),
        };
        let is_buffer = !matches!(param.kind, ParamKind::Value | ParamKind::Local);
        match (kind, param.kind) {
            ("in", _) if is_buffer => file(rest, Direction::In),
            ("inout", _) if is_buffer => file(rest, Direction::InOut),
            ("out", ParamKind::Write | ParamKind::Element) => {
                let (path, bytes) = rest.rsplit_once(':').ok_or("an output is `out:PATH:BYTES`")?;
                file(path, Direction::Out { bytes: count(bytes)? })
            }
            ("local", ParamKind::Local) => count(rest).map(Self::Local),
            ("bytes", ParamKind::Value) => match hexadecimal(rest) {
                Some(bytes) if bytes.len() == param.size as usize => Ok(Self::Value(bytes)),
                Some(bytes) => Err(format!(
                    "`{}` has {} bytes, not {}",
                    param.type_name,
                    param.size,
                    bytes.len()
                )),
                None => Err("it needs two hexadecimal digits for each byte".into()),
            },
            (_, ParamKind::Value) => value(kind, rest, param).map(Self::Value),
            (_, ParamKind::Local) => Err("it is local memory, so it takes `local:BYTES`".into()),
            (_, ParamKind::Read) => {
                Err("it is a buffer that is only read, so it takes `in:PATH`".into())
            }
            _ => {
                Err("it is a buffer, so it takes `in:PATH`, `inout:PATH` or `out:PATH:BYTES`"
                    .into())
            }
        }
    }

    /// Its file, and whether that is written.
    pub fn file(&self) -> Option<(&Path, bool)> {
        if let Self::File(file) = self {
            Some((&file.path, file.direction != Direction::In))
        } else {
            None
        }
    }

    pub fn pass(&mut self, device: &Device) -> CommandResult<Arg<'_>> {
        let file = match self {
            Self::Value(bytes) => return Ok(Arg::bytes(bytes)),
            Self::Local(bytes) => return Ok(Arg::local(*bytes)),
            Self::File(file) => file,
        };
        let failure = |fault: &dyn std::fmt::Display| {
            CommandError::new(format!("the buffer for `{}`: {fault}", file.parameter))
        };
        let buffer = match file.direction {
            Direction::Out { bytes } => device.zeros(bytes),
            _ if file.path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) => {
                return Err(failure(&format!(
                    "`{}` is larger than {} MiB",
                    file.path.display(),
                    MAX_FILE_BYTES >> 20
                )));
            }
            _ => {
                file.contents = files::read(&file.path)?;
                device.upload(&file.contents)
            }
        };
        Ok(Arg::buffer_mut(file.buffer.insert(buffer.map_err(|error| failure(&error))?)))
    }

    /// After the run: the file to write, if there is one, and its bytes.
    pub fn result(&self) -> CommandResult<Option<(&Path, &[u8])>> {
        let Self::File(file) = self else { return Ok(None) };
        let bytes = file.buffer.as_ref().map_or(Ok(&[][..]), |buffer| buffer.map())?;
        match file.direction {
            Direction::In | Direction::InOut if bytes == file.contents => Ok(None),
            Direction::In => Err(CommandError::new(format!(
                "the kernel writes to `{}`, which was given as `in:`; use `inout:` or `out:`",
                file.parameter
            ))),
            _ => Ok(Some((&file.path, bytes))),
        }
    }
}

fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    digits.chunks(2).map(|pair| Some((pair[0] << 4 | pair.get(1)?) as u8)).collect()
}

/// A scalar, or a vector's components with commas between them. An integer may have either sign.
fn value(kind: &str, text: &str, param: &Param) -> Result<Vec<u8>, String> {
    let type_name = &param.type_name;
    let scalar = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = type_name[scalar.len()..].parse().unwrap_or(1);
    let Some((wanted, _)) = SCALARS.iter().find(|(_, name)| *name == scalar) else {
        return Err(format!(
            "its type is `{type_name}`, so it takes `bytes:HEX` of {} bytes",
            param.size
        ));
    };
    if kind.replace('u', "i") != wanted.replace('u', "i") || text.split(',').count() != lanes {
        return Err(format!(
            "its type is `{type_name}`, so it takes `{wanted}:{}`",
            vec!["N"; lanes].join(",")
        ));
    }
    let mut bytes = Vec::new();
    for number in text.split(',') {
        let bits: u32 = kind[1..].parse().unwrap_or(32);
        let value = match &kind[..1] {
            "f" => number.parse::<f32>().ok().map(|float| float.to_bits().into()),
            "u" => integer(number).filter(|value| (0..1 << bits).contains(value)),
            _ => {
                integer(number).filter(|value| (-1 << (bits - 1)..1 << (bits - 1)).contains(value))
            }
        };
        let value = value.ok_or_else(|| format!("`{number}` is not a valid {kind}"))?;
        bytes.extend(&value.to_le_bytes()[..bits as usize / 8]);
    }
    // Three components take the room of four.
    bytes.resize(param.size as usize, 0);
    Ok(bytes)
}

fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
