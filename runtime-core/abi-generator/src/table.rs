//! The ABI table, parsed.

use indexmap::IndexMap;
use serde::Deserialize;

/// The release whose API `include/` declares and whose tables the libraries fill.
pub const RELEASE: &str = "2025.3";

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub adapter_exports: Vec<String>,
    pub notes: IndexMap<String, String>,
    pub handles: Vec<String>,
    pub aliases: IndexMap<String, String>,
    pub strings: IndexMap<String, String>,
    pub enums: IndexMap<String, IndexMap<String, u32>>,
    pub flags: IndexMap<String, IndexMap<String, u32>>,
    pub queries: IndexMap<String, IndexMap<String, (u32, String)>>,
    pub records: IndexMap<String, Record>,
    pub callbacks: IndexMap<String, Callback>,
    pub functions: IndexMap<String, Vec<Member>>,
    pub releases: IndexMap<String, Release>,
}

#[derive(Deserialize)]
pub struct Record {
    #[serde(default)]
    pub union: bool,
    pub fields: Vec<Member>,
}

#[derive(Deserialize)]
pub struct Callback {
    pub returns: String,
    pub parameters: Vec<Member>,
}

#[derive(Deserialize)]
pub struct Release {
    pub request_order: Vec<String>,
    pub tables: IndexMap<String, Vec<String>>,
}

/// A field or a parameter.
#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Member {
    pub c_type: String,
    pub name: String,
    pub out: bool,
    pub optional: bool,
    pub count: Option<String>,
}

impl From<Vec<String>> for Member {
    fn from(words: Vec<String>) -> Self {
        let marks = &words[2..];
        Self {
            c_type: words[0].clone(),
            name: words[1].clone(),
            out: marks.iter().any(|mark| mark == "out"),
            optional: marks.iter().any(|mark| mark == "optional"),
            count: marks.iter().find_map(|mark| mark.strip_prefix("count=")).map(str::to_owned),
        }
    }
}

impl Table {
    /// The Unified Runtime's own API.
    pub fn standard() -> Self {
        let files = [
            include_str!("../../abi/table/types.toml"),
            include_str!("../../abi/table/enums.toml"),
            include_str!("../../abi/table/queries.toml"),
            include_str!("../../abi/table/functions.toml"),
            include_str!("../../abi/table/releases.toml"),
        ];
        toml::from_str(&files.concat()).expect("the ABI table is well formed")
    }

    pub fn extensions() -> Self {
        toml::from_str(include_str!("../../abi/table/extensions.toml")).expect("the extension table is well formed")
    }

    pub fn merged() -> Self {
        let (mut table, extensions) = (Self::standard(), Self::extensions());
        table.adapter_exports = extensions.adapter_exports;
        table.enums.extend(extensions.enums);
        table.records.extend(extensions.records);
        table.callbacks.extend(extensions.callbacks);
        table.functions.extend(extensions.functions);
        for (name, queries) in extensions.queries {
            table.queries[&name].extend(queries);
        }
        table
    }

    pub fn release(&self) -> &Release {
        &self.releases[RELEASE]
    }

    /// Enumerations and query identifiers, each with its values.
    pub fn enumerations(&self) -> impl Iterator<Item = (&String, Vec<(&String, u32)>)> {
        let plain = self.enums.iter().map(|(name, items)| (name, items.iter().map(|(k, v)| (k, *v)).collect()));
        let queries = self.queries.iter().map(|(name, items)| (name, items.iter().map(|(k, v)| (k, v.0)).collect()));
        plain.chain(queries)
    }
}

/// The bits that a set of flags defines.
pub fn known_bits(flags: &IndexMap<String, u32>) -> u32 {
    flags.values().map(|bit| 1 << bit).sum()
}

/// `ur_map_flags_t` gives `UR_MAP_FLAGS`.
pub fn constant_stem(type_name: &str) -> String {
    type_name.trim_end_matches("_t").to_uppercase()
}
