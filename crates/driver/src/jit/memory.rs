//! The JIT's memory, and all of its `unsafe` code.
//!
//! A `Memory` owns `END` bytes of addresses, to which no Rust reference is ever made. Outside `load`, those below
//! `DATA_START` can be run and not written, and the others can be written and not run. Whoever calls the code promises
//! that it does not run during `load`, or after the drop.

#![allow(unsafe_code)]

use std::ffi::{CString, c_void};

use weir_ir::{Error, Result};

use super::{
    Jit,
    link::{DATA_START, END, Image},
};

unsafe extern "C" {
    /// These three are libgcc's, which Rust's own runtime needs too.
    fn __clear_cache(start: *mut u8, end: *mut u8);
    fn __register_frame(tables: *mut u8);
    fn __deregister_frame(tables: *mut u8);
}

impl Jit {
    /// An exported function, as a pointer that runs its newest code.
    ///
    /// # Safety
    ///
    /// `F` must be a C function pointer type that matches the function in every version that is called, and the code
    /// must be sound. It must not run, on any thread, during an edit or after the `Jit` is dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*mut u8>()) };
        // SAFETY: the caller promises that `F` is a pointer to such a function.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

pub struct Memory {
    start: *mut u8,
    /// The unwind tables that are registered.
    tables: Option<*mut u8>,
}

// SAFETY: the mapping belongs to this value alone, and nothing in it is tied to a thread.
unsafe impl Send for Memory {}

impl Memory {
    pub fn reserve() -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address that the kernel chooses disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), END as usize, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED { Err(os_error()) } else { Ok(Self { start: start.cast(), tables: None }) }
    }

    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    pub fn load(&mut self, image: &Image) -> Result<()> {
        assert!(image.writes.iter().all(|(offset, bytes)| offset + bytes.len() as u64 <= END));
        self.protect_code(libc::PROT_WRITE)?;
        self.forget_tables();
        for (offset, bytes) in &image.writes {
            // SAFETY: the range is inside the mapping, which is writable now and which nothing else is using.
            unsafe {
                let to = self.start.add(*offset as usize);
                to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                __clear_cache(to, to.add(bytes.len()));
            }
        }
        self.protect_code(libc::PROT_EXEC)?;
        self.tables = image.unwind_tables.map(|offset| self.start.wrapping_add(offset as usize));
        // SAFETY: the tables are complete, and stay as they are until `forget_tables`.
        self.tables.inspect(|&tables| unsafe { __register_frame(tables) });
        Ok(())
    }

    fn protect_code(&mut self, permission: i32) -> Result<()> {
        // SAFETY: the range is inside the mapping, and no code in it is running.
        let status = unsafe { libc::mprotect(self.start.cast(), DATA_START as usize, libc::PROT_READ | permission) };
        if status == 0 { Ok(()) } else { Err(os_error()) }
    }

    fn forget_tables(&mut self) {
        // SAFETY: they were registered, and are still in place.
        self.tables.take().inspect(|&tables| unsafe { __deregister_frame(tables) });
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.forget_tables();
        // SAFETY: the mapping is this value's own, and no code in it runs from now on.
        unsafe { libc::munmap(self.start.cast::<c_void>(), END as usize) };
    }
}

pub fn find_in_process(name: &str) -> Option<u64> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name ends with a zero.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then(|| address.expose_provenance() as u64)
}

fn os_error() -> Error {
    Error::new(format!("cannot get memory for code: {}", std::io::Error::last_os_error()))
}
