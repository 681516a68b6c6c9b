//! Reads whole files. The path `-` is standard input.

use std::io::{self, Read};
use std::path::Path;

use crate::error::{CommandError, CommandResult};

/// All that a VideoCore IV can address.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// For a pipe or a device, whose size shows only by reading it.
const MAX_STREAM_BYTES: u64 = 1 << 28;

pub fn read(path: &Path) -> CommandResult<Vec<u8>> {
    let too_long = |limit: u64| io::Error::other(format!("it is larger than {} MiB", limit >> 20));
    let stream = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        let length = reader.take(MAX_STREAM_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > MAX_STREAM_BYTES { Err(too_long(MAX_STREAM_BYTES)) } else { Ok(bytes) }
    };
    let result = match path.metadata() {
        _ if path == "-" => stream(&mut io::stdin()),
        Ok(file) if file.len() > MAX_FILE_BYTES => Err(too_long(MAX_FILE_BYTES)),
        Ok(file) if file.is_file() => std::fs::read(path),
        _ => std::fs::File::open(path).and_then(|mut file| stream(&mut file)),
    };
    result.map_err(|error| CommandError::new(format!("cannot read `{}`: {error}", path.display())))
}
