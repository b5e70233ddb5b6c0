//! Seeds each fault into the CUDA adapter, on the fake driver, and expects the conformance suite to catch it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use urox_faulty_adapter::FAULTS;

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset; run this through `cargo xtask test`")).into()
}

/// The suite's exit status and output.
fn run(fault: Option<&str>, cases: &[&str]) -> (Option<i32>, String) {
    let wrapper = env::current_exe().unwrap().with_file_name("liburox_faulty_adapter.so");
    let output = Command::new(folder("UROX_DIST").join("bin/urox-conformance"))
        .args(["--device", "cuda:0", "--timeout", if fault == Some("hang") { "3" } else { "60" }, "--adapter"])
        .arg(wrapper)
        .args(cases)
        .env("UROX_FAULTY_ADAPTER", folder("UROX_DIST").join("lib/libur_adapter_cuda.so.0"))
        .envs(fault.map(|name| ("UROX_FAULTY_FAULT", name)))
        .env("LD_LIBRARY_PATH", folder("UROX_TEST_DRIVERS").join("cuda"))
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[test]
fn the_cases_pass_without_a_fault() {
    let (status, output) = run(None, &FAULTS.iter().map(|fault| fault.caught_by).collect::<Vec<_>>());
    assert_eq!(status, Some(0), "{output}");
}

#[test]
fn each_fault_is_caught() {
    let missed = FAULTS.iter().filter_map(|fault| {
        let (status, output) = run(Some(fault.name), &[fault.caught_by]);
        println!("{}: {output}", fault.name);
        (status != Some(1) || !output.contains(&format!("FAIL {}: ", fault.caught_by))).then_some(fault.name)
    });
    assert_eq!(missed.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_crash_or_a_hang_fails_only_its_own_case() {
    for (fault, report) in
        [("crash", "crashed: the process ended with signal: 6"), ("hang", "hung: no result after 3s")]
    {
        let (_, output) =
            run(Some(fault), &["queue/knows_its_context", "queue/in_order/unused_queue", "queue/many_work"]);
        assert!(
            output.contains(&format!("FAIL queue/in_order/unused_queue_flushes_and_finishes: {report}")),
            "{output}"
        );
        assert!(output.ends_with("2 passed, 1 failed, 0 skipped\n"), "{output}");
    }
}
