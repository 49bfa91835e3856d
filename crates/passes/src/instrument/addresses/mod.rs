//! AddressSanitizer. One byte of shadow says how many of eight bytes of memory may be touched: 0 means all, and a
//! negative byte none.
//!
//! ```text
//! x = Load <i32> p    =>    s = shadow[p >> 3]; if s != 0 && (p & 7) + 3 >= s { __asan_report_load4(p) }
//!                           x = Load <i32> p
//! ```
//!
//! `needed` finds the accesses that can fail, and `frame` puts forbidden bytes around the locals that they may reach.

mod frame;
mod needed;

use weir_ir::{
    Align, Builder, CallTraits, Cond, Facts, Function, Hint, Probes, Result, Traits, Type, Value, ValueData, op,
};

use super::{Runtime, access::Access, finish, insert_before, take_probes, when};

/// How many bytes one byte of shadow stands for.
const GRANULE: u64 = 8;
/// No two objects are closer, so an access is checked once in so many bytes.
const LEAST_GAP: u64 = 16;
/// The runtime checks a longer access.
const MAX_INLINE_BYTES: u64 = 64;

struct Sanitizer {
    probes: Probes,
    shadow_start: i64,
    runtime: Runtime,
}

pub fn check_addresses(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some((probes, runtimes)) = take_probes(f, Probes::OF_ADDRESS_SANITIZER, "AddressSanitizer")? else {
        return Ok(());
    };
    let mut sanitizer = Sanitizer { probes, shadow_start: runtimes.shadow_start, runtime: Runtime::default() };
    frame::copy_parameters(f);
    let (accesses, exposed) = needed::find(f, facts, probes);
    sanitizer.tell_runtime(f);
    for of_user in accesses.chunk_by(|a, b| a.user == b.user).rev() {
        sanitizer.check_user(f, of_user, facts.options().optimize);
    }
    f.forward_copies();
    sanitizer.guard_allocations(f);
    sanitizer.guard_slots(f, &exposed);
    finish(f)
}

impl Sanitizer {
    /// The frames that a call leaves without returning have no chance to clear their shadow.
    fn tell_runtime(&mut self, f: &mut Function) {
        let never_returns =
            |&value: &Value| f.is(value, Traits::CALL) && f.promises(value).contains(CallTraits::NO_RETURN);
        for call in f.placed_values().filter(never_returns).collect::<Vec<_>>() {
            self.runtime.call(&mut Builder::before(f, call), "__asan_handle_no_return", &[]);
        }
    }

    fn check_user(&mut self, f: &mut Function, accesses: &[Access], is_optimized: bool) {
        let Access { user, size, .. } = accesses[0];
        // The runtime's own copy also finds an overlap.
        let is_left_to_runtime = size > MAX_INLINE_BYTES || !is_optimized;
        let (name, operand) = match f[user].op {
            op::Move if is_left_to_runtime => ("__asan_memcpy", f.arg(user, 1)),
            op::Zero if is_left_to_runtime => ("__asan_memset", f.make_const(Type::I32, 0)),
            _ => return insert_before(f, user, |b| accesses.iter().for_each(|access| self.check(b, access))),
        };
        let b = &mut Builder::before(f, user);
        let args = [b.f.arg(user, 0), operand, b.constant(b.f.target.word(), size as i64)];
        self.runtime.call(b, name, &args);
        b.f.replace(user, b.memory);
    }

    fn check(&mut self, b: &mut Builder, access: &Access) {
        let kind = if access.is_write { "store" } else { "load" };
        let ending = if self.probes.contains(Probes::RECOVERY) { "_noabort" } else { "" };
        let (size, is_usual) = (access.size, access.is_of_usual_size() && access.is_aligned());
        let length = b.constant(b.f.target.word(), size as i64);
        if self.probes.contains(Probes::CHECKS_BY_CALL) || size > MAX_INLINE_BYTES {
            let address = access.address(b, 0);
            self.runtime.call(b, &format!("__asan_{kind}N{ending}"), &[address, length]);
        } else if is_usual {
            self.check_bytes(b, (access, 0), size, &format!("__asan_report_{kind}{size}{ending}"), None);
        } else {
            for index in (0..size - 1).step_by(LEAST_GAP as usize).chain([size - 1]) {
                self.check_bytes(b, (access, index), 1, &format!("__asan_report_{kind}_n{ending}"), Some(length));
            }
        }
    }

    /// Calls `report` unless `size` aligned bytes may be touched, from byte `index` of `access` on.
    fn check_bytes(
        &mut self,
        b: &mut Builder,
        (access, index): (&Access, u64),
        size: u64,
        report: &str,
        length: Option<Value>,
    ) {
        let address = access.address(b, index);
        let (place, ty) = (self.shadow_of(b, address), Type::int(u8::BITS * size.div_ceil(GRANULE) as u32));
        let shadow = b.load(ty, place, 0, Align::BYTE);
        let is_marked = b.cmp_const(Cond::Ne, shadow, 0);
        when(b, is_marked, Hint::Unlikely, |b| {
            // Computed again, it needs no register on the usual path.
            let address = access.address(b, index);
            let args = &Vec::from_iter([address].into_iter().chain(length));
            if size >= GRANULE {
                return self.report(b, report, args);
            }
            let number = b.bitcast(address, b.f.target.word());
            let low = b.op(op::Trunc, Type::I8, &[number]);
            let first = b.binary_const(op::And, low, GRANULE as i64 - 1);
            let last = if size == 1 { first } else { b.binary_const(op::Add, first, size as i64 - 1) };
            let is_beyond = b.cmp(Cond::Ge, last, shadow);
            when(b, is_beyond, Hint::Unlikely, |b| self.report(b, report, args));
        });
    }

    fn report(&mut self, b: &mut Builder, name: &str, args: &[Value]) {
        if self.probes.contains(Probes::RECOVERY) {
            self.runtime.call_with(b, name, args, &[], CallTraits::COLD);
        } else {
            self.runtime.call_with(b, name, args, &[], CallTraits::NO_RETURN);
            b.terminate(ValueData::new(op::Unreachable, Type::VOID), &[], &[]);
        }
    }

    fn shadow_of(&self, b: &mut Builder, address: Value) -> Value {
        let number = b.bitcast(address, b.f.target.word());
        let index = b.binary_const(op::Shr, number, GRANULE.ilog2().into());
        let from_zero = b.bitcast(index, b.f.target.pointer);
        b.offset(from_zero, self.shadow_start)
    }
}
