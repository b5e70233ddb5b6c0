//! Exports whose signature changed between releases. A later libsycl means the new one, and every other caller the one
//! in `include/`, so one process can hold both.

use std::arch::naked_asm;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use urox_abi::*;

use crate::release::{self, Identity};

/// Where the code of a later libsycl starts and ends.
static LATER_CALLER: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

macro_rules! choose {
    ($function:ident, $second:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function() {
            // No argument is passed in r11, and the stack stays as the caller left it.
            naked_asm!(
                "mov r11, [rsp]",
                "cmp r11, [rip + {code}]",
                "jb {first}",
                "cmp r11, [rip + {code} + 8]",
                "jae {first}",
                "jmp {second}",
                code = sym LATER_CALLER,
                first = sym super::$function,
                second = sym super::$second,
            )
        }
    };
}

for_each_second_form!(choose);

/// The libsycl in this process, with the addresses of its code.
pub fn loaded_libsycl() -> Option<(PathBuf, Range<usize>)> {
    urox_loaded::file_with_code(|path, _| release::is_libsycl(path))
}

/// The release of this process's libsycl, whose calls are from now on taken as that release means them.
pub fn meet_libsycl() -> Result<&'static Release, String> {
    let first = &RELEASES[0];
    // Its imports were all found here, so under the first release's name it can be no other.
    let is_first = |path: &Path| path.extension().is_some_and(|number| *number == *first.libsycl.to_string());
    let Some((path, code)) = loaded_libsycl().filter(|(path, _)| !is_first(path)) else { return Ok(first) };
    match release::identify(&path) {
        Identity::Foreign(reason) => Err(release::refusal(&path, &reason)),
        Identity::Untold => Ok(first),
        Identity::Served(release) => {
            if release.index() > 0 {
                LATER_CALLER[0].store(code.start, Relaxed);
                LATER_CALLER[1].store(code.end, Relaxed);
            }
            Ok(release)
        }
    }
}
