//! The contents of the `urox-abi` crate.

use crate::table::{Member, Table, known_bits};

pub fn rust_types() -> String {
    let table = Table::merged();
    let mut out = String::new();
    for handle in &table.handles {
        emit!(out, "#[repr(C)] pub struct {handle}_([u8; 0]); pub type {handle} = *mut {handle}_;");
    }
    for (name, c_type) in &table.aliases {
        emit!(out, "pub type {name} = {};", rust_type(c_type));
    }
    for (name, text) in &table.strings {
        emit!(out, "pub const {name}: &CStr = c{text:?};");
    }
    for (name, items) in table.enumerations() {
        let items: String = items.iter().map(|(item, value)| format!("{item} = {value},")).collect();
        emit!(out, "enumeration! {{ {name}: {items} }}");
    }
    for (name, flags) in &table.flags {
        let items: String = flags.iter().map(|(flag, bit)| format!("{flag} = {bit},")).collect();
        emit!(out, "flags! {{ {name}, {}: {items} }}", known_bits(flags));
    }
    for (name, record) in &table.records {
        let keyword = if record.union { "union" } else { "struct" };
        let fields: String = record.fields.iter().map(|field| format!("pub {},", declare(field))).collect();
        emit!(out, "#[repr(C)] #[derive(Clone, Copy)] pub {keyword} {name} {{ {fields} }} zero_default!({name});");
    }
    for (name, callback) in &table.callbacks {
        emit!(out, "pub type {name} = {};", function_pointer(&callback.parameters, &callback.returns));
    }
    dispatch_tables(&table, &mut out);
    out
}

fn dispatch_tables(table: &Table, out: &mut String) {
    let release = table.release();
    let derive = "#[repr(C)] #[derive(Clone, Copy, Default)]";
    let (mut fields, mut functions) = (String::new(), String::new());
    for (name, slots) in &release.tables {
        emit!(out, "{derive} pub struct {name}Table {{");
        for (index, slot) in slots.iter().enumerate() {
            if slot.is_empty() {
                emit!(out, "pub reserved{index}: usize,");
            } else {
                let parameters = &table.functions[slot];
                emit!(out, "pub {slot}: {},", function_pointer(parameters, "ur_result_t"));
                emit!(functions, "$apply! {{ {name}, {slot}({}) }}", parameter_list(parameters));
            }
        }
        emit!(out, "}}");
        emit!(fields, "pub {name}: {name}Table,");
    }
    emit!(out, "{derive} pub struct ur_dditable_t {{ {fields} }}");
    emit!(out, "/// Calls `$apply! {{ Table, urFunction(name: Type, ...) }}` for each function that has a slot.");
    emit!(out, "#[macro_export] macro_rules! for_each_function {{ ($apply:ident) => {{ {functions} }} }}");

    let getter = |name| format!("$apply! {{ {name}, {name}Table, urGet{name}ProcAddrTable }}\n");
    let getters: String = release.request_order.iter().map(getter).collect();
    emit!(out, "/// Calls `$apply! {{ Table, TableType, getter }}` for each table, in the order that loaders ask.");
    emit!(out, "#[macro_export] macro_rules! for_each_table {{ ($apply:ident) => {{ {getters} }} }}");
}

fn function_pointer(parameters: &[Member], returns: &str) -> String {
    let returns = if returns == "void" { String::new() } else { format!(" -> {returns}") };
    format!("Option<unsafe extern \"C\" fn({}){returns}>", parameter_list(parameters))
}

pub fn parameter_list(parameters: &[Member]) -> String {
    parameters.iter().map(declare).collect::<Vec<_>>().join(", ")
}

fn declare(member: &Member) -> String {
    let escape = if member.name == "type" { "r#" } else { "" };
    format!("{escape}{}: {}", member.name, rust_type(&member.c_type))
}

pub fn rust_type(c_type: &str) -> String {
    if let Some((element, length)) = c_type.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        return format!("[{}; {length}]", rust_type(element));
    }
    if let Some(pointee) = c_type.strip_suffix('*').map(str::trim_end) {
        let constant = pointee.starts_with("const ") && !pointee.ends_with('*');
        return format!("*{} {}", if constant { "const" } else { "mut" }, rust_type(pointee));
    }
    match c_type.trim_start_matches("const ") {
        "void" => "::core::ffi::c_void",
        "char" => "::core::ffi::c_char",
        "int" | "int32_t" => "i32",
        "unsigned char" | "uint8_t" => "u8",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        "size_t" | "uintptr_t" => "usize",
        "float" => "f32",
        named => named,
    }
    .to_owned()
}
