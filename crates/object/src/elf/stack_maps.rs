//! The section in which a collector finds the stack maps.

use weir_ir::{Result, STACK_MAP_SECTION};

use super::{
    PlacedFunction, Writer,
    sections::{Class, Fate},
};

impl Writer<'_> {
    pub(super) fn write_stack_maps(&mut self) -> Result<()> {
        for index in 0..self.functions.len() {
            let PlacedFunction { global, code, text, .. } = self.functions[index];
            let maps = &code.stack_maps;
            if maps.calls.is_empty() {
                continue;
            }
            let (mut words, mut addresses) = (vec![maps.objects.len() as u32, maps.calls.len() as u32], Vec::new());
            for object in &maps.objects {
                words.extend([object.offset as u32, object.size, object.refs.len() as u32]);
                words.extend(&object.refs);
            }
            for call in &maps.calls {
                addresses.push((4 * words.len() as u64, call.returns_to));
                words.extend([0, call.roots.len() as u32, call.objects.len() as u32]);
                words.extend(call.roots.iter().chain(&call.objects).map(|&offset| offset as u32));
            }
            let to_bytes = if self.target.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
            let section = self.section(STACK_MAP_SECTION.into(), Fate::of(&global.info), Class::ReadOnly)?;
            let start = self.append(section, &words.into_iter().flat_map(to_bytes).collect::<Vec<_>>(), 4);
            for (at, returns_to) in addresses {
                let (symbol, offset) = self.address(text.plus(returns_to.into()));
                self.add_pointer(start.plus(at), 4, true, symbol, offset)?;
            }
        }
        Ok(())
    }
}
