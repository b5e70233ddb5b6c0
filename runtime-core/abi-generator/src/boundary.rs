//! The generated half of `urox-core`: C entry points and typed info queries.

use heck::ToUpperCamelCase;

use crate::releases::{self, entries};
use crate::rust_types::{parameter_list, rust_type};
use crate::table::{Member, Table};

/// One `extern "C"` function for each entry, and the table that holds them.
///
/// Each checks what the ABI table knows about its parameters, converts them, and calls the function of the same name
/// in `crate::api`. An array and its count arrive there as one argument, as do the four parameters of an info query.
/// A function that `implemented` does not know answers `UNSUPPORTED_FEATURE`. An entry that `converted` knows is
/// served by the function of its name in `conversions`.
pub fn entry_points(implemented: impl Fn(&str) -> bool, converted: impl Fn(&str) -> bool) -> String {
    let (table, mut out, mut fields) = (releases::union(), String::new(), String::new());
    for entry in entries() {
        let name = &entry.name;
        if !converted(name) || implemented(name) {
            let first = entries().iter().find(|first| first.name == entry.function).unwrap_or(entry);
            let passed = entry.parameters.iter().filter(|it| !it.ignored).map(|it| &it.c_type);
            let callee = if passed.eq(first.parameters.iter().map(|it| &it.c_type)) { &first.name } else { name };
            entry_point(&table, name, callee, &entry.parameters, implemented(callee), &mut out);
        }
        emit!(fields, "{name}: {}{name}::<B>,", if converted(name) { "conversions::" } else { "" });
    }
    entry_point(&table, "urKernelLaunch", "urKernelLaunch", &table.functions["urKernelLaunch"], true, &mut out);
    emit!(out, "pub const fn entries<B: WithBuffers>() -> Entries {{ Entries {{ {fields} }} }}");
    out
}

fn entry_point(table: &Table, entry: &str, name: &str, parameters: &[Member], is_implemented: bool, out: &mut String) {
    emit!(out, "pub unsafe extern \"C\" fn {entry}<B: WithBuffers>({}) -> ur_result_t {{", parameter_list(parameters));
    // These calls write their output even when they fail, so it is cleared beforehand instead of afterwards.
    let keeps_output = name.starts_with("urProgramLink") || name == "urDeviceSelectBinary";
    let outputs = parameters.iter().filter(|p| p.is_single_output());
    let clear: String = outputs.map(|output| format!("unsafe {{ clear({}) }};", output.name)).collect();
    let (before, on_failure) = if keeps_output { (&*clear, "") } else { ("", &*clear) };
    emit!(out, "{before} let result = guard({name:?}, || unsafe {{");
    if let Some(answer) = answer_without_driver(name) {
        emit!(out, "if process::has_lost_driver() {{ return {answer}; }}");
    }
    // An empty hint may name no memory, so these two check their pointer themselves.
    let is_hint = ["urEnqueueUSMPrefetch", "urEnqueueUSMAdvise"].contains(&name);
    for parameter in parameters.iter().filter(|parameter| !is_hint || parameter.name != "pMem") {
        check(table, parameter, out);
    }
    if is_implemented {
        emit!(out, "api::{name}::<B>({}).map(drop)", arguments(table, parameters).join(", "));
    } else {
        emit!(out, "Err(Error::unsupported(\"Urox does not provide {name}\"))");
    }
    emit!(out, "}});\nif result != UR_RESULT_SUCCESS {{ {on_failure} }}\nresult\n}}");
}

/// What a call gives in a child of `fork` that has lost its driver, unless it can go ahead as usual.
fn answer_without_driver(name: &str) -> Option<&'static str> {
    let only_describes = ["urAdapter", "urPlatform", "urDevice", "urContextGet"].iter().any(|it| name.starts_with(it));
    let cleans_up = ["Retain", "Release", "Free", "RetainExp", "ReleaseExp"].iter().any(|it| name.ends_with(it));
    (!only_describes).then_some(if cleans_up { "Ok(())" } else { "Err(process::lost_driver())" })
}

fn check(table: &Table, Member { c_type, name, optional, .. }: &Member, out: &mut String) {
    let is_query = table.queries.contains_key(c_type);
    if is_query || table.enums.contains_key(c_type) || table.flags.contains_key(c_type) {
        // Callers try queries that they do not expect every adapter to know.
        let tone = if is_query { ".quiet()" } else { "" };
        emit!(out, "let Some({name}) = {name}.in_release(release) else {{");
        emit!(out, "return Err(Error::unknown_value({name:?}, {name}.0){tone}) }};");
    } else if *optional {
    } else if table.handles.contains(c_type) {
        emit!(out, "if {name}.is_null() {{ return Err(Error::null_handle({name:?})); }}");
    } else if c_type.ends_with('*') {
        emit!(out, "if {name}.is_null() {{ return Err(Error::null_pointer({name:?})); }}");
    } else if table.callbacks.contains_key(c_type) {
        emit!(out, "let Some({name}) = {name} else {{ return Err(Error::null_pointer({name:?})) }};");
    }
}

fn arguments(table: &Table, parameters: &[Member]) -> Vec<String> {
    let (ordinary, query) = match parameters {
        [ordinary @ .., id, size, value, size_out] if table.queries.contains_key(&id.c_type) && size_out.out => {
            let sink = format!("Sink::new({}, {}, {})", size.name, value.name, size_out.name);
            (ordinary, Some(format!("{}::new({}, {sink})?", query_type(&id.c_type), id.name)))
        }
        all => (all, None),
    };
    let is_count = |member: &Member| parameters.iter().any(|array| array.count.as_ref() == Some(&member.name));
    let convert = |Member { name, count, .. }: &Member| match count {
        Some(count) => format!("FromC::from_c(({count}, {name}), {name:?})?"),
        None => format!("FromC::from_c({name}, {name:?})?"),
    };
    ordinary.iter().filter(|member| !is_count(member) && !member.ignored).map(convert).chain(query).collect()
}

/// An enum for each kind of info query, whose variants hold a `Reply` of the answer's type.
pub fn info_queries() -> String {
    let mut out = String::new();
    for (id_type, queries) in &releases::union().queries {
        let variant = |(id, (_, answer)): (&String, &(u32, String))| {
            let (_, name) = id.split_once("_INFO_").expect("query names contain _INFO_");
            let digit_guard = if name.starts_with(char::is_numeric) { "Has" } else { "" };
            format!("{id} => {digit_guard}{}({}),\n", name.to_upper_camel_case(), answer_type(answer))
        };
        let variants: String = queries.iter().map(variant).collect();
        emit!(out, "queries! {{ {}, {id_type}: {variants} }}", query_type(id_type));
    }
    out
}

/// `ur_kernel_group_info_t` gives `KernelGroupQuery`.
fn query_type(id_type: &str) -> String {
    id_type.trim_start_matches("ur_").replace("info_t", "query").to_upper_camel_case()
}

fn answer_type(c_type: &str) -> String {
    match (c_type, c_type.strip_suffix("[]")) {
        ("char[]", _) => "str".to_owned(),
        ("ur_bool_t", _) => "bool".to_owned(),
        (_, Some(element)) => format!("[{}]", rust_type(element)),
        _ => rust_type(c_type),
    }
}
