//! Compiled device code, kept on disk between runs.
//!
//! The cache only ever saves time: an entry that is damaged, unreadable or from another version is a miss, and a write
//! that fails is forgotten. Processes share it without locks, since an entry appears by rename.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt};

const DEFAULT_LIMIT_MIB: u64 = 1024;
const SUFFIX: &str = ".urox";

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

    fn checksum(&self, code: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

/// Why there is no cache.
#[derive(Debug)]
pub struct SettingError(String);

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SettingError {}

struct Entry {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Cache {
    /// A limit of zero turns the cache off.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// As `UROX_CACHE_DIR` and `UROX_CACHE_MIB` say, or `urox` in the user's cache folder.
    pub fn from_environment() -> Result<Self, SettingError> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let usual =
            || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache"))).map(|it| it.join("urox"));
        let folder = path("UROX_CACHE_DIR").or_else(usual);
        let folder = folder.ok_or_else(|| SettingError("there is no home folder; set UROX_CACHE_DIR".to_owned()))?;
        let mib = match env::var("UROX_CACHE_MIB").unwrap_or_default().trim().trim_matches(['"', '\'']) {
            "" => DEFAULT_LIMIT_MIB,
            text => text.parse().map_err(|_| SettingError(format!("UROX_CACHE_MIB={text} is not a whole number")))?,
        };
        Ok(Self::new(folder, mib.saturating_mul(1 << 20)))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        // The code will run, so it must be this user's own.
        if metadata.uid() != user() || metadata.mode() & 0o022 != 0 || metadata.len() > self.limit {
            return None;
        }
        let mut code = Vec::with_capacity(metadata.len() as usize);
        io::copy(&mut file, &mut code).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        _ = file.set_modified(SystemTime::now());
        (key.checksum(&code) == checksum[..]).then_some(code)
    }

    pub fn put(&self, key: &Key, code: &[u8]) -> io::Result<()> {
        let bytes = (code.len() + blake3::OUT_LEN) as u64;
        if bytes > self.limit / 2 {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(key.checksum(code).as_bytes())?;
        file.persist(self.path(key))?;
        // Listing the folder on every write would make filling it quadratic. The key is a fair die, so it is listed
        // about once for each 64th of the limit written, and then trimmed to leave room for many of those.
        let die = u64::from_le_bytes(*key.0.as_bytes().first_chunk().expect("a hash has 32 bytes"));
        if die % (self.limit / 64).max(1) < bytes { self.trim_to(self.limit / 4 * 3).map(drop) } else { Ok(()) }
    }

    pub fn usage(&self) -> io::Result<Usage> {
        let entries = self.entries()?;
        Ok(Usage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() })
    }

    /// Removes every entry, and nothing else in the folder. Returns what was removed.
    pub fn clear(&self) -> io::Result<Usage> {
        self.trim_to(0)
    }

    fn trim_to(&self, limit: u64) -> io::Result<Usage> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let (mut total, mut removed) = (0, Usage::default());
        for entry in entries {
            total += entry.bytes.max(1);
            if total > limit {
                match fs::remove_file(&entry.path) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => removed = Usage { entries: removed.entries + 1, bytes: removed.bytes + entry.bytes },
                }
            }
        }
        Ok(removed)
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let entry = |file: fs::DirEntry| {
            let metadata = file.metadata().ok().filter(|it| it.is_file())?;
            let is_ours = file.file_name().to_str()?.ends_with(SUFFIX);
            is_ours.then_some(Entry { used: metadata.modified().ok()?, bytes: metadata.len(), path: file.path() })
        };
        Ok(listing.flatten().filter_map(entry).collect())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}{SUFFIX}", key.0))
    }
}

#[allow(unsafe_code)]
fn user() -> u32 {
    // SAFETY: geteuid has no preconditions.
    unsafe { libc::geteuid() }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn key(number: u32) -> Key {
        Key::new([&number.to_le_bytes()[..]])
    }

    fn cache(limit: u64) -> (Cache, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (Cache::new(folder.path().join("cache"), limit), folder)
    }

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::new([&b"ab"[..], b"c"]), Key::new([&b"a"[..], b"bc"]));
    }

    #[test]
    fn a_damaged_misplaced_or_open_entry_is_a_miss() {
        let (cache, _folder) = cache(1 << 20);
        cache.put(&key(1), b"code").unwrap();
        assert_eq!(cache.get(&key(1)).unwrap(), b"code");
        let whole = fs::read(cache.path(&key(1))).unwrap();
        fs::copy(cache.path(&key(1)), cache.path(&key(2))).unwrap();
        assert_eq!(cache.get(&key(2)), None);
        for damaged in [&[][..], &whole[..9], &whole[1..], &[b"mode", &whole[4..]].concat()] {
            fs::write(cache.path(&key(1)), damaged).unwrap();
            assert_eq!(cache.get(&key(1)), None);
        }
        cache.put(&key(1), b"code").unwrap();
        fs::set_permissions(cache.path(&key(1)), PermissionsExt::from_mode(0o666)).unwrap();
        assert_eq!(cache.get(&key(1)), None);
    }

    #[test]
    fn stays_within_its_limit() {
        let (cache, _folder) = cache(200_000);
        for number in 0..1000 {
            cache.put(&key(number), &[7; 1000]).unwrap();
            assert!(cache.usage().unwrap().bytes <= cache.limit());
        }
        assert!(cache.usage().unwrap().entries > 100);
    }

    #[test]
    fn racing_writers_never_show_half_an_entry() {
        let (cache, _folder) = cache(1 << 30);
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let cache = &cache;
                scope.spawn(move || {
                    for _ in 0..20 {
                        cache.put(&key(0), &vec![writer; 100_000]).unwrap();
                        assert_eq!(cache.get(&key(0)).unwrap().len(), 100_000);
                    }
                });
            }
        });
    }

    #[test]
    fn clearing_leaves_other_files() {
        let (cache, _folder) = cache(1 << 20);
        cache.put(&key(1), b"code").unwrap();
        fs::write(cache.folder().join("notes.txt"), "mine").unwrap();
        assert_eq!(cache.clear().unwrap().entries, 1);
        assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
    }
}
