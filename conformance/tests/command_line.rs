//! What the program does before it needs an adapter.

use std::process::Command;

fn run(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_urox-conformance")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn lists_the_cases_that_the_filters_leave() {
    let (status, names) = run(&["--list", " USM_Fill/Device ", "--exclude", "patterns"]);
    assert_eq!((status, names.as_str()), (Some(0), "usm_fill/device/one_repeat_and_many\n"));
}

#[test]
fn running_nothing_is_an_error_with_its_cause() {
    for (arguments, cause) in [
        (&["no_such_case"][..], "no case is left"),
        (&[], "holds no adapter"),
        (&["--adapter", "absent.so"], "No such file"),
        (&["--adapter", "Cargo.toml"], "invalid ELF header"),
        (&["--device", "gpu:0"], "'gpu' is not a backend"),
    ] {
        let (status, message) = run(arguments);
        assert!(status == Some(2) && message.contains(cause), "{arguments:?} gave {status:?}: {message}");
    }
}
