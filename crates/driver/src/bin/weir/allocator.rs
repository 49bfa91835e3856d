//! mimalloc with fewer sizes of large blocks.
//!
//! Each size has pages of its own, and the kernel zeroes them whole. With all its sizes, that costs a small file about
//! 4 MB and 1 ms more.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

/// Smaller sizes have small pages, and larger ones have none.
const ROUNDED: std::ops::RangeInclusive<usize> = (8 << 10) + 1..=512 << 10;

pub struct Allocator;

#[inline]
fn rounded_size(size: usize) -> usize {
    if ROUNDED.contains(&size) { size.next_power_of_two() } else { size }
}

#[inline]
fn rounded(layout: Layout) -> Layout {
    Layout::from_size_align(rounded_size(layout.size()), layout.align()).unwrap_or(layout)
}

// SAFETY: a block is at least as large as was asked, and mimalloc sees the same rounded layout for it in each call.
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
        unsafe { MiMalloc.dealloc(block, rounded(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, rounded(layout), rounded_size(size)) }
    }
}
