fn main() {
    // Streams have threads of their own, so the library must never be unmapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete");
}
