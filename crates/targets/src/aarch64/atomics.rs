//! Atomic accesses: one instruction with the large system extensions, and else a loop around exclusive accesses.

use weir_ir::{Function, Order, Reg, Rmw};

use super::{
    encoder::{ADD, AND, CMP, EOR, Encoder, FMOV_WORD, INVERTED, ORR, Operand, SUB, ZR, is_float},
    jumps::{conditional, displaced, on_zero},
    table::{
        Cc, Shift, field,
        reg::{X0, X11, X12, X13, X14, X15, X16, X17},
    },
};

const LDXR: u32 = 0x085f_7c00;
const STXR: u32 = 0x0800_7c00;
/// Makes an exclusive load acquire, or an exclusive store release.
const ORDERED: u32 = 1 << 15;

#[derive(Clone, Copy)]
pub enum Sequence {
    Load,
    Store,
    Modify,
    Swap,
    SwapPair,
    LoadPair,
}

pub fn encode(asm: &mut Encoder, f: &Function, aux: i64, sequence: Sequence, to: Reg, [address, x, y]: [Reg; 3]) {
    let (size, order) = (field::RMW::size(aux).max(1) as u32, field::RMW::order(aux));
    let (sized, has_lse) = (size.ilog2() << 30, f.attributes.has_feature("lse"));
    let acquires = u32::from(matches!(order, Order::Acquire | Order::AcqRel | Order::SeqCst));
    let releases = u32::from(matches!(order, Order::Release | Order::AcqRel | Order::SeqCst));
    let (load, store) = (LDXR | sized | (acquires * ORDERED), STXR | sized | (releases * ORDERED));
    let start = asm.0.bytes.len() as i64;
    let retry = |asm: &mut Encoder| asm.word(displaced(on_zero(Cc::Ne, 4, X17), start - asm.0.bytes.len() as i64));
    match sequence {
        Sequence::Load if is_float(to) => {
            asm.with(0x08df_fc00 | sized, &[X16, address]);
            asm.convert(FMOV_WORD, size.max(4), size.max(4), to, X16);
        }
        Sequence::Load => asm.with(0x08df_fc00 | sized, &[to, address]),
        Sequence::LoadPair => {
            const DMB_ISH: u32 = 0xd503_3bbf;
            const LDP_X16_X17: u32 = 0xa940_4410;
            const STP_X16_X17: u32 = 0xa900_4410;
            let at = |base: Reg| u32::from(base.0) << 5;
            [DMB_ISH, LDP_X16_X17 | at(address), DMB_ISH, STP_X16_X17 | at(x)]
                .into_iter()
                .for_each(|word| asm.word(word));
        }
        Sequence::Store => asm.with(0x089f_fc00 | sized, &[x, address]),
        Sequence::Modify if has_lse && field::RMW::rmw(aux) != Rmw::Nand => {
            let (operation, operand) = match field::RMW::rmw(aux) {
                Rmw::Sub => (0, X16),
                Rmw::And => (1, X16),
                Rmw::Xor => (2, x),
                Rmw::Or => (3, x),
                Rmw::Swap => (8, x),
                _ => (0, x),
            };
            match field::RMW::rmw(aux) {
                Rmw::Sub => asm.arithmetic(SUB, 8, X16, ZR, x.into()),
                Rmw::And => asm.logical(ORR | INVERTED, 8, X16, ZR, x.into()),
                _ => {}
            }
            asm.with(0x3820_0000 | sized | acquires << 23 | releases << 22 | operation << 12, &[to, address, operand]);
        }
        Sequence::Modify => {
            asm.with(load, &[to, address]);
            let new = modified(asm, field::RMW::rmw(aux), to, x);
            asm.with(store, &[new, address, X17]);
            retry(asm);
        }
        Sequence::Swap if has_lse => {
            asm.copy(to, x);
            asm.with(0x08a0_7c00 | sized | acquires << 22 | releases << 15, &[y, address, to]);
        }
        Sequence::Swap => {
            asm.with(load, &[to, address]);
            let extension = [Shift::Uxtb, Shift::Uxth, Shift::Lsl, Shift::Lsl][size.ilog2() as usize];
            asm.arithmetic(CMP, size.max(4), ZR, to, Operand::Shifted(x, extension, 0));
            asm.word(displaced(conditional(Cc::Ne), 12));
            asm.with(store, &[y, address, X17]);
            retry(asm);
        }
        Sequence::SwapPair => swap_pair(asm, address, x),
    }
}

fn modified(asm: &mut Encoder, rmw: Rmw, old: Reg, operand: Reg) -> Reg {
    match rmw {
        Rmw::Swap => return operand,
        Rmw::Add => asm.arithmetic(ADD, 8, X16, old, operand.into()),
        Rmw::Sub => asm.arithmetic(SUB, 8, X16, old, operand.into()),
        Rmw::Or => asm.logical(ORR, 8, X16, old, operand.into()),
        Rmw::Xor => asm.logical(EOR, 8, X16, old, operand.into()),
        _ => asm.logical(AND, 8, X16, old, operand.into()),
    }
    if rmw == Rmw::Nand {
        asm.logical(ORR | INVERTED, 8, X16, ZR, X16.into());
    }
    X16
}

/// `buffer` has the expected pair, which becomes the old one, and then the new pair. A pair was read in one piece only
/// if the store after it succeeds, so one that differs is written back. Nothing else may touch memory in between.
fn swap_pair(asm: &mut Encoder, address: Reg, buffer: Reg) {
    const LDP: u32 = 0xa940_0000;
    let start = asm.0.bytes.len() as i64;
    asm.with(LDP, &[X11, buffer, X0, X12]);
    asm.with(LDP | 2 << 15, &[X15, buffer, X0, X16]);
    asm.with(0xc87f_8000, &[X13, address, X0, X14]);
    asm.arithmetic(CMP, 8, ZR, X13, X11.into());
    // `ccmp x14, x12, 0, eq`, and a `csel` on `eq` for each half.
    asm.with(0xfa40_0000, &[X0, X14, X12]);
    [[X15, X15, X13], [X16, X16, X14]].iter().for_each(|regs| asm.with(0x9a80_0000, regs));
    asm.with(0xc820_8000, &[X15, address, X17, X16]);
    asm.word(displaced(on_zero(Cc::Ne, 4, X17), start - asm.0.bytes.len() as i64));
    asm.with(0xa900_0000, &[X13, buffer, X0, X14]);
}
