//! The table of what is served. `urox-mkl-entry` lists the mangled names of each row's overloads.

use crate::gpu::Gpu;
use crate::release::Year;
use crate::signature::Signature;
use crate::{Arguments, Function, Work, blas, dft, lapack};

#[derive(Clone, Copy)]
pub enum Routine {
    /// Takes a queue first and its dependencies last, and returns an event. This is given what follows the queue.
    OnQueue(fn(&mut Arguments, &'static Gpu) -> Option<Work>),
    OnDescriptor(unsafe fn(&'static Function, &mut Arguments) -> Option<()>),
    /// Takes a queue first, and returns a number.
    Query(fn(Year, &mut Arguments, &'static Gpu) -> Option<u64>),
}

pub fn find(signature: &Signature) -> Option<Routine> {
    use Routine::*;
    let has_groups = signature.parameters.iter().any(|parameter| parameter.text.ends_with("**"));
    let name = signature.name.trim_end_matches("_batch");
    Some(match (signature.domain, name) {
        ("blas", "gemm") if has_groups => OnQueue(blas::gemm_groups),
        ("blas", "gemm") => OnQueue(blas::gemm),
        ("blas", "trsm") if has_groups => OnQueue(blas::trsm_groups),
        ("blas", "trsm") => OnQueue(blas::trsm),
        ("blas", "gemv") => OnQueue(blas::gemv),
        ("blas", "syrk") => OnQueue(blas::syrk),
        ("blas", "dot" | "dotu" | "dotc") => OnQueue(blas::dot),
        ("blas", "scal" | "axpy") => OnQueue(blas::scale),

        ("lapack", "getrf") => OnQueue(lapack::getrf),
        ("lapack", "getrs") => OnQueue(lapack::getrs),
        ("lapack", "getri") => OnQueue(lapack::getri),
        ("lapack", "gesv") => OnQueue(lapack::gesv),
        ("lapack", "potrf") => OnQueue(lapack::potrf),
        ("lapack", "potrs") => OnQueue(lapack::potrs),
        ("lapack", "geqrf") => OnQueue(lapack::geqrf),
        ("lapack", "orgqr" | "ungqr") => OnQueue(lapack::orgqr),
        ("lapack", "syevd" | "heevd") => OnQueue(lapack::syevd),
        ("lapack", "gesvd") => OnQueue(lapack::gesvd),
        ("lapack", _) if name.ends_with("_scratchpad_size") => Query(lapack::scratchpad_size),

        ("dft", "commit") => OnDescriptor(dft::commit),
        ("dft", "compute_forward" | "compute_backward") => OnDescriptor(dft::compute),
        ("dft", "get_value") => OnDescriptor(dft::get_value),
        ("dft", "set_workspace") => OnDescriptor(dft::set_workspace),
        ("dft", "descriptor" | "~descriptor" | "operator=" | "set_value") => OnDescriptor(dft::change),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_exported_name_has_a_routine_that_can_read_its_arguments() {
        let symbols: Vec<_> = include_str!("../../mkl-entry/src/symbols.rs").split('"').skip(1).step_by(2).collect();
        assert!(symbols.len() > 300);
        for symbol in symbols {
            let signature = Signature::of(symbol).unwrap_or_else(|| panic!("cannot read {symbol}"));
            let routine = find(&signature).unwrap_or_else(|| panic!("no routine is named {}", signature.name));
            if let (Routine::OnQueue(_), [first, between @ .., last]) = (routine, &signature.parameters[..]) {
                assert!(first.text.ends_with("queue&") && last.text.starts_with("std::vector<"), "{symbol}");
                let is_read =
                    |it: &crate::signature::Parameter| it.element.is_some() || it.text.starts_with("oneapi::");
                assert!(between.iter().all(|it| is_read(it) && (!it.is_scalar || it.element.is_some())), "{symbol}");
            }
        }
    }
}
