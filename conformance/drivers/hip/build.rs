fn main() {
    // Streams have threads of their own, so the library must never be unmapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libamdhip64.so.6,-z,nodelete");
}
