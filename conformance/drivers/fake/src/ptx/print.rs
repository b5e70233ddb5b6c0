//! The `printf` and `assert` that the driver supplies to kernels.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::io::Write;

use super::program::{Operand, Space};
use super::thread::{Thread, World, unsupported};
use crate::error::{Code, Result};

fn argument(thread: &Thread, world: &mut World, arguments: &[Operand], index: usize, size: u64) -> Result<u64> {
    let place = *arguments.get(index).ok_or_else(unsupported)?;
    let value = thread.read(world, place);
    if matches!(place, Operand::Frame(_)) { thread.load(world, Space::Local, value, size) } else { Ok(value) }
}

fn string(thread: &Thread, world: &mut World, address: u64) -> Result<Vec<u8>> {
    let bytes = (address..).map(|at| thread.load(world, Space::Generic, at, 1).map(|byte| byte as u8));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}

pub fn fail_assertion(thread: &Thread, world: &mut World, arguments: &[Operand]) -> Result<()> {
    let line = argument(thread, world, arguments, 2, 4)?;
    let mut text = |index| -> Result<String> {
        let address = argument(thread, world, arguments, index, 8)?;
        Ok(String::from_utf8_lossy(&string(thread, world, address)?).into_owned())
    };
    let (condition, file, function) = (text(0)?, text(1)?, text(3)?);
    let [block, id] = [world.block, thread.id].map(|[x, y, z]| format!("[{x},{y},{z}]"));
    let report = format!("{file}:{line}: {function}: block: {block}, thread: {id} Assertion `{condition}` failed.\n");
    let _ = std::io::stderr().write_all(report.as_bytes());
    Err(Code::ASSERT.because(format!("the assertion `{condition}` failed")))
}

pub fn printf(thread: &Thread, world: &mut World, arguments: &[Operand]) -> Result<()> {
    let format = argument(thread, world, arguments, 0, 8)?;
    let mut next = argument(thread, world, arguments, 1, 8)?;
    let (format, mut output) = (string(thread, world, format)?, Vec::new());
    let mut rest = format.as_slice();
    while let Some(start) = rest.iter().position(|byte| *byte == b'%') {
        output.extend(&rest[..start]);
        let length = rest[start + 1..].iter().take_while(|byte| b"#+- .0123456789hl".contains(byte)).count();
        let Some((specifier, tail)) = rest[start..].split_at_checked(length + 2) else { return Err(unsupported()) };
        rest = tail;
        let kind = specifier[length + 1];
        if kind == b'%' {
            output.push(kind);
            continue;
        }
        let size = if b"aAeEfFgGps".contains(&kind) || specifier.contains(&b'l') { 8 } else { 4 };
        next = next.next_multiple_of(size) + size;
        let value = thread.load(world, Space::Generic, next - size, size)?;
        let text = if kind == b's' { string(thread, world, value)? } else { Vec::new() };
        output.extend(convert(specifier, value, text).ok_or_else(unsupported)?);
    }
    output.extend(rest);
    let output = CString::new(output).unwrap_or_default();
    // SAFETY: both strings end in NUL. The real driver also writes through C's stdout, so the order of lines matches.
    unsafe {
        libc::printf(c"%s".as_ptr(), output.as_ptr());
        libc::fflush(std::ptr::null_mut());
    }
    Ok(())
}

/// One conversion such as `%5.2f`, done by the C library.
fn convert(specifier: &[u8], value: u64, text: Vec<u8>) -> Option<Vec<u8>> {
    let (format, text) = (CString::new(specifier).ok()?, CString::new(text).ok()?);
    let mut buffer = vec![0_u8; 1024 + text.count_bytes()];
    let (start, room, format) = (buffer.as_mut_ptr().cast::<c_char>(), buffer.len(), format.as_ptr());
    // SAFETY: the format is one conversion with no `*`, and gets an argument of the class that it reads.
    let length = unsafe {
        match specifier.last()? {
            b's' if !specifier.contains(&b'l') => libc::snprintf(start, room, format, text.as_ptr()),
            kind if b"aAeEfFgG".contains(kind) && !specifier.windows(2).any(|pair| pair == b"ll") => {
                libc::snprintf(start, room, format, f64::from_bits(value))
            }
            kind if b"cdiouxXp".contains(kind) => libc::snprintf(start, room, format, value),
            _ => return None,
        }
    };
    buffer.truncate(usize::try_from(length).ok()?.min(room - 1));
    Some(buffer)
}
