//! Slots, data and accesses to them. An array holds only bits that are specified, so it may be read as any type.

use super::{ARRAY_BYTES, Generator, I64, Operand, Ty, joined};

impl Generator {
    pub(super) fn data(&mut self) {
        for (name, words) in [("state", ""), ("table", " internal read_only")] {
            let values: Vec<_> = (0..ARRAY_BYTES / 8).map(|_| self.interesting_bits(64)).collect();
            self.lines.push(format!("data @{}{words} align=16 {{ i64 {} }}", self.symbol(name), joined(values, " ")));
        }
    }

    /// A slot that is the home of a new variable, and that variable's piece.
    fn home(&mut self, size: u32, align: u32) -> (String, String) {
        let (slot, variable) = (self.fresh("s"), self.body.variables.len() + self.body.homes);
        self.body.homes += 1;
        self.lines.push(format!("    slot {slot} size={size} align={align}"));
        (slot, format!("var{variable} [0, {size}]"))
    }

    fn initialize(&mut self, slot: &str, piece: &str, ty: Ty) {
        let value = self.pick(&ty);
        self.lines.push(format!("    bind {piece} at &{slot}"));
        self.emit(format!("Store &{slot} {value} align={}", ty.layout().1));
        self.body.locals.push((slot.into(), ty));
    }

    pub(super) fn local(&mut self) {
        let ty = self.any_type();
        let (slot, piece) = self.home(ty.layout().0, ty.layout().1);
        self.initialize(&slot, &piece, ty);
    }

    pub(super) fn scoped_local(&mut self) {
        let ty = self.any_type();
        let (slot, piece) = self.home(ty.layout().0, ty.layout().1);
        self.emit(format!("LifetimeStart {{{slot}}}"));
        self.initialize(&slot, &piece, ty);
        self.statements();
        self.body.locals.pop();
        self.lines.push(format!("    bind {piece} unknown"));
        self.emit(format!("LifetimeEnd {{{slot}}}"));
    }

    pub(super) fn array(&mut self) {
        let align = self.choose(&[16, 16, 16, 64]);
        let (slot, piece) = self.home(ARRAY_BYTES, align);
        self.lines.push(format!("    bind {piece} at &{slot}"));
        self.fill(format!("&{slot}"));
    }

    fn fill(&mut self, array: Operand) {
        match self.chance(50) {
            true => self.emit(format!("Zero [{ARRAY_BYTES}] {array} align=16")),
            false => self.emit(format!("Move [{ARRAY_BYTES}] {array} @{} align=16", self.symbol("table"))),
        }
        self.body.arrays.push(array);
    }

    pub(super) fn dynamic_array(&mut self) {
        let (any, align) = (self.pick(&I64), self.choose(&[16, 32]));
        let extra = self.temporary("And", I64, format!("{any} 63"));
        let size = self.temporary("Add", I64, format!("{extra} {ARRAY_BYTES}"));
        let size = self.pointer_wide(&size);
        let saved = self.temporary("StackSave", "ptr", "");
        let array = self.temporary("Alloca", "ptr", format!("[{align}] {size}"));
        self.fill(array);
        self.statements();
        self.body.arrays.pop();
        self.emit(format!("StackRestore {saved}"));
    }

    pub(super) fn access_local(&mut self) {
        if self.body.locals.is_empty() {
            return self.access_array();
        }
        let (slot, ty) = self.choose(&self.body.locals.clone());
        let (size, align) = ty.layout();
        let twins: Vec<_> =
            self.body.locals.iter().filter(|local| local.1 == ty).map(|local| local.0.clone()).collect();
        let twin = self.choose(&twins);
        let mut address = format!("&{slot}");
        if self.chance(4) {
            let condition = self.condition();
            address = self.temporary("Select", "ptr", format!("{condition} {address} &{twin}"));
        }
        match self.rng.u32(..10) {
            0 => self.emit(format!("Move [{size}] {address} &{twin} align={align}")),
            1..5 => {
                let value = self.expression(&ty);
                self.emit(format!("Store {address} {value} align={align}"));
            }
            _ => drop(self.value("Load", &ty, format!("{address} align={align}"))),
        }
    }

    /// The address of `size` bytes in an array, aligned to `align`, less a constant offset that is returned too.
    pub(super) fn element(&mut self, size: u32, align: u32, may_be_constant: bool) -> (Operand, u32) {
        let array = match may_be_constant && self.chance(25) {
            true => format!("@{}", self.symbol("table")),
            false => self.choose(&self.body.arrays.clone()),
        };
        let room = (ARRAY_BYTES - size) / align;
        if let Some((counter, ty)) = self.body.counters.last().cloned().filter(|_| room >= 7 && self.chance(60)) {
            return (self.index(&array, &counter, &ty, align), self.rng.u32(..=room - 7) * align);
        } else if room < 4 || self.chance(65) {
            let most = if self.chance(50) { room.min(2) } else { room };
            return (array, self.rng.u32(..=most) * align);
        }
        let (width, mask) = (self.any_width().max(8), (1 << room.ilog2()) - 1);
        let any = self.pick(&Ty::Int(width));
        let index = self.temporary("And", Ty::Int(width), format!("{any} {mask}"));
        (self.index(&array, &index, &Ty::Int(width), align), self.rng.u32(..=room - mask) * align)
    }

