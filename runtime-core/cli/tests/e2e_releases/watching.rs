//! `--trace`, `--stats` and the log.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::c_callers::launches;
use crate::support::*;
use crate::{python, releases};

fn on_fake_gpu(options: &[&str]) -> Command {
    let mut urox = urox_with(&[dist("lib"), test_drivers("cuda")], &["run"]);
    urox.args(options).env("ONEAPI_DEVICE_SELECTOR", "cuda:0");
    urox
}

/// Each event has what the Trace Event Format requires of its phase, and those of one track do not overlap.
fn read_trace(file: &Path) -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let mut slices = Vec::new();
    for event in &events {
        let nanoseconds = |field: &str| (event[field].as_f64().unwrap() * 1e3).round() as u64;
        let track = [&event["pid"], &event["tid"]].map(|number| number.as_u64().unwrap());
        assert!(event["name"].is_string(), "{event}");
        match event["ph"].as_str().unwrap() {
            "X" => slices.push((track, nanoseconds("ts"), nanoseconds("ts") + nanoseconds("dur"))),
            "M" => assert!(event["args"]["name"].is_string(), "{event}"),
            "C" => assert!(event["args"].as_object().unwrap().values().all(Value::is_u64), "{event}"),
            _ => panic!("{event}"),
        }
    }
    slices.sort();
    assert!(slices.is_sorted_by(|first, next| first.0 != next.0 || first.2 <= next.1));
    events
}

fn named<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["name"] == name).collect()
}

#[test]
fn a_trace_has_every_process_and_outlives_a_crash() {
    let folder = scratch();
    let (program, file) = (launches(folder.path(), &[]), folder.path().join("a \"trace\".json"));
    let script = r#""$0" 700 fork && "$0" 5 leave && exec "$0" 3 crash"#;
    let ran = on_fake_gpu(&["--trace"]).arg(&file).args(["sh", "-c", script]).arg(program).ran();
    assert_eq!((ran.status.code(), &*ran.out, &*ran.err), (None, "right\nright\n", ""));

    let events = read_trace(&file);
    let kernels = named(&events, "add<int>");
    assert_eq!([kernels.len(), named(&events, "urEnqueueKernelLaunch").len()], [700 + 700 + 5 + 3; 2]);
    assert_eq!(kernels.iter().map(|event| event["pid"].as_u64()).collect::<BTreeSet<_>>().len(), 4);
    let copies = named(&events, "USMMemcpy shared to other");
    assert!(copies.len() == 3 && copies.iter().all(|copy| copy["args"]["bytes"] == 4));
    let tracks = named(&events, "thread_name");
    assert!(kernels.iter().all(|kernel| tracks.iter().any(|track| track["tid"] == kernel["tid"])));
}

#[test]
fn stats_count_kernels_and_the_pools_peaks() {
    let folder = scratch();
    let ran = on_fake_gpu(&["--stats"]).arg(launches(folder.path(), &[])).arg("12").succeeded();
    let row = |name| ran.err.lines().find(|line| line.contains(name)).expect(&ran.err).split_whitespace();
    assert_eq!((&*ran.out, row("add<int>").next()), ("right\n", Some("12")));
    assert_eq!(row("Device memory of").take(6).collect::<Vec<_>>(), ["1", "MiB", "1", "MiB", "3", "1"]);
}

#[test]
fn stats_tell_compiling_from_reading_the_cache() {
    let folder = scratch();
    let program = launches(folder.path(), &[]);
    let counts = |cache_size| {
        let mut urox = on_fake_gpu(&["--stats"]);
        urox.env("UROX_CACHE_DIR", folder.path().join("cache")).env("UROX_CACHE_MIB", cache_size);
        let printed = urox.arg(&program).arg("1").succeeded().err;
        let count = |name| printed.lines().find(|line| line.contains(name))?.split_whitespace().next()?.parse().ok();
        ["Compiled", "From the kernel cache"].map(count)
    };
    // One module is the program's, and one holds the built-in kernels.
    assert_eq!(["1", "1", "0"].map(counts), [[Some(2), None], [None, Some(2)], [Some(2), None]]);
}

