//! Lowers a kernel, and every function that it reaches, to the IR.

mod arithmetic;
mod atomic;
mod built_in;
mod call;
mod collective;
mod composite;
mod convert;
mod entry;
mod flow;
mod function;
mod geometry;
mod group;
mod image;
mod image_argument;
mod imports;
mod integer;
mod math;
mod matrix;
mod memory;
mod opencl;
mod packing;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use call::Callee;
use function::{Expression, Function};
pub use image_argument::image_argument;
use urox_tuning::Assumptions;

use crate::declarations::Declarations;
use crate::error::{Error, Problem, unsupported};
use crate::ir::{Contents, Space, Unit};
use crate::link::Symbol;
use crate::read::Attributes;
use crate::target::{Bounds, Target};
use crate::{GLOBALS_SYMBOL, Geometry, Options, Program, SUB_GROUP_SIZES, Translation, passes};

/// What to do about a function that no module defines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Imports {
    Required,
    Trusted,
}

/// What the functions of one kernel share.
struct Kernel<'a> {
    program: &'a Program,
    modules: Vec<Declarations<'a>>,
    target: &'a dyn Target,
    flushing_target: &'a dyn Target,
    unit: Unit,
    imports: Imports,
    options: Options<'a>,
    attributes: Attributes,
    sub_group_size: u32,
    /// Whether matrices are laid out for the matrix hardware.
    tiles_matrices: bool,
    found: Found,
    callees: RefCell<HashMap<Symbol, Rc<Callee>>>,
    called_indirectly: OnceCell<BTreeMap<u64, Symbol>>,
    reached: RefCell<HashSet<Symbol>>,
    pending: RefCell<Vec<Symbol>>,
}

/// What lowering finds out about the kernel as a whole.
#[derive(Default)]
struct Found {
    /// It asks for its place in a sub-group, or works with its sub-group.
    sub_group_use: Cell<bool>,
    /// An operation must not be fused with another.
    unfused_arithmetic: Cell<bool>,
    /// It asks about its work-group.
    work_group_use: Cell<bool>,
    root_barrier: Cell<bool>,
    /// It has an atomic operation with which it could wait for a write, or order its reads after one.
    watchful_atomic: Cell<bool>,
    /// It has one that is atomic only within a work-group.
    group_atomic: Cell<bool>,
    image_argument: Cell<bool>,
    /// The matrix hardware does not take one of its matrices or products.
    odd_matrix: Cell<bool>,
}

pub(crate) fn translate(
    program: &Program,
    name: &str,
    options: Options,
    imports: Imports,
) -> Result<Translation, Error> {
    let named = |error| Error { kernel: Some(name.to_owned()), ..error };
    let found = program.linked.kernel(name);
    let (entry, attributes) = found.ok_or_else(|| named(Problem::Undefined("it".to_owned()).into()))?;
    if program.linked.modules[entry.module].is_esimd {
        return Err(named(unsupported("an ESIMD kernel, which is written for Intel's GPUs alone").into()));
    }
    let flushes_denormals = attributes.flushes_denormals || options.floats.flushes_denormals;
    let [target, flushing_target] = [flushes_denormals, true].map(|flushes| options.gpu.target(flushes));
    let widest_sub_group = options.layer_items().unwrap_or(target.widest_sub_group());
    let sub_group_size = attributes.required_sub_group.unwrap_or(widest_sub_group);
    if !SUB_GROUP_SIZES.contains(&sub_group_size) {
        let refusal = unsupported(format!("a required sub-group size of {sub_group_size}; use 8, 16 or 32"));
        return Err(named(refusal.into()));
    }
    let symbol = identifier(name);
    let lower = |tiles_matrices| {
        let kernel = Kernel {
            program,
            modules: Declarations::of_each_module(program, sub_group_size),
            target: &*target,
            flushing_target: &*flushing_target,
            unit: Unit::default(),
            imports,
            options,
            attributes: Attributes { flushes_denormals, ..attributes },
            sub_group_size,
            tiles_matrices,
            found: Found::default(),
            callees: RefCell::default(),
            called_indirectly: OnceCell::new(),
            reached: RefCell::default(),
            pending: RefCell::default(),
        };
        kernel.translate(entry, &symbol).map_err(named).map(|done| (done, kernel.found.odd_matrix.get()))
    };
    // All of a kernel's matrices have one kind of layout.
    match lower(true)? {
        (translation, false) => Ok(translation),
        _ => Ok(lower(false)?.0),
    }
}