    /// An `i64` as an offset or a size.
    pub(super) fn pointer_wide(&mut self, value: &str) -> Operand {
        if self.pointer_bits == 64 { value.into() } else { self.temporary("Trunc", Ty::Int(self.pointer_bits), value) }
    }

    fn index(&mut self, array: &str, index: &str, ty: &Ty, stride: u32) -> Operand {
        let index = self.convert(index, ty, &I64);
        let offset = self.temporary("Mul", I64, format!("{index} {stride}"));
        let offset = self.pointer_wide(&offset);
        self.temporary("PtrAdd", "ptr", format!("{array} {offset}"))
    }

    /// The body of a loop that sets or copies part of an array. The two sides of a copy may overlap.
    pub(super) fn fill_element(&mut self, counter: &str, counter_ty: &Ty) {
        let size = self.choose(&[1, 2, 4]);
        let (ty, is_copy) = (Ty::Int(size * 8), self.chance(50));
        let place = |g: &mut Self| {
            let array = g.choose(&g.body.arrays.clone());
            format!("[{}] {}", g.rng.u32(..4) * size, g.index(&array, counter, counter_ty, size))
        };
        let value = if is_copy {
            let from = place(self);
            self.temporary("Load", &ty, format!("{from} align={size}"))
        } else {
            self.pick(&ty)
        };
        let to = place(self);
        self.emit(format!("Store {to} {value} align={size}"));
    }

    pub(super) fn element_address(&mut self, size: u32, align: u32) -> Operand {
        let (base, offset) = self.element(size, align, false);
        self.temporary("PtrAdd", "ptr", format!("{base} {offset}"))
    }

    pub(super) fn access_array(&mut self) {
        let ty = match self.any_type() {
            Ty::Float(width) => Ty::Float(width),
            _ => Ty::Int(self.any_width().next_multiple_of(8)),
        };
        let (size, align) = ty.layout();
        let (align, reads, writes) = (if self.chance(15) { 1 } else { align }, self.chance(60), self.chance(50));
        let (base, offset) = self.element(size, align, !writes);
        if reads || !writes {
            self.value("Load", &ty, format!("[{offset}] {base} align={align}"));
        }
        if writes {
            let mut value = self.expression(&ty);
            if let Ty::Float(width) = ty {
                let bits = self.float_bits(&value, width);
                value = self.temporary("Bitcast", &ty, bits);
            }
            self.emit(format!("Store [{offset}] {base} {value} align={align}"));
        }
    }

    pub(super) fn copy_bytes(&mut self) {
        let (size, align) = (self.rng.u32(..=ARRAY_BYTES / 2), self.choose(&[1, 4, 8]));
        let halves = if self.chance(50) { [0, ARRAY_BYTES / 2] } else { [ARRAY_BYTES / 2, 0] };
        let [to, from] = halves.map(|half| {
            let offset = half + self.rng.u32(..=(ARRAY_BYTES / 2 - size) / align) * align;
            let array = self.choose(&self.body.arrays.clone());
            self.temporary("PtrAdd", "ptr", format!("{array} {offset}"))
        });
        match self.chance(30) {
            true => self.emit(format!("Zero [{size}] {to} align={align}")),
            false => self.emit(format!("Move [{size}] {to} {from} align={align}")),
        }
    }

    pub(super) fn access_in_order(&mut self) {
        let size = self.choose(&[1, 2, 4, 8]);
        let (ty, address) = (Ty::Int(size * 8), self.element_address(size, size));
        let (value, order) = (self.pick(&ty), self.choose(&["volatile", "relaxed", "seq_cst"]));
        match self.rng.u32(..6) {
            0 | 1 => drop(self.value("LoadOrdered", &ty, format!("[{order}] {address} align={size}"))),
            2 | 3 => self.emit(format!("StoreOrdered [{order}] {address} {value} align={size}")),
            4 => {
                let rmw = self.choose(weir_ir::Rmw::NAMES);
                self.value("AtomicRmw", &ty, format!("[seq_cst, {rmw}] {address} {value} align={size}"));
            }
            _ => {
                let expected = if self.chance(50) { self.temporary("Load", &ty, &address) } else { self.pick(&ty) };
                self.value("AtomicCas", &ty, format!("[seq_cst] {address} {expected} {value} align={size}"));
            }
        }
    }
}
