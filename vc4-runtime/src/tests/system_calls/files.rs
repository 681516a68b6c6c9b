//! Files in memory, which stand for device files and for the memory that is mapped from them.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::MemfdFlags;
use rustix::mm::{MapFlags, ProtFlags};

use crate::driver::Mapping;

pub struct MemoryFile(File);

const NAME: &str = "vc4-test";

impl MemoryFile {
    pub fn new(contents: &[u8]) -> Self {
        let file = File::from(rustix::fs::memfd_create(NAME, MemfdFlags::CLOEXEC).unwrap());
        file.write_all_at(contents, 0).unwrap();
        Self(file)
    }

    /// A new descriptor for the runtime to own.
    pub fn open(&self) -> RawFd {
        let path = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        File::options().read(true).write(true).open(path).unwrap().into_raw_fd()
    }

    /// A new mapping for the runtime to own.
    pub fn map(&self, bytes: usize) -> i64 {
        assert!(bytes as u64 <= self.0.metadata().unwrap().len(), "a mapping past the end");
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks the address.
        let start =
            unsafe { rustix::mm::mmap(anywhere, bytes, access, MapFlags::SHARED, &self.0, 0) };
        start.unwrap() as i64
    }

    pub fn is(&self, file: RawFd) -> bool {
        self.is_at(Path::new(&format!("/proc/self/fd/{file}")))
    }

    fn is_at(&self, path: &Path) -> bool {
        let this = self.0.metadata().unwrap();
        fs::metadata(path).is_ok_and(|other| (other.dev(), other.ino()) == (this.dev(), this.ino()))
    }

    /// Whether this process has a mapping of the file, or a descriptor besides ours.
    pub fn is_held(&self) -> bool {
        let inode = self.0.metadata().unwrap().ino().to_string();
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let is_ours =
            |map: &str| map.contains(NAME) && map.split_whitespace().nth(4) == Some(&inode);
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
        maps.lines().any(is_ours)
            || descriptors.filter(|entry| self.is_at(&entry.path())).count() > 1
    }
}

/// GPU memory: a file that the runtime maps, kept in step with the emulator's copy.
pub struct SharedMemory {
    pub file: MemoryFile,
    emulated: Mapping,
}

impl SharedMemory {
    pub fn new(emulated: Mapping) -> Self {
        Self { file: MemoryFile::new(&vec![0; emulated.bytes()]), emulated }
    }

    /// Lets the emulator `work` on all of `memory`. Only what it changes is copied back, because
    /// other threads may be writing their own buffers meanwhile.
    pub fn lend<'a>(memory: impl Iterator<Item = &'a Self>, work: impl FnOnce()) {
        let lent: Vec<_> = memory.map(|memory| (memory, memory.copy_to_emulator())).collect();
        work();
        for (memory, mut words) in lent {
            let before = words.clone();
            memory.emulated.read_words(0, &mut words);
            if words != before {
                memory.file.0.write_all_at(bytemuck::cast_slice(&words), 0).unwrap();
            }
        }
    }

    fn copy_to_emulator(&self) -> Vec<u32> {
        let mut words = vec![0; self.emulated.words().len()];
        self.file.0.read_exact_at(bytemuck::cast_slice_mut(&mut words), 0).unwrap();
        self.emulated.write_words(0, &words);
        words
    }
}
