//! The A32 instructions that Weir uses. Each is listed as it is without a condition.

use crate::scalar::instructions::{Field, Instruction, Kind::*, instructions};

const NO_PC: u64 = 1 << 15;
const ODD: u64 = 0xaaaa;

pub const RN: Field = Field::new(Register("r"), &[(16, 4)]);
pub const RD: Field = Field::new(Register("r"), &[(12, 4)]).without(NO_PC);
const RS: Field = Field::new(Register("r"), &[(8, 4)]).without(NO_PC);
const RM: Field = Field::new(Register("r"), &[(0, 4)]).without(NO_PC);
const RN_DATA: Field = RN.without(NO_PC);
const RD_PC: Field = RD.without(0);
const RD_PAIR: Field = RD.without(ODD | 1 << 14);
const RM_PAIR: Field = RM.without(ODD | 1 << 14);
const DN: Field = Field::new(Register("d"), &[(16, 4)]);
const DD: Field = Field::new(Register("d"), &[(12, 4)]);
const DM: Field = Field::new(Register("d"), &[(0, 4)]);

/// The lower and the upper half of a double register.
const fn lower(parts: &'static [(u8, u8)]) -> Field {
    Field::new(
        Other { pack: |reg| Some(reg as u64), unpack: u64::cast_signed, show: |reg| format!("s{}", 2 * reg) },
        parts,
    )
}

const fn upper(parts: &'static [(u8, u8)]) -> Field {
    Field::new(
        Other { pack: |reg| Some(reg as u64), unpack: u64::cast_signed, show: |reg| format!("s{}", 2 * reg + 1) },
        parts,
    )
}

const SN: Field = lower(&[(16, 4)]);
const SD: Field = lower(&[(12, 4)]);
const SM: Field = lower(&[(0, 4)]);
const SD_UPPER: Field = upper(&[(12, 4)]);
const SM_UPPER: Field = upper(&[(0, 4)]);

/// A byte that is rotated by an even count.
pub const IMMEDIATE: Field = Field::new(
    Other {
        pack: |number| {
            (0..16)
                .map(|turn| (turn, (number as u32).rotate_left(2 * turn)))
                .find(|it| it.1 < 256)
                .map(|(turn, byte)| (turn << 8 | byte).into())
        },
        unpack: |bits| (bits as u32 & 0xff).rotate_right(2 * (bits as u32 >> 8)).into(),
        show: |number| number.to_string(),
    },
    &[(0, 12)],
);

const SHIFTS: [&str; 4] = ["lsl", "lsr", "asr", "ror"];
/// Four times the count, plus the kind.
const SHIFT: Field = Field::new(
    Other {
        pack: |shift| (!(1..4).contains(&shift)).then_some(shift as u64),
        unpack: u64::cast_signed,
        show: |shift| {
            if shift == 0 { String::new() } else { format!(", {} #{}", SHIFTS[shift as usize & 3], shift >> 2) }
        },
    },
    &[(5, 7)],
);
const SHIFT_KIND: Field = Field::new(Named(&SHIFTS), &[(5, 2)]);

/// A size of `BITS` bits in units of `UNIT`, and a bit that says to add it.
const fn offset<const BITS: u32, const UNIT: i64>(parts: &'static [(u8, u8)]) -> Field {
    let pack = |offset: i64| {
        let size = offset.unsigned_abs() / UNIT as u64;
        (offset % UNIT == 0 && size >> BITS == 0).then_some(size | u64::from(offset >= 0) << BITS)
    };
    let unpack = |bits: u64| (bits as i64 & ((1 << BITS) - 1)) * if bits >> BITS == 1 { UNIT } else { -UNIT };
    Field::new(Other { pack, unpack, show: |offset| offset.to_string() }, parts)
}

pub const FAR: Field = offset::<12, 1>(&[(0, 12), (23, 1)]);
pub const NEAR: Field = offset::<8, 1>(&[(0, 4), (8, 4), (23, 1)]);
const WORDS: Field = offset::<8, 4>(&[(0, 8), (23, 1)]);

const LIST: Field = Field::new(
    Other {
        pack: |regs| (regs != 0 && regs & 1 << 13 == 0).then_some(regs as u64),
        unpack: u64::cast_signed,
        show: |regs| {
            format!(
                "{{{}}}",
                weir_ir::RegSet(regs as u64).iter().map(|reg| format!("r{}", reg.0)).collect::<Vec<_>>().join(", ")
            )
        },
    },
    &[(0, 16)],
);
/// How many registers from d8 on.
const DOUBLES: Field = Field::new(
    Other {
        pack: |count| (1..=8).contains(&count).then_some(count as u64),
        unpack: u64::cast_signed,
        show: |count| if count == 1 { "{d8}".into() } else { format!("{{d8-d{}}}", 7 + count) },
    },
    &[(1, 4)],
);
const HALF: Field = Field::new(Unsigned, &[(0, 12), (16, 4)]);
const LOW: Field = Field::new(Unsigned, &[(7, 5)]);
const WIDTH: Field = Field::new(Unsigned, &[(16, 5)]).plus(1);
const TO: Field = Field::new(Relative, &[(0, 24)]).times(4).plus(8);

