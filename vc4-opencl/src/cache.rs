//! Compiled kernels on disk, because a Pi Zero compiles slowly.
//!
//! An entry is named by its key. It holds a digest of the key and the contents, and then the
//! contents. So one that is damaged, or is another's under this name, is a miss. Any failure to read or
//! write only costs a compilation.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::api::process;

/// Past this, the oldest entries go.
const MAX_BYTES: u64 = 64 << 20;
const OWNER_ONLY: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub struct Cache {
    folder: PathBuf,
    /// What tells this build of the compiler from any other.
    build: String,
    max_bytes: u64,
}

/// The user's cache, if there is a place for one.
pub static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| {
    let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = given.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("vc4-opencl");
    // Builds between releases share a version, so the library's own file counts too.
    let library = process::library_path()?.metadata().ok()?;
    let (version, modified) = (env!("CARGO_PKG_VERSION"), library.modified().ok()?);
    let build = format!("{version} {} {modified:?}", library.len());
    Some(Cache { folder, build, max_bytes: MAX_BYTES })
});

impl Cache {
    pub fn load(&self, key: &[u8]) -> Option<Vec<u8>> {
        let path = self.path(key);
        // Merely opening a FIFO may wait for ever.
        let mut file = path.is_file().then(|| File::open(&path))?.ok()?;
        // The digest stops accidents. Someone who could write the file could also write that.
        let metadata = file.metadata().ok()?;
        let is_ours =
            metadata.uid() == process::user() && metadata.mode() & WRITABLE_BY_OTHERS == 0;
        if !is_ours || metadata.len() > self.max_bytes {
            return None;
        }
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (digest, contents) = entry.split_at_checked(Sha256::output_size())?;
        (digest == self.digest(key, contents)).then(|| contents.into())
    }

    pub fn store(&self, key: &[u8], contents: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&self.digest(key, contents), contents].concat())?;
        file.persist(self.path(key))?;
        trim(&self.folder, self.max_bytes)
    }

    fn digest(&self, key: &[u8], contents: &[u8]) -> Vec<u8> {
        self.hash(key).chain_update(contents).finalize().to_vec()
    }

    fn path(&self, key: &[u8]) -> PathBuf {
        self.folder.join(format!("{:x}", self.hash(key).finalize()))
    }

    fn hash(&self, key: &[u8]) -> Sha256 {
        Sha256::new().chain_update(Sha256::digest(&self.build)).chain_update(Sha256::digest(key))
    }
}

/// Keeps the newest files that fit.
fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > max_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::SystemTime;

    use super::*;

    fn cache_in(folder: &Path, build: &str) -> Cache {
        Cache { folder: folder.join("cache"), build: build.into(), max_bytes: 100 }
    }

    #[test]
    fn an_entry_is_for_one_key_and_one_build() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|build| cache_in(folder.path(), build));
        old.store(b"a", b"code").unwrap();
        assert_eq!(old.load(b"a").unwrap(), b"code");
        for (cache, key) in [(&old, b"b"), (&new, b"a")] {
            assert_eq!(cache.load(key), None);
            fs::copy(old.path(b"a"), cache.path(key)).unwrap();
            assert_eq!(cache.load(key), None);
        }
    }

    #[test]
    fn a_damaged_entry_is_a_miss_until_it_is_stored_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), "build");
        cache.store(b"a", b"code").unwrap();
        let whole = fs::read(cache.path(b"a")).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped[..], &whole[..place]] {
                fs::write(cache.path(b"a"), damaged).unwrap();
                assert_eq!(cache.load(b"a"), None);
            }
        }
        cache.store(b"a", b"code").unwrap();
        assert!(cache.load(b"a").is_some());
    }

    #[test]
    fn an_entry_that_others_may_write_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), "build");
        cache.store(b"a", b"code").unwrap();
        fs::set_permissions(cache.path(b"a"), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.load(b"a"), None);
    }

    #[test]
    fn the_oldest_entry_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), "build");
        cache.store(b"a", b"code").unwrap();
        cache.store(b"b", b"code").unwrap();
        File::open(cache.path(b"b")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.store(b"c", b"code").unwrap();
        assert_eq!([b"a", b"b", b"c"].map(|key| cache.load(key).is_some()), [true, false, true]);
    }
}
