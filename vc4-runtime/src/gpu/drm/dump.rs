//! `VC4_DUMP_JOBS`: writes each job as text, for replaying through Linux's validator.
//!
//! A line is a key and its values. Lists are bare hexadecimal; single numbers are decimal.

use std::fmt::{self, LowerHex};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::job::JobObject;
use crate::driver::{Submit, Surface};
use crate::{Error, Result};

/// Writes the job to a new `.job` file in `folder`.
pub(super) fn write(folder: &Path, job: &Submit, objects: &[JobObject<'_>]) -> Result<()> {
    let text = JobText { job, objects }.to_string();
    create(folder).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        Error::invalid(format!("VC4_DUMP_JOBS: cannot write to {}: {error}", folder.display()))
    })
}

fn create(folder: &Path) -> io::Result<File> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    fs::create_dir_all(folder)?;
    loop {
        let name = format!("{}-{:06}.job", std::process::id(), NEXT.fetch_add(1, Relaxed));
        match File::create_new(folder.join(name)) {
            // An earlier process had the same id.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return result,
        }
    }
}

struct JobText<'a> {
    job: &'a Submit,
    objects: &'a [JobObject<'a>],
}

impl fmt::Display for JobText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.job;
        for object in self.objects {
            match object {
                JobObject::Data { bytes } => writeln!(f, "bo {bytes}")?,
                JobObject::Code(code) => {
                    writeln!(f, "shader")?;
                    list(f, "code", code)?;
                }
            }
        }
        list(f, "bin_cl", &job.bin_cl)?;
        writeln!(f, "shader_rec_count {}", job.shader_rec_count)?;
        list(f, "shader_rec", &job.shader_rec)?;
        list(f, "uniforms", &job.uniforms)?;
        writeln!(f, "size {} {}", job.width, job.height)?;
        let ([left, top], [right, bottom]) = (job.min_tile, job.max_tile);
        writeln!(f, "tiles {left} {top} {right} {bottom}")?;
        let [first, second] = job.clear_color;
        writeln!(f, "clear {first} {second} {} {}", job.clear_z, job.clear_s)?;
        writeln!(f, "flags {}", job.flags)?;
        for (key, surface) in [
            ("color_read", job.color_read),
            ("color_write", job.color_write),
            ("zs_read", job.zs_read),
            ("zs_write", job.zs_write),
            ("msaa_color_write", job.msaa_color_write),
            ("msaa_zs_write", job.msaa_zs_write),
        ] {
            if let Some(Surface { hindex, offset, bits, flags }) = surface {
                writeln!(f, "{key} {hindex} {offset} {bits} {flags}")?;
            }
        }
        Ok(())
    }
}

fn list<T: LowerHex>(f: &mut fmt::Formatter<'_>, key: &str, values: &[T]) -> fmt::Result {
    const BYTES_PER_LINE: usize = 32;
    let digits = 2 * size_of::<T>();
    for line in values.chunks(BYTES_PER_LINE / size_of::<T>()) {
        f.write_str(key)?;
        line.iter().try_for_each(|value| write!(f, " {value:0digits$x}"))?;
        writeln!(f)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_job_overwrites_another() {
        let folder = tempfile::tempdir().unwrap();
        let name = |number| folder.path().join(format!("{}-{number:06}.job", std::process::id()));
        for number in 0..4 {
            fs::write(name(number), "earlier").unwrap();
        }
        let objects = [JobObject::Code(&[0xab]), JobObject::Data { bytes: 4096 }];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| write(folder.path(), &Submit::default(), &objects).unwrap());
            }
        });
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let texts: Vec<_> = files.map(|path| fs::read_to_string(path).unwrap()).collect();
        let count = |start| texts.iter().filter(|text| text.starts_with(start)).count();
        assert_eq!([count("earlier"), count("shader\ncode 00000000000000ab\nbo 4096\n")], [4, 8]);
    }
}