instructions! { size, false;
    "#0" []: udf 0xe7f000f0;
    "ish" []: dmb 0xf57ff05b;
    "APSR_nzcv, fpscr" []: vmrs__flags 0xeef1fa10;
    "{}" [TO]: b 0xea000000, bl 0xeb000000;
    "{}" [RM]: bx 0xe12fff10, blx 0xe12fff30;

    "{}, {}, #{}" [RD, RN_DATA, IMMEDIATE]: and__i 0xe2000000, eor__i 0xe2200000, sub__i 0xe2400000, rsb__i 0xe2600000,
        add__i 0xe2800000, adc__i 0xe2a00000, sbc__i 0xe2c00000, rsc__i 0xe2e00000, orr__i 0xe3800000,
        bic__i 0xe3c00000, ands__i 0xe2100000, eors__i 0xe2300000, subs__i 0xe2500000, rsbs__i 0xe2700000,
        adds__i 0xe2900000, sbcs__i 0xe2d00000, rscs__i 0xe2f00000, orrs__i 0xe3900000, bics__i 0xe3d00000;
    "{}, {}, {}{}" [RD_PC, RN, RM, SHIFT]: and 0xe0000000, eor 0xe0200000, sub 0xe0400000, rsb 0xe0600000,
        add 0xe0800000, adc 0xe0a00000, sbc 0xe0c00000, rsc 0xe0e00000, orr 0xe1800000, bic 0xe1c00000, ands 0xe0100000,
        eors 0xe0300000, subs 0xe0500000, rsbs 0xe0700000, adds 0xe0900000, sbcs 0xe0d00000, rscs 0xe0f00000,
        orrs 0xe1900000, bics 0xe1d00000;
    "{}, {}, {}, {} {}" [RD, RN_DATA, RM, SHIFT_KIND, RS]: and__r 0xe0000010, eor__r 0xe0200010, sub__r 0xe0400010,
        rsb__r 0xe0600010, add__r 0xe0800010, orr__r 0xe1800010, bic__r 0xe1c00010;
    "{}, #{}" [RD, IMMEDIATE]: mov__i 0xe3a00000, mvn__i 0xe3e00000;
    "{}, {}{}" [RD, RM, SHIFT]: mov 0xe1a00000, mvn 0xe1e00000, movs 0xe1b00000;
    "{}, {}, {} {}" [RD, RM, SHIFT_KIND, RS]: mov__r 0xe1a00010, mvn__r 0xe1e00010;
    "{}, #{}" [RN_DATA, IMMEDIATE]: tst__i 0xe3100000, teq__i 0xe3300000, cmp__i 0xe3500000, cmn__i 0xe3700000;
    "{}, {}{}" [RN_DATA, RM, SHIFT]: tst 0xe1100000, teq 0xe1300000, cmp 0xe1500000, cmn 0xe1700000;
    "{}, {}, {} {}" [RN_DATA, RM, SHIFT_KIND, RS]: tst__r 0xe1100010, teq__r 0xe1300010, cmp__r 0xe1500010,
        cmn__r 0xe1700010;
    "{}, #{}" [RD, HALF]: movw 0xe3000000, movt 0xe3400000;
    "{}, {}" [RD, RM]: clz 0xe16f0f10, rbit 0xe6ff0f30, rev 0xe6bf0f30, sxtb 0xe6af0070,
        sxth 0xe6bf0070, uxth 0xe6ff0070;
    "{}, {}, #{}, #{}" [RD, RM, LOW, WIDTH]: ubfx 0xe7e00050, sbfx 0xe7a00050;
    "{}, {}, {}" [RN_DATA, RM, RS]: mul 0xe0000090;
    "{}, {}, {}, {}" [RN_DATA, RM, RS, RD]: mla 0xe0200090, mls 0xe0600090;
    "{}, {}, {}, {}" [RD, RN_DATA, RM, RS]: umull 0xe0800090, smull 0xe0c00090;

    "{}, [{}, #{}]" [RD, RN, FAR]: ldr 0xe5100000, ldrb 0xe5500000, str 0xe5000000, strb 0xe5400000;
    "{}, [{}, #{}]!" [RD, RN_DATA, FAR]: ldr__pre 0xe5300000, ldrb__pre 0xe5700000, str__pre 0xe5200000,
        strb__pre 0xe5600000;
    "{}, [{}], #{}" [RD, RN_DATA, FAR]: ldr__post 0xe4100000, ldrb__post 0xe4500000, str__post 0xe4000000,
        strb__post 0xe4400000;
    "{}, [{}, {}{}]" [RD, RN, RM, SHIFT]: ldr__x 0xe7900000, ldrb__x 0xe7d00000, str__x 0xe7800000, strb__x 0xe7c00000;
    "{}, [{}, #{}]" [RD, RN_DATA, NEAR]: ldrh 0xe15000b0, ldrsb 0xe15000d0, ldrsh 0xe15000f0, strh 0xe14000b0;
    "{}, [{}, #{}]!" [RD, RN_DATA, NEAR]: ldrh__pre 0xe17000b0, ldrsb__pre 0xe17000d0, ldrsh__pre 0xe17000f0,
        strh__pre 0xe16000b0;
    "{}, [{}], #{}" [RD, RN_DATA, NEAR]: ldrh__post 0xe05000b0, ldrsb__post 0xe05000d0, ldrsh__post 0xe05000f0,
        strh__post 0xe04000b0;
    "{}, [{}, {}]" [RD, RN, RM]: ldrh__x 0xe19000b0, ldrsb__x 0xe19000d0, ldrsh__x 0xe19000f0, strh__x 0xe18000b0;
    "{}, [{}, #{}]" [SD, RN_DATA, WORDS]: vldr__s 0xed100a00, vstr__s 0xed000a00;
    "{}, [{}, #{}]" [DD, RN_DATA, WORDS]: vldr 0xed100b00, vstr 0xed000b00;
    "sp!, {}" [LIST]: stmdb 0xe92d0000, ldmia 0xe8bd0000;
    "{}" [DOUBLES]: vpush 0xed2d8b00, vpop 0xecbd8b00;
    "[{}]" [RN_DATA]: pld 0xf5d0f000;
    "{}, [{}]" [RD, RN_DATA]: ldrexb 0xe1d00f9f, ldrexh 0xe1f00f9f, ldrex 0xe1900f9f;
    "{}, {}, [{}]" [RD, RM, RN_DATA]: strexb 0xe1c00f90, strexh 0xe1e00f90, strex 0xe1800f90;
    "{}, [{}]" [RD_PAIR, RN_DATA]: ldrexd 0xe1b00f9f;
    "{}, {}, [{}]" [RD, RM_PAIR, RN_DATA]: strexd 0xe1a00f90;
    "p15, 0, {}, c13, c0, 3" [RD]: mrc 0xee1d0f70;

    "{}, {}, {}" [SD, SN, SM]: vadd_f32 0xee300a00, vsub_f32 0xee300a40, vmul_f32 0xee200a00, vdiv_f32 0xee800a00,
        vmla_f32 0xee000a00, vmls_f32 0xee000a40;
    "{}, {}, {}" [DD, DN, DM]: vadd_f64 0xee300b00, vsub_f64 0xee300b40, vmul_f64 0xee200b00, vdiv_f64 0xee800b00,
        vmla_f64 0xee000b00, vmls_f64 0xee000b40;
    "{}, {}" [SD, SM]: vmov_f32 0xeeb00a40, vneg_f32 0xeeb10a40, vabs_f32 0xeeb00ac0, vsqrt_f32 0xeeb10ac0,
        vcmp_f32 0xeeb40a40, vcvt_s32_f32 0xeebd0ac0, vcvt_u32_f32 0xeebc0ac0, vcvt_f32_s32 0xeeb80ac0,
        vcvt_f32_u32 0xeeb80a40;
    "{}, {}" [DD, DM]: vmov_f64 0xeeb00b40, vneg_f64 0xeeb10b40, vabs_f64 0xeeb00bc0, vsqrt_f64 0xeeb10bc0,
        vcmp_f64 0xeeb40b40;
    "{}, {}" [SD, DM]: vcvt_f32_f64 0xeeb70bc0, vcvt_s32_f64 0xeebd0bc0, vcvt_u32_f64 0xeebc0bc0;
    "{}, {}" [DD, SM]: vcvt_f64_f32 0xeeb70ac0, vcvt_f64_s32 0xeeb80bc0, vcvt_f64_u32 0xeeb80b40;
    "{}, {}" [SD_UPPER, SM]: vmov_f32__up 0xeef00a40;
    "{}, {}" [SD, SM_UPPER]: vmov_f32__down 0xeeb00a60;
    "{}, {}" [SN, RD]: vmov__in 0xee000a10;
    "{}, {}" [RD, SN]: vmov__out 0xee100a10;
    "{}, fpscr" [RD]: vmrs 0xeef10a10;
}

const fn size(_: u64) -> usize {
    4
}
