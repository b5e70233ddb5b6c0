//! Times `urox check` on 500 MB libraries made of copies of one image, stored plain and compressed.
//!
//! `cargo bench -p urox-image --bench large_library -- UROX DEVICE TRIPLE IMAGE`, with absolute paths.

#[path = "../tests/images/library.rs"]
mod library;

use std::process::Command;
use std::time::Instant;
use std::{env, error::Error, fs};

const LIBRARY_BYTES: usize = 500_000_000;
/// What the compiler adds to each image: its kernel's mangled name, and the descriptor with its relocations.
const NAME_BYTES: usize = 200;
const TABLE_BYTES: usize = 600;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [urox, device, triple, image] = &arguments[..] else { return Err("expected UROX DEVICE TRIPLE IMAGE".into()) };
    let plain = fs::read(image)?;
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/large_library.so");
    for (storage, bytes) in [("plain", &plain), ("zstd", &zstd::bulk::compress(&plain, 10)?)] {
        let count = LIBRARY_BYTES / (bytes.len() + NAME_BYTES + TABLE_BYTES);
        let names: Vec<_> = (0..count).map(|index| format!("{index:0NAME_BYTES$}")).collect();
        let images: Vec<_> =
            names.iter().map(|kernel| library::Image { triple, bytes, kernel, property: b"" }).collect();
        fs::write(path, library::library(&images, 2))?;
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            let output = Command::new(urox).args(["check", "--device", device, path]).output()?;
            times.push(start.elapsed());
            if !String::from_utf8_lossy(&output.stdout).contains(&count.to_string()) {
                return Err(format!("urox did not find the {count} images: {output:?}").into());
            }
        }
        times.sort();
        println!("{storage}: {} MB, {count} images, median {:.2?}", fs::metadata(path)?.len() / 1_000_000, times[2]);
    }
    Ok(fs::remove_file(path)?)
}
