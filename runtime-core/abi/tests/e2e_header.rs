//! The ABI table against the header that Intel ships.

use std::io::Write;
use std::process::{Command, Stdio};

fn compiles(source: &str) -> bool {
    let toolchain = std::env::var("UROX_TOOLCHAIN").expect("run this through `cargo xtask test`");
    let mut compiler = Command::new(format!("{toolchain}/bin/x86_64-conda-linux-gnu-g++"))
        .args(["-std=c++17", "-fsyntax-only", "-xc++", "-", "-I", &format!("{toolchain}/include")])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    compiler.wait().unwrap().success()
}

#[test]
fn the_table_matches_the_shipped_header() {
    assert!(compiles(&urox_abi_generator::layout_assertions()));
}

#[test]
fn a_wrong_fact_is_caught() {
    let wrong = urox_abi_generator::layout_assertions().replace("INVALID_BINARY == 7", "INVALID_BINARY == 8");
    assert!(!compiles(&wrong));
}

#[test]
fn the_second_table_is_where_the_shipped_loader_has_it() {
    assert_eq!(std::mem::offset_of!(urox_abi::ur_dditable_t, BindlessImagesExp), 1160);
    assert_eq!(size_of::<urox_abi::ur_dditable_t>(), 212 * 8);
}
