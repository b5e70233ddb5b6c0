//! Memory pools.

use std::ffi::c_void;

use super::{Grant, Handle, Out, PhysicalProperties, answer, array, checked};
use crate::error::{Code, Result};
use crate::mapping::READ_WRITE;
use crate::pool::{POOLS, Pool};
use crate::region::Span;
use crate::stream::Stream;

const UNKNOWN: &str = "the fake does not know this pool attribute";

/// `CUmemPoolProps` starts as `CUmemAllocationProp` does.
pub fn cuMemPoolCreate(pool: Out<Handle>, properties: Option<&PhysicalProperties>) -> Result {
    let made = Pool { device: checked(properties)?.0, books: Default::default() };
    made.books.lock().joins_streams = true;
    answer(pool, || Ok(POOLS.insert(made)))
}

pub fn cuMemPoolDestroy(pool: Handle) -> Result {
    POOLS.remove(pool).map(drop)
}

pub unsafe fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *mut c_void) -> Result {
    Code::INVALID_VALUE.unless(!value.is_null(), "the value is null")?;
    // SAFETY: the value has the attribute's type.
    let (pool, read) = (POOLS.get(pool)?, |size| unsafe { Span::of_caller(value as u64, size) }.load());
    match attribute {
        3 => pool.books.lock().joins_streams = read(4) != 0,
        4 => pool.books.lock().threshold = read(8),
        _ => return Err(Code::INVALID_VALUE.because(UNKNOWN)),
    }
    Ok(())
}

pub fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u64>) -> Result {
    let pool = POOLS.get(pool)?;
    answer(value, || match attribute {
        5 => Ok(pool.books.lock().reserved),
        7 => Ok(pool.books.lock().used),
        _ => Err(Code::INVALID_VALUE.because(UNKNOWN)),
    })
}

pub unsafe fn cuMemPoolSetAccess(pool: Handle, grants: *const Grant, count: usize) -> Result {
    let pool = POOLS.get(pool)?;
    // SAFETY: the caller offers `count` descriptions.
    for &Grant { location, access } in unsafe { array(grants, count) }? {
        Code::INVALID_VALUE.unless([0, READ_WRITE].contains(&access), "a pool's access is all or none")?;
        let (peer, peers) = (location.device()?.ordinal, &mut pool.books.lock().peers);
        _ = if access == 0 { peers.remove(&peer) } else { peers.insert(peer) };
    }
    Ok(())
}

pub fn cuMemPoolTrimTo(pool: Handle, keep: u64) -> Result {
    POOLS.get(pool).map(|pool| pool.trim(keep))
}

pub fn cuMemAllocFromPoolAsync(address: Out<u64>, size: u64, pool: Handle, stream: Handle) -> Result {
    answer(address, || POOLS.get(pool)?.allocate(size, &Stream::for_work(stream)?))
}
