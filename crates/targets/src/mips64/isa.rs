//! The instructions of MIPS64 release 2 that Weir uses.

use crate::scalar::instructions::{Field, Instruction, Kind::*, instructions};

pub const RS: Field = Field::new(Register("$"), &[(21, 5)]);
pub const RT: Field = Field::new(Register("$"), &[(16, 5)]);
pub const RD: Field = Field::new(Register("$"), &[(11, 5)]);
/// Both `RD` and `RT`.
const RD_TWICE: Field = Field::new(
    Other { pack: |reg| Some(reg as u64 * 33), unpack: |bits| bits as i64 & 31, show: |reg| format!("${reg}") },
    &[(11, 10)],
);
/// It must differ from the register that gets the return address.
const RS_CALLED: Field = RS.without(1 << 31);
const FT: Field = Field::new(Register("$f"), &[(16, 5)]);
const FS: Field = Field::new(Register("$f"), &[(11, 5)]);
const FD: Field = Field::new(Register("$f"), &[(6, 5)]);

const SI: Field = Field::new(Signed, &[(0, 16)]);
const UI: Field = Field::new(Unsigned, &[(0, 16)]);
const SA: Field = Field::new(Unsigned, &[(6, 5)]);
const WIDTH: Field = Field::new(Unsigned, &[(11, 5)]).plus(1);
const WIDE: Field = WIDTH.plus(33);
const HIGH: Field = SA.plus(32);
/// It counts from the delay slot.
pub const TO: Field = Field::new(Relative, &[(0, 16)]).times(4).plus(4);

instructions! { size, false;
    "" []: nop 0x00000000, sync 0x0000000f, break__trap 0x0000000d;
    "{}" [RS]: jr 0x00000008;
    "{}" [RS_CALLED]: jalr 0x0000f809;
    "{}, {}, {}" [RS, RT, TO]: beq 0x10000000, bne 0x14000000;
    "{}, {}" [RS, TO]: blez 0x18000000, bgtz 0x1c000000, bltz 0x04000000, bgez 0x04010000;
    "{}" [TO]: bal 0x04110000, bc1f 0x45000000, bc1t 0x45010000;
    "{}, {}, {}" [RD, RS, RT]: addu 0x00000021, daddu 0x0000002d, subu 0x00000023, dsubu 0x0000002f, and 0x00000024,
        or 0x00000025, xor 0x00000026, nor 0x00000027, slt 0x0000002a, sltu 0x0000002b, movz 0x0000000a,
        movn 0x0000000b, mul 0x70000002;
    "{}, {}, {}" [RT, RS, SI]: addiu 0x24000000, daddiu 0x64000000, slti 0x28000000, sltiu 0x2c000000;
    "{}, {}, {}" [RT, RS, UI]: andi 0x30000000, ori 0x34000000, xori 0x38000000;
    "{}, {}" [RT, UI]: lui 0x3c000000;
    "{}, {}, {}" [RD, RT, SA]: sll 0x00000000, srl 0x00000002, sra 0x00000003, rotr 0x00200002, dsll 0x00000038,
        dsrl 0x0000003a, dsra 0x0000003b, drotr 0x0020003a, dsll32 0x0000003c, dsrl32 0x0000003e, dsra32 0x0000003f,
        drotr32 0x0020003e;
    "{}, {}, {}" [RD, RT, RS]: sllv 0x00000004, srlv 0x00000006, srav 0x00000007, rotrv 0x00000046, dsllv 0x00000014,
        dsrlv 0x00000016, dsrav 0x00000017, drotrv 0x00000056;
    "{}, {}, {}, {}" [RT, RS, SA, WIDTH]: ext 0x7c000000, dext 0x7c000003;
    "{}, {}, {}, {}" [RT, RS, SA, WIDE]: dextm 0x7c000001;
    "{}, {}, {}, {}" [RT, RS, HIGH, WIDTH]: dextu 0x7c000002;
    "{}, {}" [RD, RT]: seb 0x7c000420, seh 0x7c000620, wsbh 0x7c0000a0, dsbh 0x7c0000a4, dshd 0x7c000164;
    "{}, {}" [RD_TWICE, RS]: clz 0x70000020, dclz 0x70000024;
    "{}, {}" [RS, RT]: mult 0x00000018, multu 0x00000019, dmult 0x0000001c, dmultu 0x0000001d;
    "$0, {}, {}" [RS, RT]: div 0x0000001a, divu 0x0000001b, ddiv 0x0000001e, ddivu 0x0000001f;
    "{}, {}, 7" [RS, RT]: teq 0x000001f4;
    "{}" [RD]: mfhi 0x00000010, mflo 0x00000012;
    "{}, $29" [RT]: rdhwr 0x7c00e83b;
    "{}, $31" [RT]: cfc1 0x4440f800;
    "{}, {}({})" [RT, SI, RS]: lb 0x80000000, lbu 0x90000000, lh 0x84000000, lhu 0x94000000, lw 0x8c000000,
        lwu 0x9c000000, ld 0xdc000000, sb 0xa0000000, sh 0xa4000000, sw 0xac000000, sd 0xfc000000, lwl 0x88000000,
        lwr 0x98000000, ldl 0x68000000, ldr 0x6c000000, swl 0xa8000000, swr 0xb8000000, sdl 0xb0000000, sdr 0xb4000000,
        ll 0xc0000000, lld 0xd0000000, sc 0xe0000000, scd 0xf0000000;
    "{}, {}({})" [FT, SI, RS]: lwc1 0xc4000000, ldc1 0xd4000000, swc1 0xe4000000, sdc1 0xf4000000;
    "0, {}({})" [SI, RS]: pref 0xcc000000;
    "{}, {}" [RT, FS]: mfc1 0x44000000, dmfc1 0x44200000, mtc1 0x44800000, dmtc1 0x44a00000;
    "{}, {}, {}" [FD, FS, FT]: add_s 0x46000000, add_d 0x46200000, sub_s 0x46000001, sub_d 0x46200001, mul_s 0x46000002,
        mul_d 0x46200002, div_s 0x46000003, div_d 0x46200003;
    "{}, {}" [FD, FS]: mov_d 0x46200006, sqrt_s 0x46000004, sqrt_d 0x46200004, cvt_s_d 0x46200020, cvt_d_s 0x46000021,
        cvt_s_w 0x46800020, cvt_d_w 0x46800021, cvt_s_l 0x46a00020, cvt_d_l 0x46a00021, trunc_w_s 0x4600000d,
        trunc_w_d 0x4620000d, trunc_l_s 0x46000009, trunc_l_d 0x46200009;
    "{}, {}, {}" [FD, FS, RT]: movz_d 0x46200012, movn_d 0x46200013;
    "{}, {}, $fcc0" [RD, RS]: movf 0x00000001, movt 0x00010001;
    "{}, {}" [FS, FT]: c_f_s 0x46000030, c_un_s 0x46000031, c_eq_s 0x46000032, c_ueq_s 0x46000033, c_olt_s 0x46000034,
        c_ult_s 0x46000035, c_ole_s 0x46000036, c_ule_s 0x46000037, c_f_d 0x46200030, c_un_d 0x46200031,
        c_eq_d 0x46200032, c_ueq_d 0x46200033, c_olt_d 0x46200034, c_ult_d 0x46200035, c_ole_d 0x46200036,
        c_ule_d 0x46200037;
}

const fn size(_: u64) -> usize {
    4
}
