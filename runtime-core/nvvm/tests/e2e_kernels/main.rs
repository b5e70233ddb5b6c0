//! Instructions that SYCL programs seldom or never reach, taken through libnvvm and ptxas and run on the fake GPU.
//!
//! Each kernel has one argument, a zeroed array, and checks itself: it counts its checks in the first word, and leaves
//! the line of a failed one in the second.
#![allow(unsafe_code)]

mod lockstep;

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, ptr};

use urox_fake_gpu::api::*;
use urox_nvvm::Compiler;
use urox_spirv::{GLOBALS_SYMBOL, Gpu, Options, Program, Translation};

const ARRAY_BYTES: u64 = 1 << 16;

static TOOLCHAIN: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("UROX_TOOLCHAIN").expect("run this through `cargo xtask test`").into());

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    // SAFETY: the other threads read the environment only through `std`, which locks it, until this is initialised.
    unsafe { env::set_var("CUDA_HOME", &*TOOLCHAIN) };
    Compiler::find(None).expect("the toolchain has libnvvm")
});

#[track_caller]
fn succeed(command: &mut Command) {
    LazyLock::force(&COMPILER);
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
}

const TYPED_POINTERS: &str = "--spirv-ext=+all,-SPV_KHR_untyped_pointers";
const UNTYPED_POINTERS: &str = "--spirv-ext=+all";

fn build(source: &str, extensions: &str) -> Program {
    let (folder, tools) = (tempfile::tempdir().unwrap(), TOOLCHAIN.join("bin"));
    let (bitcode, image) = (folder.path().join("module.bc"), folder.path().join("module.spv"));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e_kernels").join(source);
    let (compiler, flags) = match source.ends_with(".cl") {
        true => ("compiler/clang", "--target=spir64 -cl-std=CL2.0 -O1 -emit-llvm -c -Xclang -finclude-default-header"),
        false => ("icpx", "-fsycl -fsycl-device-only -O2"),
    };
    let mut compile = Command::new(tools.join(compiler));
    compile.env("ICPXCFG", tools.join("x86_64-conda-linux-gnu-icpx.cfg"));
    succeed(compile.args(flags.split(' ')).arg(path).arg("-o").arg(&bitcode));
    let mut convert = Command::new(tools.join("compiler/llvm-spirv"));
    convert.args([extensions, "--spirv-allow-unknown-intrinsics=llvm."]);
    succeed(convert.arg(bitcode).arg("-o").arg(&image));
    let mut image = fs::read(image).unwrap();
    for at in 0..image.len() {
        if image[at..].starts_with(b"LLVM.") {
            image[at..at + 4].make_ascii_lowercase();
        }
    }
    Program::link(&[&image]).unwrap()
}

fn assemble(program: &Program, kernel: &str, sm: u32) -> (Translation, Vec<u8>) {
    let translation = program.translate(kernel, Options::new(Gpu::Nvidia(sm))).unwrap();
    let (ptx, file) = (COMPILER.compile(&translation, sm).unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, &ptx).unwrap();
    let mut ptxas = Command::new(TOOLCHAIN.join("bin/ptxas"));
    succeed(ptxas.arg(format!("-arch=sm_{sm}")).arg(file.path()).args(["-o", "/dev/null"]));
    (translation, ptx)
}

fn get<T>(call: impl FnOnce(Out<T>) -> urox_fake_gpu::error::Result) -> T {
    let mut value = MaybeUninit::uninit();
    call(Some(&mut value)).unwrap();
    // SAFETY: a call that succeeds has written its output.
    unsafe { value.assume_init() }
}

/// Pinned memory, which both the kernel and this thread can use.
fn zeroed(size: u64) -> &'static mut [u8] {
    // SAFETY: the allocation is that large, and is never freed.
    let bytes =
        unsafe { std::slice::from_raw_parts_mut(get(|out| cuMemHostAlloc(out, size, 0)) as *mut u8, size as usize) };
    bytes.fill(0);
    bytes
}

