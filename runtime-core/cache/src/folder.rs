//! A folder that only its user can change. It is held open, so that the one which was checked is the one which is used.

use std::ffi::CString;
use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{self as at, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

const SUFFIX: &str = ".urox";
const OTHERS_WRITE: u32 = 0o022;

pub struct Folder {
    handle: File,
    user: u32,
}

pub struct Entry {
    pub name: CString,
    /// Seconds and nanoseconds.
    pub used: (i64, u64),
    pub bytes: u64,
}

pub fn is_only_for(user: u32, file: &File) -> io::Result<bool> {
    file.metadata().map(|it| it.uid() == user && it.mode() & OTHERS_WRITE == 0)
}

impl Folder {
    /// `path` itself if it is private, and otherwise, as in `/tmp` or a team's folder, the user's own folder in it.
    pub fn open(path: &Path, user: u32, create: bool) -> io::Result<Self> {
        if create {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = File::from(at::open(path, flags, Mode::empty())?);
        if is_only_for(user, &handle)? {
            return Ok(Self { handle, user });
        }
        let name = format!("urox-{user}");
        if create {
            at::mkdirat(&handle, &name, Mode::RWXU)
                .or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
        }
        match at::openat(&handle, &name, flags | OFlags::NOFOLLOW, Mode::empty()).map(File::from) {
            Ok(handle) if is_only_for(user, &handle)? => Ok(Self { handle, user }),
            Err(Errno::NOENT) => Err(Errno::NOENT.into()),
            _ => Err(io::Error::other(format!(
                "{} is not a folder that only you can change; remove it, or set UROX_CACHE_DIR",
                path.join(name).display()
            ))),
        }
    }

    /// Also marks the entry as used. `None` unless it is the user's own plain file, of at most `limit` bytes.
    pub fn read(&self, name: &str, limit: u64) -> Option<Vec<u8>> {
        // Opening a pipe would wait for its writer.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(at::openat(&self.handle, [name, SUFFIX].concat(), flags, Mode::empty()).ok()?);
        let size = file.metadata().ok().filter(|it| it.is_file() && it.len() <= limit)?.len();
        is_only_for(self.user, &file).ok()?.then_some(())?;
        let mut contents = vec![0; size as usize];
        (&file).read_exact(&mut contents).ok()?;
        _ = file.set_modified(SystemTime::now());
        Some(contents)
    }

    /// The entry appears whole or not at all.
    pub fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        if contents.len() as u64 > largest_file() {
            return Err(Errno::FBIG.into());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let draft = format!("{now:x}-{:x}-{:?}{SUFFIX}", std::process::id(), std::thread::current().id());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(at::openat(&self.handle, &draft, flags, Mode::RUSR | Mode::WUSR)?);
        let rename = |()| Ok(at::renameat(&self.handle, &draft, &self.handle, [name, SUFFIX].concat())?);
        file.write_all(contents)
            .and_then(rename)
            .inspect_err(|_| _ = at::unlinkat(&self.handle, &draft, AtFlags::empty()))
    }

    pub fn open_or_create(&self, name: &str) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(at::openat(&self.handle, [name, SUFFIX].concat(), flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub fn remove_named(&self, name: &str) {
        _ = at::unlinkat(&self.handle, [name, SUFFIX].concat(), AtFlags::empty());
    }

    /// Drafts and locks that a killed process left behind count too, so that they are removed in their turn.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let entry = |found: at::DirEntry| {
            let name = Some(found.file_name()).filter(|name| name.to_bytes().ends_with(SUFFIX.as_bytes()))?;
            let file = at::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let (used, bytes) = ((file.st_mtime, file.st_mtime_nsec), file.st_size as u64);
            FileType::from_raw_mode(file.st_mode).is_file().then(|| Entry { name: name.to_owned(), used, bytes })
        };
        Ok(Dir::read_from(&self.handle)?.map_while(Result::ok).filter_map(entry).collect())
    }

    pub fn remove(&self, entry: &Entry) -> io::Result<()> {
        match at::unlinkat(&self.handle, &entry.name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Writing past `ulimit -f` would kill the process.
fn largest_file() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX)
}
