//! Files mapped into memory, so that only the pages looked at are read.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::Path;

use memmap2::Mmap;

pub fn open(path: &Path) -> io::Result<Mmap> {
    // Opening a named pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // SAFETY: the map is read-only and short-lived. Like the dynamic linker, we rely on nobody truncating the file.
    unsafe { Mmap::map(&File::open(path)?) }
}