fn run(program: &Program, kernel: &str, sm: u32, items: u32) {
    let (translation, ptx) = assemble(program, kernel, sm);
    cuInit(0).unwrap();
    cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, 0))).unwrap();
    let (ptx, symbol) = (CString::new(ptx).unwrap(), CString::new(translation.symbol).unwrap());
    let (array, stream) = (zeroed(ARRAY_BYTES), get(|out| cuStreamCreate(out, 1)));
    // SAFETY: the image is a C string, the copy is of one word, and the kernel has one parameter of eight bytes.
    unsafe {
        let module = get(|out| cuModuleLoadData(out, ptx.as_ptr().cast()));
        if translation.uses_globals {
            let globals = program.globals().unwrap();
            let block = zeroed(globals.size);
            let base = block.as_mut_ptr() as u64;
            globals.contents(base).for_each(|(at, bytes)| block[at as usize..][..bytes.len()].copy_from_slice(&bytes));
            let name = CString::new(GLOBALS_SYMBOL).unwrap();
            let place = get(|out| cuModuleGetGlobal_v2(out, None, module, name.as_c_str().into()));
            cuMemcpyAsync(place, &raw const base as u64, 8, stream).unwrap();
        }
        let function = get(|out| cuModuleGetFunction(out, module, symbol.as_c_str().into()));
        let address = array.as_mut_ptr();
        let arguments = [(&raw const address).cast()];
        cuLaunchKernel(function, 1, 1, 1, items, 1, 1, 0, stream, arguments.as_ptr(), ptr::null()).unwrap();
    }
    cuStreamSynchronize(stream).unwrap();
    let [checks, failed_line] = [0, 1].map(|word| u32::from_le_bytes(array.as_chunks().0[word]));
    assert!(checks >= items && failed_line == 0, "{kernel} for sm_{sm}: {checks} checks, line {failed_line} failed");
}

#[test]
fn opencl_c_on_old_and_new_gpus() {
    for (sm, extensions) in [(60, TYPED_POINTERS), (90, TYPED_POINTERS), (90, UNTYPED_POINTERS)] {
        let program = build("instructions.cl", extensions);
        assert_eq!(program.kernels().count(), 6);
        for kernel in program.kernels() {
            if (kernel, extensions) == ("initializers", UNTYPED_POINTERS) {
                let refusal = program.translate(kernel, Options::new(Gpu::Nvidia(sm))).unwrap_err();
                assert!(refusal.to_string().contains("the middle of a variable"), "{refusal}");
            } else {
                run(&program, kernel, sm, 45);
            }
        }
    }
}

#[test]
fn an_argument_is_copied_only_if_the_copy_is_changed() {
    let program = build("copies.cl", TYPED_POINTERS);
    let has_copy = |kernel| String::from_utf8(assemble(&program, kernel, 90).1).unwrap().contains(".local");
    assert!(!has_copy("only_read") && has_copy("changed"));
}

#[test]
fn a_part_whose_address_is_merged_is_copied_without_the_rest() {
    let ptx = String::from_utf8(assemble(&build("copies.cl", TYPED_POINTERS), "merged", 60).1).unwrap();
    assert!(ptx.contains("__local_depot0[24]"), "{ptx}");
}

#[test]
fn joint_matrices() {
    let program = build("matrices.cpp", TYPED_POINTERS);
    let kernels: Vec<_> = program.kernels().collect();
    assert_eq!(kernels.len(), 6);
    for kernel in kernels {
        let lanes = program.attributes(kernel).unwrap().required_sub_group.unwrap();
        for sm in [80, 75] {
            let ir = program.translate(kernel, Options::new(Gpu::Nvidia(sm))).unwrap().ir;
            assert_eq!(ir.contains("mma.sync"), (sm, lanes) == (80, 32), "{kernel} for sm_{sm}");
        }
        run(&program, kernel, 80, lanes);
    }
}
