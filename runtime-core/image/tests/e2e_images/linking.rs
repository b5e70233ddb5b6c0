//! `urox check` finds the libraries that the dynamic linker would, and runs none of them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::programs::CPU_LIBRARY;
use crate::stage::{Printed, Run, command, saved, scratch, toolchain, urox};

/// `bin/app` needs `lib/libmiddle.so`, which needs `libanswer.so`: that lies in `lib` and in `other`.
fn tree(name: &str, search_flags: &str) -> PathBuf {
    let root = scratch(name);
    for folder in ["bin", "lib", "other"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    for folder in ["lib", "other"] {
        fs::copy(CPU_LIBRARY.path(), root.join(folder).join("libanswer.so")).unwrap();
    }
    let text = format!("#include <stdio.h>\nint main() {{ return !fopen(\"{}/ran\", \"w\"); }}", root.display());
    let source = saved(&format!("{name}.c"), text);
    let link = |flags: &str| {
        let mut cc = command("cc");
        cc.current_dir(&root).arg(&source).args(["-Llib", "-Wl,--no-as-needed,--allow-shlib-undefined"]);
        cc.args(flags.split(' ')).run().exits(0);
    };
    link("-shared -fPIC -o lib/libmiddle.so -lanswer");
    link(&format!("-o bin/app -lmiddle {search_flags}"));
    root
}

fn check(program: &Path, library_path: &[PathBuf]) -> Printed {
    let folders = std::env::join_paths(library_path.iter().chain([&toolchain("lib")])).unwrap();
    urox("check").args(["-d", "sm_80,cpu"]).arg(program).env("LD_LIBRARY_PATH", folders).run().exits(1)
}

#[test]
fn rpath_is_inherited_and_beats_the_library_path() {
    let root = tree("rpath", "-Wl,--disable-new-dtags,-rpath,${ORIGIN}/../lib");
    symlink(root.join("bin/app"), scratch("link-to-app")).unwrap();
    check(&scratch("link-to-app"), &[root.join("other")])
        .says(&["bin/../lib/libanswer.so:", "code for spir64_x86_64", "cpu can probably run"])
        .never_says("Not found");
    assert!(!root.join("ran").exists());
}

#[test]
fn runpath_is_not_inherited() {
    let root = tree("runpath", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib");
    check(&root.join("bin/app"), &[]).says(&["holds a SYCL kernel", "Not found, so not checked: libanswer.so."]);
    check(&root.join("bin/app"), &[root.join("other")]).says(&["other/libanswer.so:"]);
}

#[test]
fn an_object_file_must_be_linked_first() {
    command("cc").arg("-c").arg(saved("unit.c", "int x;")).arg("-o").arg(scratch("unit.o")).run().exits(0);
    urox("check").args(["-d", "sm_80"]).arg(scratch("unit.o")).run().exits(2).says(&["not linked yet"]);
}
