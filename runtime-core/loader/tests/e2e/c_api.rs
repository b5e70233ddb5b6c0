//! `urDeviceGetSelected`, the extensions, and the example in the docs.

use std::fs::{self, File};
use std::process::Command;

use crate::stub::*;
use crate::support::*;

const MANUAL: &str = include_str!("../../../../docs/c-api.md");

fn code_blocks(language: &str) -> Vec<&'static str> {
    MANUAL.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_example_in_the_docs_prints_what_they_say() {
    let folder = scratch();
    let [kernel, program] = code_blocks("c")[..] else { panic!("expected a kernel and a program") };
    fs::write(folder.path().join("scale.cl"), kernel).unwrap();
    fs::write(folder.path().join("example.c"), program).unwrap();
    let mut shell = command("sh");
    shell.args(["-ec", code_blocks("sh")[0]]).current_dir(&folder).env("UROX", dist("")).env("DPCPP", toolchain(""));
    assert_eq!(shell.env("ONEAPI_DEVICE_SELECTOR", "*:cpu").quiet_output(), code_blocks("text")[0]);
}

#[test]
fn threads_launch_one_kernel_with_their_own_arguments() {
    let folder = scratch();
    let [source, bitcode, image, program] =
        ["add.cl", "add.bc", "add.spv", "launch"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("programs/launch.cl")).unwrap();
    let mut clang = Command::new(toolchain("bin/compiler/clang"));
    clang.args(["--target=spir64", "-emit-llvm", "-c"]).arg(source).arg("-o").arg(&bitcode).succeeded();
    let mut translator = Command::new(toolchain("bin/compiler/llvm-spirv"));
    translator.arg("--spirv-max-version=1.2").arg(bitcode).arg("-o").arg(&image).succeeded();
    cc(include_str!("programs/launch.c"), &program, &["-lur_loader", "-pthread"]);

    for adapters in [toolchain("lib"), dist("lib")] {
        let mut launch = under_urox(&[], &program);
        launch.env("UR_ADAPTERS_FORCE_LOAD", adapters.join("libur_adapter_opencl.so.0")).env("UROX_LOG", "off");
        assert_eq!(launch.stdin(File::open(&image).unwrap()).quiet_output(), "0 wrong\n");
    }
}

#[test]
fn get_selected_numbers_across_platforms_and_partitions_without_leaking() {
    let folder = scratch();
    let mut program = list_devices();
    program.env("UR_ADAPTERS_FORCE_LOAD", stub_adapter(folder.path(), "level_zero", &["CHECK_LEAKS"]));
    for (selector, expected) in [
        ("", "0 1 2"),
        ("cuda:*", ""),
        (" 'Level_Zero : 2, CPU' ", "0 2"),
        ("*:gpu;!*:1", "2"),
        ("level_zero:1,1.*", "1 1.0 1.1"),
        ("*:2.1.*,0.0.1", "0.0.1 2.1.0 2.1.1"),
        ("*:*.*;!*:cpu;!*:2.0", "1.0 1.1 2.1"),
    ] {
        let names = program.env("ONEAPI_DEVICE_SELECTOR", selector).quiet_output();
        assert_eq!(names.lines().collect::<Vec<_>>().join(" "), expected, "{selector}");
    }
    let ran = program.env("ONEAPI_DEVICE_SELECTOR", "level_zero:x").ran();
    assert_mentions(&ran.err, &["`x` is not a device", "failed: (urDeviceGetSelected"]);
}

#[test]
fn images_and_matrices_are_judged_for_our_devices_and_for_others() {
    let ptx = |sm: u32| format!(".version 8.0\n.target sm_{sm}\n.address_size 64\n.visible .entry k() {{ ret; }}\n");
    let folder = scratch();
    let stub = stub_adapter(folder.path(), "cuda", &[]);
    let library_path = format!("{}:{}", dist("lib").display(), test_drivers("cuda").display());
    let judge = |adapter: &_, architecture: &str, image: &str| {
        let mut program = list_devices();
        program.env("UR_ADAPTERS_FORCE_LOAD", adapter).env("LD_LIBRARY_PATH", &library_path).arg(image);
        program.env("UROX_FAKE_DEVICES", architecture).env("CUDA_VISIBLE_DEVICES", "0").quiet_output()
    };
    let ours = dist("lib/libur_adapter_cuda.so.0");
    for adapter in [&ours, &stub] {
        assert_mentions(&judge(adapter, "sm_86", &ptx(80)), &["verdict=1 combinations=23"]);
        assert_mentions(&judge(adapter, "sm_86", &ptx(90)), &["verdict=2", "sm_90"]);
        assert_mentions(&judge(adapter, "sm_86", "no image at all"), &["verdict=0"]);
    }
    assert_mentions(&judge(&ours, "sm_60", &ptx(80)), &["verdict=0 combinations=0", "--cuda-gpu-arch=sm_60"]);
}

/// libsycl lists devices with `urDeviceGet`, and would take `opencl:1` to mean a translated device.
#[test]
fn the_loader_itself_applies_the_selector_to_translated_devices() {
    let folder = scratch();
    let mut program = list_devices();
    program.env("UR_ADAPTERS_FORCE_LOAD", stub_adapter(folder.path(), "cuda", &["TRANSLATED", "CHECK_LEAKS"]));
    program.env("EXPECT_FILTERED_GET", "1").env("UROX_SELECTOR_WIDENING", "cuda:2 to cuda:2;opencl:*");
    for (selector, expected) in [("opencl:1", ""), ("opencl:gpu;!cuda:2", "1\n"), ("cuda:2;opencl:*", "2\n")] {
        assert_eq!(program.env("ONEAPI_DEVICE_SELECTOR", selector).quiet_output(), expected, "{selector}");
    }
}
