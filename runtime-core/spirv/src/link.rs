//! Joins modules by name. Nothing is copied: an import stands for the first definition that has its name.

use std::collections::{BTreeMap, HashMap};

use crate::read::{Attributes, Module};
use crate::words::Id;

/// A function or global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    pub module: usize,
    pub id: Id,
}

pub(crate) struct Linked {
    pub modules: Vec<Module>,
    exports: HashMap<String, Symbol>,
    kernels: HashMap<String, Symbol>,
}

impl Linked {
    pub fn new(modules: Vec<Module>) -> Self {
        let (mut exports, mut kernels) = (HashMap::new(), HashMap::new());
        for (index, module) in modules.iter().enumerate() {
            for &id in module.functions.iter().chain(&module.variables) {
                if let Some((name, false)) = module.linkage(id) {
                    exports.entry(name).or_insert(Symbol { module: index, id });
                }
            }
            for (name, id) in &module.entry_points {
                kernels.entry(name.clone()).or_insert(Symbol { module: index, id: *id });
            }
        }
        Self { modules, exports, kernels }
    }

    pub fn kernel(&self, name: &str) -> Option<(Symbol, Attributes)> {
        self.kernels.get(name).map(|&symbol| (symbol, self.modules[symbol.module].attributes(symbol.id)))
    }

    /// Each defined function whose address may be taken, with the number that stands for that address.
    pub fn called_indirectly(&self) -> BTreeMap<u64, Symbol> {
        let each = self.modules.iter().enumerate().flat_map(|(index, module)| {
            let defined =
                move |&id| Some((module.function_number(id), self.resolve(Symbol { module: index, id }).ok()?));
            module.called_indirectly.iter().filter_map(defined)
        });
        each.collect()
    }

    /// The definition that `symbol` stands for, or else the name that it imports.
    pub fn resolve(&self, symbol: Symbol) -> Result<Symbol, String> {
        match self.modules[symbol.module].linkage(symbol.id) {
            Some((name, _)) => self.exports.get(&name).copied().ok_or(name),
            None => Ok(symbol),
        }
    }
}
