//! Bears the names of the oneMKL calls that Urox serves, and comes before oneMKL in the dynamic linker's search.
//!
//! It is preloaded into every program, so it does nothing, and needs only libc, until one of them is called. Then it
//! loads `urox-mkl` and offers it the call. One that is declined jumps to oneMKL with its registers and stack as they were.
#![allow(unsafe_code)]

#[path = "../../mkl/src/frame.rs"]
mod frame;
mod original;

use std::arch::naked_asm;
use std::ffi::CString;
use std::mem::offset_of;
use std::sync::OnceLock;

use frame::{Answer, DECLINED, Frame, Serve};

const SERVER: &str = "liburox_mkl_cuda.so";

// A preloaded library that needed libgcc_s would choose the program's copy of it. No exception crosses Rust code here.
#[link(name = "gcc_eh", kind = "static", modifiers = "+whole-archive,-bundle")]
unsafe extern "C" {}

macro_rules! symbols {
    ($($name:literal)*) => {$(
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn entry() {
                naked_asm!("lea r11, [rip + 2f]", "jmp {}", concat!("2: .asciz \"", $name, "\""), sym offer)
            }
        };
    )*};
}

include!("symbols.rs");

/// Takes the symbol's name in `r11`, and any arguments that the System V ABI can pass.
#[unsafe(naked)]
extern "C" fn offer() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, {room}",
        ".cfi_adjust_cfa_offset {room}",
        ".set slot, {integers}",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
        "mov [rsp + slot], \\register",
        ".set slot, slot + 8",
        ".endr",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq [rsp + {floats} + 8 * \\index], xmm\\index",
        ".endr",
        "mov [rsp + {symbol}], r11",
        "lea rax, [rsp + {room} + 8]",
        "mov [rsp + {stack}], rax",
        "mov rdi, rsp",
        "call {prepare}",
        "mov rdi, rsp",
        "call rax",
        "test dl, dl",
        "jz 2f",
        ".cfi_remember_state",
        "add rsp, {room}",
        ".cfi_adjust_cfa_offset -{room}",
        "ret",
        ".cfi_restore_state",
        "2:",
        ".set slot, {integers}",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
        "mov \\register, [rsp + slot]",
        ".set slot, slot + 8",
        ".endr",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\index, [rsp + {floats} + 8 * \\index]",
        ".endr",
        "mov r11, [rsp + {original}]",
        "add rsp, {room}",
        ".cfi_adjust_cfa_offset -{room}",
        "jmp r11",
        ".cfi_endproc",
        room = const size_of::<Frame>().next_multiple_of(16) + 8,
        integers = const offset_of!(Frame, integers),
        floats = const offset_of!(Frame, floats),
        symbol = const offset_of!(Frame, symbol),
        stack = const offset_of!(Frame, stack),
        original = const offset_of!(Frame, original),
        prepare = sym prepare,
    )
}

/// Completes the frame, and says whom to offer it to.
unsafe extern "C" fn prepare(frame: *mut Frame) -> Serve {
    static SERVE: OnceLock<Serve> = OnceLock::new();
    // SAFETY: `offer` has set the symbol, and the return address lies just below the stack's arguments.
    unsafe {
        (*frame).caller = *(*frame).stack.sub(1);
        (*frame).original = original::find((*frame).symbol, (*frame).caller);
    }
    *SERVE.get_or_init(|| load_server().unwrap_or(decline))
}

extern "C-unwind" fn decline(_: &Frame) -> Answer {
    DECLINED
}

fn load_server() -> Option<Serve> {
    let own_file = original::file_at(prepare as *const () as usize)?.to_bytes();
    let folder = own_file.iter().rposition(|&byte| byte == b'/').map_or(&[][..], |end| &own_file[..=end]);
    let path = CString::new([folder, SERVER.as_bytes()].concat()).ok()?;
    // SAFETY: the library is Urox's own, and its export has this type.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW).as_mut()?;
        std::mem::transmute::<*mut libc::c_void, Option<Serve>>(libc::dlsym(library, c"uroxServeMklCall".as_ptr()))
    }
}