impl Kernel<'_> {
    fn translate(&self, entry: Symbol, symbol: &str) -> Result<Translation, Error> {
        let parameters = self.write_entry(entry, symbol)?;
        std::iter::from_fn(|| self.pending.borrow_mut().pop())
            .try_for_each(|next| Function::new(self, next).and_then(Function::lower))?;
        let contracts = !self.attributes.forbids_contraction && !self.found.unfused_arithmetic.get();
        let knows_sub_group = self.found.sub_group_use.get() || self.attributes.required_sub_group.is_some();
        let argument_sizes: Vec<_> = parameters.iter().map(|parameter| parameter.size).collect();
        let packing = self.settle_packing(knows_sub_group);
        let outcome = passes::run(&passes::Kernel {
            unit: &self.unit,
            name: symbol,
            target: self.target,
            sub_group_size: self.sub_group_size,
            knows_sub_group,
            contracts,
            null_pointers: self.options.null_pointers,
            argument_sizes: &argument_sizes,
            is_plain: self.options.is_plain(),
            assumptions: self.options.assumptions,
            tactic: self.options.tactic,
            has_watchful_atomic: self.found.watchful_atomic.get(),
            may_part: !self.needs_whole_group() && !self.found.group_atomic.get(),
            least_layer: self.least_layer(knows_sub_group).filter(|_| packing.is_none()),
        })?;
        let variables = self.unit.variables();
        Ok(Translation {
            is_draft: false,
            ir: self.target.module(&self.unit, symbol, &self.bounds()),
            symbol: symbol.to_owned(),
            parameters,
            flushes_denormals: self.attributes.flushes_denormals,
            math_function: self.target.math_function(&self.unit),
            uses_globals: variables.iter().any(|variable| variable.name == GLOBALS_SYMBOL),
            uses_local_memory: variables.iter().any(|it| it.space == Space::Local && it.name != collective::SCRATCH),
            reserved_local: outcome.reserved_local,
            local_alignment: variables
                .iter()
                .find(|it| it.contents == Contents::Dynamic)
                .map_or(1, |it| it.align as u32),
            is_cooperative: self.found.root_barrier.get(),
            packing,
            touches_null: outcome.touches_null,
            tunable: outcome.tunable,
        })
    }

    fn bounds(&self) -> Bounds {
        let items = |sizes: [u32; 3]| sizes.into_iter().fold(1, u32::saturating_mul);
        let flattened = |sizes| if self.options.geometry == Geometry::Folded { [items(sizes), 1, 1] } else { sizes };
        let max_items = self.attributes.max_local.map(items).into_iter().chain(self.options.max_items).min();
        let assumed = self.options.assumptions.and_then(Assumptions::local_size);
        let assumed = assumed.map(|size| self.options.tactic.grouping.block(size));
        let resident_groups = self.options.tactic.unrolled_for;
        Bounds { resident_groups, required: assumed.or(self.attributes.required_local.map(flattened)), max_items }
    }

    /// The name of a function, which will be lowered if it has not been.
    fn reach(&self, function: Symbol) -> Rc<str> {
        if self.reached.borrow_mut().insert(function) {
            self.pending.borrow_mut().push(function);
        }
        local_name(function).into()
    }
}

/// SPIR-V's own names may hold characters that an assembler does not take.
fn local_name(symbol: Symbol) -> String {
    format!("urox_{}_{}", symbol.module, symbol.id)
}

/// Keeps a mangled name as it is, for profilers. Any other could clash with a keyword or a library function.
fn identifier(name: &str) -> String {
    let plain: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if plain.starts_with("_Z") { plain } else { format!("kernel_{plain}") }
}
