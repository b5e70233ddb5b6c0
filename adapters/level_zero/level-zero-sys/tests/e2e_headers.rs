//! The bindings against Level Zero's own headers and library.
//!
//! rustc checks the numbers in bindings.rs against the Rust types, and this has a C compiler check the same numbers.
//! `UROX_ZE_HEADERS` names a folder with newer headers than the toolchain's.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use object::{Object, ObjectSymbol};

const BINDINGS: &str = include_str!("../src/bindings.rs");

macro_rules! list {
    ($($name:ident $parameters:tt: $pointer:ident = $getter:ident[$slot:literal];)*) => {
        /// Name, pointer type, table getter and slot.
        const FUNCTIONS: &[(&str, &str, &str, usize)] =
            &[$((stringify!($name), stringify!($pointer), stringify!($getter), $slot)),*];
    };
}
level_zero_sys::for_each_function!(list);

/// A C condition, which makes sense only if the headers declare `subject`.
#[derive(Clone)]
struct Fact {
    subject: String,
    condition: String,
}

fn statements() -> impl Iterator<Item = String> {
    BINDINGS.split(';').map(|statement| statement.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn constants() -> Vec<Fact> {
    let constant = |statement: String| {
        let (name, rest) = statement.split_once("pub const ZE_")?.1.split_once(':')?;
        let (subject, value) = (format!("ZE_{name}"), rest.split_once("= ")?.1);
        let condition = match value.strip_prefix('c') {
            Some(text) => format!("__builtin_strcmp({subject}, {text}) == 0"),
            None => format!("{subject} == {}", value.rsplit('(').next()?.trim_end_matches([')', ',', ' '])),
        };
        // The one constant that is meant to change with each release.
        (subject != "ZE_API_VERSION_CURRENT").then_some(Fact { subject, condition })
    };
    statements().filter_map(constant).collect()
}

fn layouts() -> Vec<Fact> {
    let layout = |statement: String| {
        let (label, rest) = statement.split_once("[\"")?.1.split_once('"')?;
        let (what, name) = label.rsplit_once(' ')?;
        let bytes = rest.rsplit_once("- ")?.1.split_once("usize")?.0;
        let (subject, field) = name.split_once("::").unwrap_or((name, ""));
        let measure = match what {
            "Size of" => format!("sizeof({subject})"),
            "Alignment of" => format!("alignof({subject})"),
            _ => format!("offsetof({subject}, {})", field.trim_end_matches('_')),
        };
        Some(Fact { subject: subject.to_owned(), condition: format!("{measure} == {bytes}") })
    };
    statements().filter_map(layout).collect()
}

fn slots() -> Vec<Fact> {
    let slot = |&(name, pointer, getter, slot): &(&str, &str, &str, usize)| {
        let table = getter.trim_start_matches("zeGet").trim_end_matches("ProcAddrTable").trim_end_matches("Exp");
        let member = name.trim_start_matches("ze").trim_start_matches(table);
        let table = format!("decltype(table_of({getter}))");
        let condition = format!(
            "offsetof({table}, pfn{member}) == {slot} * sizeof(void *) && __is_same({pointer}, decltype(&{name}))"
        );
        Fact { subject: name.to_owned(), condition }
    };
    FUNCTIONS.iter().map(slot).collect()
}

fn compile(toolchain: &Path, headers: &Path, facts: &[Fact]) -> Result<(), Failed> {
    let mut source = "#include <cstddef>\n#include <ze_ddi.h>\n".to_owned();
    source += "template <class Table> Table table_of(ze_result_t (*)(ze_api_version_t, Table *));\n";
    source.extend(facts.iter().map(|fact| format!("static_assert({0}, R\"~({0})~\");\n", fact.condition)));
    let mut compiler = Command::new(toolchain.join("bin/x86_64-conda-linux-gnu-g++"));
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-xc++", "-", "-I"]).arg(headers);
    let mut compiler = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut input = compiler.stdin.take().expect("it is piped");
    std::thread::spawn(move || input.write_all(source.as_bytes()));
    let output = compiler.wait_with_output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn library_exports_every_function(loader: &Path) -> Result<(), Failed> {
    let bytes = fs::read(loader)?;
    let library = object::File::parse(&*bytes)?;
    let exported: HashSet<_> = library
        .dynamic_symbols()
        .filter(|symbol| symbol.is_definition())
        .filter_map(|symbol| symbol.name().ok())
        .collect();
    let missing: Vec<_> =
        FUNCTIONS.iter().flat_map(|row| [row.0, row.2]).filter(|name| !exported.contains(name)).collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("the loader lacks {missing:?}").into()) }
}

fn main() {
    let toolchain = PathBuf::from(env::var_os("UROX_TOOLCHAIN").expect("run this through `cargo xtask test`"));
    let prefix = toolchain.join("envs/level-zero");
    let headers = env::var_os("UROX_ZE_HEADERS").map_or_else(|| prefix.join("include/level_zero"), PathBuf::from);
    let header = fs::read_to_string(headers.join("ze_api.h")).unwrap_or_default();
    let declared: HashSet<_> = header.split(|c: char| c != '_' && !c.is_ascii_alphanumeric()).collect();

    let loader = prefix.join("lib/libze_loader.so.1");
    let mut trials =
        vec![Trial::test("the_library_exports_every_function", move || library_exports_every_function(&loader))];
    for (kind, facts) in [("constants", constants()), ("layouts", layouts()), ("slots", slots())] {
        assert!(facts.len() > 50, "the {kind} were not read from the bindings");
        let (known, newer): (Vec<_>, Vec<_>) = facts.into_iter().partition(|fact| declared.contains(&*fact.subject));
        if !newer.is_empty() {
            let name = format!("{}_{kind}_that_these_headers_do_not_have", newer.len());
            trials
                .push(Trial::test(name, || Err("set UROX_ZE_HEADERS to newer headers".into())).with_ignored_flag(true));
        }
        let Some(first) = known.first() else { continue };
        let wrong = [Fact { condition: first.condition.replacen("==", "!=", 1), ..first.clone() }];
        let (toolchain, headers) = (toolchain.clone(), headers.clone());
        trials.push(Trial::test(format!("{}_{kind}_match_the_headers", known.len()), move || {
            compile(&toolchain, &headers, &known)?;
            compile(&toolchain, &headers, &wrong).map_or(Ok(()), |()| Err("a wrong fact went unnoticed".into()))
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
