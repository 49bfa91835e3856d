//! mimalloc with fewer sizes for the first large blocks.
//!
//! Each size has pages of its own, and the kernel zeroes them whole. With all sizes, a typical C++ file takes 4 MB and
//! 5% more time. A long run fills those pages anyway, and is faster with exact sizes.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mimalloc::MiMalloc;

/// Smaller sizes have small pages, and larger ones have none.
const ROUNDED: std::ops::RangeInclusive<usize> = (8 << 10) + 1..=512 << 10;

static LEFT_TO_ROUND: AtomicU32 = AtomicU32::new(2048);

pub struct Allocator;

#[inline]
fn rounded_size(size: usize) -> usize {
    let take_one = || LEFT_TO_ROUND.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
    if ROUNDED.contains(&size) && take_one() { size.next_power_of_two() } else { size }
}

#[inline]
fn rounded(layout: Layout) -> Layout {
    Layout::from_size_align(rounded_size(layout.size()), layout.align()).unwrap_or(layout)
}

// SAFETY: a block is at least as large as was asked, and mimalloc knows its size. Of a size that comes back with
// a block it asks only whether that is above 1 KiB, which rounding does not change.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(rounded(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(rounded(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, layout, rounded_size(size)) }
    }
}
