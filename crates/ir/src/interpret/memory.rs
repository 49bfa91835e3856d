//! Objects at addresses that are never reused, so that a stray access is caught.

use rustc_hash::FxHashMap;

use super::{
    Align, DataPointer, Datum, Definition, Function, Linkage, Module, Name, Place, Result, Scalar, Stop, Symbol,
    Target, Type, undefined,
};

/// The module's data and the stack.
pub struct Memory {
    target: &'static Target,
    /// By address.
    objects: Vec<Object>,
    next_address: u64,
    /// Addresses from here on depend on the course of the run.
    first_dynamic: u64,
    places: FxHashMap<Place, u64>,
    names: FxHashMap<u64, Name>,
    /// The objects that code outside the module can read and the module can change.
    exported: Vec<(Name, u64)>,
    pub(super) fuel: u64,
}

struct Object {
    address: u64,
    /// Each holds 8 bits. An object that is not alive has none.
    bytes: Vec<Byte>,
    is_read_only: bool,
}

/// A compact [`Scalar`] of 8 bits.
#[derive(Clone, Copy)]
struct Byte(u8, u8, bool);

impl From<Scalar> for Byte {
    fn from(it: Scalar) -> Self {
        Self(it.bits as u8, it.unspecified as u8, it.is_poison)
    }
}

impl From<Byte> for Scalar {
    fn from(Byte(bits, unspecified, is_poison): Byte) -> Self {
        Self { bits: bits.into(), unspecified: unspecified.into(), is_poison }
    }
}

/// The room between objects, and below the first.
const GAP: u64 = 256;

impl Memory {
    pub(super) fn new(target: &'static Target, fuel: u64) -> Self {
        let (objects, places, names, exported) = Default::default();
        Self { target, objects, next_address: GAP, first_dynamic: u64::MAX, places, names, exported, fuel }
    }

    pub(super) fn load_module(&mut self, module: &Module) -> Result<(), Stop> {
        let mut objects = Vec::new();
        for Symbol { name, info, definition } in &module.symbols {
            let address = match definition {
                Definition::Data(Some(data)) => self.allocate(data.size, info.align)?,
                Definition::Function(Some(_)) => self.allocate(0, info.align)?,
                Definition::Alias { .. } => continue,
                _ if info.linkage == Linkage::Weak => 0,
                _ => continue,
            };
            self.places.insert(Place { symbol: name.clone(), label: None }, address);
            self.names.insert(address, name.clone());
            if let Definition::Data(Some(data)) = definition {
                objects.push((address, data));
                self.exported.extend((!data.read_only && !info.linkage.is_local()).then(|| (name.clone(), address)));
            }
        }
        self.place_aliases(module);
        for (address, data) in objects {
            let bytes = (0..data.size as usize).map(|at| Byte(data.bytes.get(at).copied().unwrap_or(0), 0, false));
            self.object(address).bytes = bytes.collect();
            for DataPointer { offset, size, target, base, addend } in &data.pointers {
                let base = base.as_ref().map_or(0, |base| self.place(base));
                let bits = self.place(target).wrapping_add_signed(*addend).wrapping_sub(base);
                let ty = Type::int(u32::from(*size) * 8);
                self.store(self.pointer(address + offset), ty, Scalar::new(ty, bits.into()))?;
            }
            self.object(address).is_read_only = data.read_only;
        }
        self.first_dynamic = self.next_address;
        Ok(())
    }

    fn place_aliases(&mut self, module: &Module) {
        let place = |name: &Name| Place { symbol: name.clone(), label: None };
        let mut known = 0;
        while std::mem::replace(&mut known, self.places.len()) < known {
            for symbol in &module.symbols {
                if let Definition::Alias { target, offset } = &symbol.definition
                    && let Some(address) = self.places.get(&place(target))
                {
                    self.places.insert(place(&symbol.name), address.wrapping_add_signed(*offset));
                }
            }
        }
    }

    pub fn address_of(&mut self, symbol: &str) -> Scalar {
        let address = self.place(&Place { symbol: symbol.into(), label: None });
        self.pointer(address)
    }

