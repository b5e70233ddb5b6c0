//! Compiled device code, kept on disk between runs.
//!
//! The cache only ever saves time: an entry that is damaged, unreadable or from another version is a miss, and a write
//! that fails is forgotten. An entry appears by rename, so reading takes no lock.

#![forbid(unsafe_code)]

mod folder;
#[cfg(test)]
mod tests;
mod turn;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, io};

use folder::Folder;
use turn::Turn;

const DEFAULT_LIMIT: u64 = 1 << 30;

/// Everything that decides what a compiler produces, hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key(concat!("urox kernel cache ", env!("CARGO_PKG_VERSION")));
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Self(hasher.finalize())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn checksum(&self, code: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    user: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

impl Cache {
    /// A limit of zero turns the cache off.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, user: rustix::process::geteuid().as_raw() }
    }

    /// As `UROX_CACHE_DIR` and `UROX_CACHE_MIB` say, or `urox` in the user's cache folder.
    pub fn from_environment() -> io::Result<Self> {
        // A relative default would let the current folder supply code.
        let is_absolute = |folder: &PathBuf| folder.is_absolute();
        let home = || Some(env::home_dir().filter(is_absolute)?.join(".cache"));
        let caches = || urox_settings::read::path(&env::var_os("XDG_CACHE_HOME")?).ok().filter(is_absolute);
        let folder = urox_settings::CACHE_DIR.get().or_else(|| Some(caches().or_else(home)?.join("urox")));
        let folder = folder.ok_or_else(|| io::Error::other("there is no home folder; set UROX_CACHE_DIR"))?;
        Ok(Self::new(folder, urox_settings::CACHE_SIZE.get().unwrap_or(DEFAULT_LIMIT)))
    }

    /// The one that all of a library's compilers use.
    pub fn shared() -> Option<&'static Self> {
        static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| {
            Cache::from_environment().inspect_err(|error| tracing::warn!("no kernel cache: {error}")).ok()
        });
        CACHE.as_ref()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let mut code = Folder::open(&self.folder, self.user, false).ok()?.read(&key.0.to_hex(), self.limit)?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        (key.checksum(&code) == checksum[..]).then_some(code)
    }

    /// The entry, or else what `make` gives, which is then kept. Of those that ask at once and `may_wait`, only one calls it.
    pub fn get_or_make<E>(
        &self,
        key: &Key,
        may_wait: bool,
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        if let Some(code) = self.get(key) {
            return Ok(code);
        }
        let _turn = may_wait.then(|| self.turn_for(key, turn::PATIENCE));
        let keep = |code: &Vec<u8>| _ = self.put(key, code).inspect_err(|error| tracing::debug!("not cached: {error}"));
        self.get(key).map_or_else(|| make().inspect(keep), Ok)
    }

    fn turn_for(&self, key: &Key, patience: std::time::Duration) -> Option<Turn> {
        let folder = (self.limit > 0).then(|| Folder::open(&self.folder, self.user, true))?.ok()?;
        Turn::wait(folder, &key.0.to_hex(), patience)
    }

    pub fn put(&self, key: &Key, code: &[u8]) -> io::Result<()> {
        let bytes = (code.len() + blake3::OUT_LEN) as u64;
        if bytes > self.limit / 2 {
            return Ok(());
        }
        let folder = Folder::open(&self.folder, self.user, true)?;
        folder.write(&key.0.to_hex(), &[code, key.checksum(code).as_bytes()].concat())?;
        // Listing the folder on every write would make filling it quadratic. The key is a fair die, so it is listed
        // about once for each 64th of the limit written, and then trimmed to leave room for many of those.
        let die = u64::from_le_bytes(*key.0.as_bytes().first_chunk().expect("a hash has 32 bytes"));
        if die % (self.limit / 64).max(1) < bytes { trim(&folder, self.limit / 4 * 3).map(drop) } else { Ok(()) }
    }

    pub fn usage(&self) -> io::Result<Usage> {
        let entries = self.existing()?.map_or(Ok(Vec::new()), |folder| folder.entries())?;
        Ok(Usage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() })
    }

    /// Removes every entry, and nothing else in the folder. Returns what was removed.
    pub fn clear(&self) -> io::Result<Usage> {
        self.existing()?.map_or(Ok(Usage::default()), |folder| trim(&folder, 0))
    }

    fn existing(&self) -> io::Result<Option<Folder>> {
        match Folder::open(&self.folder, self.user, false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            folder => folder.map(Some),
        }
    }
}

fn trim(folder: &Folder, limit: u64) -> io::Result<Usage> {
    let mut entries = folder.entries()?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
    let (mut total, mut removed) = (0, Usage::default());
    for entry in entries {
        total += entry.bytes.max(1);
        if total > limit {
            folder.remove(&entry)?;
            removed = Usage { entries: removed.entries + 1, bytes: removed.bytes + entry.bytes };
        }
    }
    Ok(removed)
}
