fn main() {
    // Helper threads and exit handlers outlive a loader's dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libur_adapter_hip.so.0");
}
