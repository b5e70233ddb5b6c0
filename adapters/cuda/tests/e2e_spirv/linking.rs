//! The program meets a device that takes its SPIR-V, however it was linked and whenever its kernels are loaded.

use std::process::Command;

use crate::{OBJECT, WHOLE, icpx, link, machine, setting, urox};

const RAN: &str = "gpu on opencl\nplain gives 6\n";

#[test]
fn images_are_found_without_the_sections_that_name_them() {
    let home = machine(WHOLE);
    let archive = home.path().join("libprogram.a").display().to_string();
    assert!(Command::new("ar").args(["rcs", &archive, &OBJECT]).status().unwrap().success());
    let flags = ["-flink-huge-device-code", "-s", "-Wl,--gc-sections", "-Wl,--whole-archive", &archive];
    let program = link(&[&flags[..], &["-Wl,--no-whole-archive"]].concat(), "spir64-huge");
    for selector in ["", "cuda:*"] {
        let output =
            urox(&home, &[("ONEAPI_DEVICE_SELECTOR", selector)], &[], &["run", program.to_str().unwrap(), "plain"]);
        assert!(output.starts_with(RAN), "{selector}: {output}");
    }
}

#[test]
fn a_host_that_picks_its_device_before_loading_kernels_is_told_the_setting_that_serves_it() {
    let (home, include) = (machine(WHOLE), format!("-I{}/include", setting("UROX_TOOLCHAIN").display()));
    let host = icpx(Some("host.cpp"), &[&include, "-w", "-lsycl"], "host");
    let plugin = link(&[&OBJECT, "-shared"], "plugin.so");
    let run =
        |variables| urox(&home, variables, &[], &["run", host.to_str().unwrap(), plugin.to_str().unwrap(), "plain"]);

    let output = run(&[]);
    assert!(output.starts_with(RAN), "{output}");
    let output = run(&[("QUEUE_FIRST", "1")]);
    assert!(output.contains("plain throws No kernel named") && output.contains("set UROX_SPIRV=only"), "{output}");
    assert_eq!(run(&[("QUEUE_FIRST", "1"), ("UROX_SPIRV", "only")]), RAN);
}
