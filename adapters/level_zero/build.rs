fn main() {
    // Objects may be released after the loader has closed this library.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libur_adapter_level_zero.so.0");
}
