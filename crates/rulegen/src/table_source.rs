//! Turns an op table into Rust: `op::Name` constants, `field::Name::{pack, field}` accessors, enums, `ROWS`, and
//! for a target `reg::NAME`, `regs::SET`, `REGISTER_NAMES` and `ENCODINGS`.

use crate::table::{Enum, Field, OpRow, OpTable, Operand};

pub(crate) fn names(table: &OpTable) -> String {
    let mut out: String = table.enums[table.inherited_enums..].iter().map(enum_source).collect();
    out += "/// The ops by name.\n#[allow(non_upper_case_globals, dead_code)]\npub mod op {\n";
    for (index, op) in table.ops.iter().enumerate() {
        out += &format!("pub const {}: weir_ir::Op = weir_ir::Op({});\n", op.name, table.first_number + index);
    }
    out += "}\n/// Packs and unpacks the auxiliary fields of each op.\n";
    out += "#[allow(non_snake_case, unused, clippy::all)]\npub mod field {\n";
    out.extend(table.ops.iter().filter(|op| !op.fields.is_empty()).map(accessors));
    out + "}\n"
}

pub(crate) fn generate(table: &OpTable) -> String {
    let mut out = names(table);
    out += &format!("pub(crate) static ROWS: [weir_ir::OpRow; {}] = [\n", table.ops.len());
    out.extend(table.ops.iter().map(row));
    out += "];\n";
    if !table.registers.is_empty() {
        out += &machine_source(table);
    }
    out
}

fn machine_source(table: &OpTable) -> String {
    let mut out = format!("pub(crate) static REGISTER_NAMES: &[&str] = &{:?};\npub mod reg {{\n", table.registers);
    for (index, name) in table.registers.iter().enumerate() {
        out += &format!("pub const {}: weir_ir::Reg = weir_ir::Reg({index});\n", name.to_uppercase());
    }
    out += "}\npub mod regs {\n";
    for (name, set) in &table.register_sets {
        out += &format!("pub const {}: weir_ir::RegSet = weir_ir::RegSet({set:#x});\n", name.to_uppercase());
    }
    out += &format!("}}\npub(crate) static ENCODINGS: [Encoding; {}] = {{ use Encoding::*; [\n", table.ops.len());
    out.extend(table.ops.iter().map(|op| format!("{},\n", encoding(op))));
    out + "] };\n"
}

/// Instructions become a function that appends them. `to`, `x`, `y`, `z` and `w` are the result and the operands.
fn encoding(op: &OpRow) -> String {
    let Some(instructions) = op.encoding.as_deref().and_then(|text| text.strip_prefix("> ")) else {
        return op.encoding.as_deref().unwrap_or("Custom").into();
    };
    let fields: String =
        op.fields.iter().map(|field| format!("let {0} = field::{1}::{0}(it.aux); ", field.name, op.name)).collect();
    let is_wide = if op.fields.iter().any(|field| field.name == "size") { "size == 8" } else { "false" };
    format!(
        "#[allow(unused)] Written(|asm, it| {{ let [to, x, y, z, w] = it.regs; {fields}emit!(asm, {is_wide}; {instructions}); }})"
    )
}

fn enum_source(Enum { name, values }: &Enum) -> String {
    let variants = values.iter().map(|value| camel_case(value)).collect::<Vec<_>>();
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n#[repr(u8)]\npub enum {name} {{ {} }}\nimpl {name} {{\n\
         pub const NAMES: &[&str] = &{values:?};\n\
         pub const ALL: [Self; {}] = [Self::{}];\n\
         #[inline] pub fn from_aux(aux: i64) -> Self {{ Self::ALL[aux as u8 as usize] }}\n}}\n",
        variants.join(", "),
        variants.len(),
        variants.join(", Self::"),
    )
}

fn accessors(op: &OpRow) -> String {
    let mut out = format!("pub mod {} {{ #[allow(clippy::wildcard_imports)] use super::super::*;\n", op.name);
    for field in &op.fields {
        out += &format!(
            "#[inline] pub fn {}(aux: i64) -> {} {{ {} }}\n",
            field.name,
            field.rust_type(),
            field.unpack("aux")
        );
    }
    let params = op.fields.iter().map(|field| format!("{}: {}", field.name, field.rust_type())).collect::<Vec<_>>();
    let packed = op.fields.iter().map(|field| field.pack(&field.name)).collect::<Vec<_>>();
    out + &format!("#[inline] pub fn pack({}) -> i64 {{ {} }}\n}}\n", params.join(", "), packed.join(" | "))
}

fn row(op: &OpRow) -> String {
    let traits = op.traits.iter().map(|name| format!(".union(weir_ir::Traits::{})", name.to_uppercase()));
    let fields = op.fields.iter().map(|field| {
        let Field { name, shift, bits, .. } = field;
        let names = if field.is_enum() { format!("{}::NAMES", field.kind) } else { "&[]".into() };
        format!("weir_ir::Field {{ name: {name:?}, shift: {shift}, bits: {bits}, names: {names} }},")
    });
    format!(
        "weir_ir::OpRow {{ name: {:?}, traits: weir_ir::Traits::empty(){}, result: {}, args: &[{}], variadic: {:?}, \
         fields: &[{}], reference: weir_ir::RefClass::{}, clobbers: weir_ir::RegSet({:#x}) }},\n",
        op.name,
        traits.collect::<String>(),
        operand(&op.result),
        op.args.iter().map(operand).collect::<Vec<_>>().join(", "),
        op.variadic,
        fields.collect::<String>(),
        camel_case(op.reference.as_deref().unwrap_or("none")),
        op.clobbers,
    )
}

fn operand(Operand { class, regs, memory }: &Operand) -> String {
    let class = match class.as_str() {
        "=" => "LikeResult".into(),
        "^" => "LikeFirst".into(),
        class => camel_case(class),
    };
    format!("weir_ir::Operand {{ class: weir_ir::Class::{class}, regs: weir_ir::RegSet({regs:#x}), memory: {memory} }}")
}

impl Field {
    pub(crate) fn is_enum(&self) -> bool {
        self.kind.starts_with(char::is_uppercase)
    }

    /// Numbers of every width are `i64`, so that rules need no casts.
    pub(crate) fn rust_type(&self) -> &str {
        if self.is_enum() { &self.kind } else { "i64" }
    }

    pub(crate) fn unpack(&self, aux: &str) -> String {
        let Field { kind, shift, .. } = self;
        if self.is_enum() {
            format!("{kind}::from_aux({aux} >> {shift})")
        } else {
            format!("(({aux} >> {shift}) as {kind} as i64)")
        }
    }

    pub(crate) fn pack(&self, value: &str) -> String {
        format!("((({value}) as u{} as i64) << {})", self.bits, self.shift)
    }
}

pub(crate) fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