#[test]
fn kernels_are_traced_under_a_built_in_loader_and_on_opencl() {
    let folder = scratch();
    let file = folder.path().join("trace.json");
    for (release, selector) in [(releases().next_back(), "cuda:0"), (releases().next(), "opencl:cpu")] {
        let options = ["run", "--trace", file.to_str().unwrap()];
        python::client(&release.unwrap().1, &options, selector).arg("compute").quiet_output();
        let events = read_trace(&file);
        let kernels = events.iter().filter(|event| event["cat"] == "kernel" && event["dur"] != 0.0);
        assert_eq!(kernels.filter(|it| it["name"].as_str().unwrap().contains("::add_contig_kernel<int")).count(), 2);
    }
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error() {
    let folder = scratch();
    let (missing, taken) = (folder.path().join("no/trace.json"), folder.path().join("taken.json"));
    let holder = std::fs::File::create(&taken).unwrap();
    holder.lock().unwrap();
    for (file, cause) in [(&*missing, "No such file"), (&taken, "%p"), (Path::new("/dev/full"), "No space")] {
        let ran = on_fake_gpu(&["--trace"]).arg(file).args(["echo", "started"]).ran();
        assert_eq!((ran.status.code(), &*ran.out), (Some(125), ""));
        assert_mentions(&ran.err, &[cause]);
    }
    let ran = on_fake_gpu(&["--trace"]).arg(folder.path().join("%p.json")).arg("true").succeeded();
    assert_mentions(&ran.err, &["no kernel or copy finished"]);
    assert!(!folder.path().join("%p.json").exists());
}

#[test]
fn upstreams_variables_silence_a_failure_or_abort_at_it() {
    let folder = scratch();
    let program = launches(folder.path(), &[]);
    let failing = |name| {
        on_fake_gpu(&[]).arg(&program).arg("1").env("UROX_FAKE_FAIL", "cuMemAllocManaged:999").env(name, "1").ran()
    };
    let [plain, silenced, aborted] = ["UNRELATED", "UR_SUPPRESS_ERROR_MESSAGE", "UR_CUDA_ABORT"].map(failing);
    assert_eq!([&plain, &silenced, &aborted].map(|ran| ran.status.code()), [Some(1), Some(1), None]);
    assert_eq!([plain, silenced, aborted].map(|ran| ran.err.contains("[urUSMSharedAlloc")), [true, false, true]);
}

#[test]
fn the_log_shows_the_calls_that_its_filter_selects() {
    let folder = scratch();
    let program = launches(folder.path(), &[]);
    let log = |name, value: &str| on_fake_gpu(&[]).arg(&program).arg("2").env(name, value).succeeded().err;
    let whole = log("UROX_LOG", " \"Trace\"");
    let expected = ["pKernelName=\"_ZTS3addIiE\", phKernel=->0x", "pGlobalWorkSize=[1]", ") = UR_RESULT_SUCCESS in "];
    assert_mentions(&whole, &expected);
    let part = log("UROX_LOG", "warn, call::urEnqueueKernel=trace");
    assert_eq!(part.lines().map(|line| line.contains("urEnqueueKernelLaunch(")).collect::<Vec<_>>(), [true; 2]);
    assert!(!log("UROX_LOG", "debug").contains("urEnqueueKernelLaunch"));
    assert_mentions(&log("UROX_LOG", "debgu"), &["ignoring UROX_LOG=debgu"]);

    let file = folder.path().join("Log");
    for (name, line) in [("UR_LOG_CUDA", "urQueueFinish(hQueue"), ("UR_LOG_LOADER", "cuda: loaded")] {
        assert_eq!(log(name, &format!("level:debug;output:file,{}", file.display())), "");
        assert_mentions(&std::fs::read_to_string(&file).unwrap(), &[line]);
    }
}