    pub(super) fn pointer(&self, address: u64) -> Scalar {
        Scalar::new(self.target.pointer, address.into())
    }

    /// What the module does not define gets an address without bytes when it is first named.
    pub(super) fn place(&mut self, place: &Place) -> u64 {
        if let Some(&address) = self.places.get(place) {
            return address;
        }
        let address = self.reserve(0, Align::BYTE);
        self.places.insert(place.clone(), address);
        self.names.extend(place.label.is_none().then(|| (address, place.symbol.clone())));
        address
    }

    pub(super) fn name_at(&self, address: u64) -> Option<&Name> {
        self.names.get(&address).filter(|_| address != 0)
    }

    pub(super) fn is_big_endian(&self) -> bool {
        self.target.big_endian
    }

    /// A datum as it can be compared between runs, whose stacks differ.
    pub(super) fn observed(&self, f: &Function, ty: Type, datum: &Datum) -> Datum {
        datum.map(f, ty, &|ty, it| match ty.is_ptr()
            && (self.first_dynamic..self.next_address).contains(&(it.bits as u64))
        {
            true => Scalar { is_poison: it.is_poison, ..Scalar::arbitrary(ty) },
            false => it,
        })
    }

    pub(super) fn exported_data(&self) -> Vec<(Name, Vec<Scalar>)> {
        let bytes = |address| self.objects[self.find(address)].bytes.iter().map(|&byte| byte.into()).collect();
        self.exported.iter().map(|(name, address)| (name.clone(), bytes(*address))).collect()
    }

    pub(super) fn burn(&mut self, fuel: u64) -> Result<(), Stop> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Stop::OutOfFuel)?;
        Ok(())
    }

    /// The address is aligned no better than it must be.
    fn reserve(&mut self, size: u64, align: Align) -> u64 {
        let address = self.next_address.next_multiple_of(2 * align.bytes()) + align.bytes();
        self.next_address = address + size + GAP;
        self.objects.push(Object { address, bytes: Vec::new(), is_read_only: false });
        address
    }

    pub(super) fn allocate(&mut self, size: u64, align: Align) -> Result<u64, Stop> {
        self.burn(size)?;
        let address = self.reserve(size, align);
        self.reset(address, size).map(|()| address)
    }

    /// Gives the object `size` uninitialized bytes. With none, its life is over.
    pub(super) fn reset(&mut self, address: u64, size: u64) -> Result<(), Stop> {
        self.burn(size)?;
        self.object(address).bytes = vec![Scalar::arbitrary(Type::I8).into(); size as usize];
        Ok(())
    }

    fn find(&self, address: u64) -> usize {
        self.objects.partition_point(|object| object.address <= address).saturating_sub(1)
    }

    fn object(&mut self, address: u64) -> &mut Object {
        let index = self.find(address);
        &mut self.objects[index]
    }

    fn span(&self, pointer: Scalar, size: u64, align: Align) -> Result<(usize, std::ops::Range<usize>), Stop> {
        let (address, index) = (pointer.bits as u64, self.find(pointer.bits as u64));
        let start = self.objects.get(index).and_then(|object| {
            let start = address.checked_sub(object.address)?;
            (start.checked_add(size)? <= object.bytes.len() as u64).then_some(start as usize)
        });
        match start {
            _ if size == 0 => Ok((index, 0..0)),
            _ if pointer.is_poison => undefined("an access through poison"),
            None => undefined(format!("an access to {size} bytes outside any live object")),
            _ if !address.is_multiple_of(align.bytes()) => undefined("an access is less aligned than it says"),
            Some(start) => Ok((index, start..start + size as usize)),
        }
    }

    pub(super) fn read(&self, pointer: Scalar, size: u64, align: Align) -> Result<Vec<Scalar>, Stop> {
        let (index, range) = self.span(pointer, size, align)?;
        Ok(self.objects[index].bytes[range].iter().map(|&byte| byte.into()).collect())
    }

    pub(super) fn write(&mut self, pointer: Scalar, bytes: &[Scalar], align: Align) -> Result<(), Stop> {
        let (index, range) = self.span(pointer, bytes.len() as u64, align)?;
        if self.objects[index].is_read_only && !bytes.is_empty() {
            return undefined("a write to read-only data");
        }
        self.objects[index].bytes[range].iter_mut().zip(bytes).for_each(|(place, &byte)| *place = byte.into());
        Ok(())
    }

    pub(super) fn copy(
        &mut self,
        to: Scalar,
        from: Scalar,
        size: u64,
        align: Align,
        may_overlap: bool,
    ) -> Result<(), Stop> {
        if !may_overlap && (1..size.into()).contains(&to.bits.abs_diff(from.bits)) {
            return undefined("the two sides of a copy overlap");
        }
        self.burn(size)?;
        self.write(to, &self.read(from, size, align)?, align)
    }

    pub(super) fn fill(&mut self, to: Scalar, byte: Scalar, size: u64, align: Align) -> Result<(), Stop> {
        self.burn(size)?;
        self.write(to, &vec![byte; size as usize], align)
    }

    pub fn load(&self, pointer: Scalar, ty: Type) -> Result<Scalar, Stop> {
        Ok(decode_scalar(self.target, ty, &self.read(pointer, ty.bytes().into(), Align::BYTE)?))
    }

    pub fn store(&mut self, pointer: Scalar, ty: Type, value: Scalar) -> Result<(), Stop> {
        self.write(pointer, &encode_scalar(self.target, ty, value), Align::BYTE)
    }
}

