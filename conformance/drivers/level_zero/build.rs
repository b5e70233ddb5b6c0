fn main() {
    // The loader unloads its drivers at exit, while this one's engine threads may still be running.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
