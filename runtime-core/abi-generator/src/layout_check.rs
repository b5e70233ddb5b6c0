//! A C++ file that compiles only against a `ur_api.h` that agrees with the table.

use crate::table::{Member, Table, constant_stem, known_bits};

/// Assertions on every value, field and signature, and on the order of the slots in `ur_api_funcs.def`.
pub fn layout_assertions() -> String {
    let table = Table::standard();
    let mut out =
        String::from("#include <cstddef>\n#include <string_view>\n#include <type_traits>\n#include <ur_api.h>\n");
    let mut checks = Vec::new();
    let types = |list: &[Member]| list.iter().map(|member| member.c_type.as_str()).collect::<Vec<_>>().join(", ");
    for (name, text) in &table.strings {
        checks.push(format!("std::string_view({name}) == {text:?}"));
    }
    for (name, c_type) in &table.aliases {
        checks.push(format!("std::is_same_v<{name}, {c_type}>"));
    }
    for (name, items) in table.enumerations() {
        checks.extend(items.iter().map(|(item, value)| format!("{name}::{item} == {value}")));
    }
    for (name, flags) in &table.flags {
        checks.push(format!("{}_MASK == ~{}u", constant_stem(name), known_bits(flags)));
        checks.extend(flags.iter().map(|(flag, bit)| format!("{flag} == 1 << {bit}")));
    }
    for (name, record) in &table.records {
        emit!(out, "{} our_{name} {{", if record.union { "union" } else { "struct" });
        for Member { c_type, name: field, .. } in &record.fields {
            emit!(out, "  std::remove_cv_t<{c_type}> {field};");
            checks.push(format!("std::is_same_v<decltype({name}::{field}), {c_type}>"));
            checks.push(format!("offsetof({name}, {field}) == offsetof(our_{name}, {field})"));
        }
        emit!(out, "}};");
        checks.push(format!("sizeof({name}) == sizeof(our_{name})"));
    }
    for (name, callback) in &table.callbacks {
        checks.push(format!("std::is_same_v<{name}, {} (*)({})>", callback.returns, types(&callback.parameters)));
    }
    for (name, parameters) in &table.functions {
        checks.push(format!("std::is_same_v<decltype({name}), ur_result_t({})>", types(parameters)));
    }
    emit!(out, "#define _UR_API(name) slot_##name,\nenum {{\n#include <ur_api_funcs.def>\n}};");
    let slots = table.release().tables.values().flatten().filter(|slot| !slot.is_empty());
    checks.extend(slots.enumerate().map(|(index, slot)| format!("slot_{slot} == {index}")));
    for check in checks {
        emit!(out, "static_assert({check});");
    }
    out
}