/// The bytes of a datum in memory. Padding is unspecified.
pub(super) fn encode(f: &Function, ty: Type, datum: &Datum) -> Vec<Scalar> {
    if ty.is_vector() {
        let bytes = super::vectors::repack(f.target, ty, datum, Type::vector(Type::I8, ty.bytes()));
        return bytes.fields().iter().map(Datum::scalar).collect();
    }
    let Some(id) = ty.as_aggregate() else { return encode_scalar(f.target, ty, datum.scalar()) };
    let mut bytes = vec![Scalar::arbitrary(Type::I8); f.size_of(ty) as usize];
    for (&(ty, offset), field) in f.aggregates[id].fields.iter().zip(datum.fields()) {
        bytes[offset as usize..][..f.size_of(ty) as usize].copy_from_slice(&encode(f, ty, field));
    }
    bytes
}

pub(super) fn decode(f: &Function, ty: Type, bytes: &[Scalar]) -> Datum {
    if ty.is_vector() {
        let bytes = Datum::Aggregate(bytes.iter().map(|&byte| byte.into()).collect());
        return super::vectors::repack(f.target, Type::vector(Type::I8, ty.bytes()), &bytes, ty);
    }
    let Some(id) = ty.as_aggregate() else { return decode_scalar(f.target, ty, bytes).into() };
    let field = |&(ty, offset): &(Type, u32)| decode(f, ty, &bytes[offset as usize..][..f.size_of(ty) as usize]);
    Datum::Aggregate(f.aggregates[id].fields.iter().map(field).collect())
}

fn byte_shift(target: &Target, ty: Type, index: u32) -> u32 {
    8 * if target.big_endian { ty.bytes() - 1 - index } else { index }
}

fn encode_scalar(target: &Target, ty: Type, value: Scalar) -> Vec<Scalar> {
    let value = if ty == Type::BOOL { value } else { value.padded(ty.bits(), 128) };
    (0..ty.bytes())
        .map(|index| value.map(|bits| bits.unbounded_shr(byte_shift(target, ty, index))).truncated(8))
        .collect()
}

fn decode_scalar(target: &Target, ty: Type, bytes: &[Scalar]) -> Scalar {
    let placed =
        (0..).zip(bytes).map(|(index, byte)| byte.map(|bits| bits.unbounded_shl(byte_shift(target, ty, index))));
    let value = placed.fold(Scalar::default(), Scalar::join);
    let is_no_bool = ty == Type::BOOL && value.bits & !value.unspecified > 1;
    Scalar { is_poison: value.is_poison || is_no_bool, ..value.truncated(ty.bits()) }
}
