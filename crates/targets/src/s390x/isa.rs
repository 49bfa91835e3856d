//! The instructions of z196 that Weir uses. Fields have the numbers of their operands, and the size of their
//! instruction where that matters.

use crate::scalar::instructions::{Field, Instruction, Kind::*, instructions};

const fn word(parts: &'static [(u8, u8)]) -> Field {
    Field::new(Register("%r"), parts)
}

const fn float(parts: &'static [(u8, u8)]) -> Field {
    Field::new(Register("%f"), parts)
}

const ODD: u64 = 0xaaaa;
/// An `f128` is in a register and the second after it.
const NO_PAIR: u64 = 0xcccc;

const R1: Field = word(&[(4, 4)]);
const R1_PAIR: Field = R1.without(ODD);
const R2: Field = word(&[(0, 4)]);
const R3: Field = word(&[(12, 4)]);
const F1: Field = float(&[(4, 4)]);
const F2: Field = float(&[(0, 4)]);
const F3: Field = float(&[(12, 4)]);
const F1_PAIR: Field = F1.without(NO_PAIR);
const F2_PAIR: Field = F2.without(NO_PAIR);
const A2: Field = Field::new(Register("%a"), &[(0, 4)]);
const M1: Field = Field::new(Unsigned, &[(4, 4)]);
const M3: Field = Field::new(Unsigned, &[(12, 4)]);
const M4: Field = Field::new(Unsigned, &[(8, 4)]);

const R1_4: Field = word(&[(20, 4)]);
const M1_4: Field = Field::new(Unsigned, &[(20, 4)]);
const I2_4: Field = Field::new(Signed, &[(0, 16)]);
const U2_4: Field = Field::new(Unsigned, &[(0, 16)]);
const U8_4: Field = Field::new(Unsigned, &[(16, 8)]);
const NEAR_4: Field = Field::new(Relative, &[(0, 16)]).times(2);
const X2_4: Field = word(&[(16, 4)]);
const B2_4: Field = word(&[(12, 4)]);
pub const D2_4: Field = Field::new(Unsigned, &[(0, 12)]);

const R1_6: Field = word(&[(36, 4)]);
const R1_PAIR_6: Field = R1_6.without(ODD);
const F1_6: Field = float(&[(36, 4)]);
const M1_6: Field = Field::new(Unsigned, &[(36, 4)]);
const R3_6: Field = word(&[(32, 4)]);
const R3_PAIR_6: Field = R3_6.without(ODD);
const B2_6: Field = word(&[(28, 4)]);
const D2_6: Field = Field::new(Signed, &[(16, 12), (8, 8)]);
const D1_6: Field = Field::new(Unsigned, &[(16, 12)]);
const I2_6: Field = Field::new(Signed, &[(0, 32)]);
const U2_6: Field = Field::new(Unsigned, &[(0, 32)]);
const I8_6: Field = Field::new(Signed, &[(8, 8)]);
const U8_6: Field = Field::new(Unsigned, &[(8, 8)]);
const STEP_6: Field = Field::new(Signed, &[(32, 8)]);
const FAR_6: Field = Field::new(Relative, &[(0, 32)]).times(2);
const NEAR_6: Field = Field::new(Relative, &[(16, 16)]).times(2);
const M3_6: Field = Field::new(Unsigned, &[(32, 4)]);
const LENGTH: Field = Field::new(Unsigned, &[(32, 8)]).plus(1);
const START: Field = Field::new(Unsigned, &[(24, 6)]);
/// The top bit clears the rest of the result.
const END: Field = Field::new(Unsigned, &[(16, 8)]);
const TURN: Field = Field::new(Unsigned, &[(8, 6)]);

instructions! { size, true;
    "{}, {}" [M1, R2]: bcr 0x0700;
    "{}, {}" [R1, R2]: basr 0x0d00, lr 0x1800, lgr 0xb9040000, lgbr 0xb9060000, lghr 0xb9070000, lgfr 0xb9140000,
        llgcr 0xb9840000, llghr 0xb9850000, llgfr 0xb9160000, lcgr 0xb9030000, lrvr 0xb91f0000, lrvgr 0xb90f0000,
        popcnt 0xb9e10000, msr 0xb2520000, msgr 0xb90c0000, cr 0x1900, cgr 0xb9200000, clr 0x1500, clgr 0xb9210000;
    "{}, {}" [R1_PAIR, R2]: dsgr 0xb90d0000, dsgfr 0xb91d0000, dlr 0xb9970000, dlgr 0xb9870000, mlgr 0xb9860000,
        flogr 0xb9830000;
    "{}, {}, {}" [R1, R2, R3]: ark 0xb9f80000, agrk 0xb9e80000, srk 0xb9f90000, sgrk 0xb9e90000, nrk 0xb9f40000,
        ngrk 0xb9e40000, ork 0xb9f60000, ogrk 0xb9e60000, xrk 0xb9f70000, xgrk 0xb9e70000;
    "{}, {}, {}" [R1, R2, M3]: locgr 0xb9e20000;
    "{}, {}" [R1, A2]: ear 0xb24f0000;
    "{}" [R1]: efpc 0xb38c0000;
    "{}, {}" [R1_4, I2_4]: lghi 0xa7090000, mghi 0xa70d0000, chi 0xa70e0000, cghi 0xa70f0000;
    "{}, {}" [R1_4, U2_4]: nill 0xa5070000, tmll 0xa7010000, tmlh 0xa7000000, tmhl 0xa7030000, tmhh 0xa7020000;
    "{}, {}" [R1_6, I2_6]: lgfi 0xc00100000000, agfi 0xc20800000000, msfi 0xc20100000000, msgfi 0xc20000000000,
        cfi 0xc20d00000000, cgfi 0xc20c00000000;
    "{}, {}" [R1_6, U2_6]: llilf 0xc00f00000000, llihf 0xc00e00000000, iilf 0xc00900000000, nilf 0xc00b00000000,
        nihf 0xc00a00000000, oilf 0xc00d00000000, oihf 0xc00c00000000, xilf 0xc00700000000, xihf 0xc00600000000,
        clfi 0xc20f00000000, clgfi 0xc20e00000000;
    "{}, {}, {}, {}, {}" [R1_6, R3_6, START, END, TURN]: risbg 0xec0000000055, rosbg 0xec0000000056,
        rxsbg 0xec0000000057;
    "{}, {}, {}({})" [R1_6, R3_6, D2_6, B2_6]: sllk 0xeb00000000df, sllg 0xeb000000000d, srlk 0xeb00000000de,
        srlg 0xeb000000000c, srak 0xeb00000000dc, srag 0xeb000000000a, rll 0xeb000000001d, rllg 0xeb000000001c,
        stmg 0xeb0000000024, lmg 0xeb0000000004, csy 0xeb0000000014, csg 0xeb0000000030;
    "{}, {}({},{})" [R1_PAIR_6, D2_6, R3_6, B2_6]: lpq 0xe3000000008f;
    "{}, {}, {}({})" [R1_PAIR_6, R3_PAIR_6, D2_6, B2_6]: cdsg 0xeb000000003e;

    "{}, {}" [M1_4, NEAR_4]: brc 0xa7040000;
    "{}, {}" [R1_4, NEAR_4]: bras 0xa7050000;
    "{}, {}" [M1_6, FAR_6]: brcl 0xc00400000000;
    "{}, {}" [R1_6, FAR_6]: brasl 0xc00500000000, larl 0xc00000000000, lghrl 0xc40400000000, llghrl 0xc40600000000,
        lgfrl 0xc40c00000000, llgfrl 0xc40e00000000, lgrl 0xc40800000000, sthrl 0xc40700000000, strl 0xc40f00000000,
        stgrl 0xc40b00000000;
    "{}, {}, {}, {}" [R1_6, R3_6, M3, NEAR_6]: crj 0xec0000000076, cgrj 0xec0000000064, clrj 0xec0000000077,
        clgrj 0xec0000000065;
    "{}, {}, {}, {}" [R1_6, I8_6, M3_6, NEAR_6]: cij 0xec000000007e, cgij 0xec000000007c;
    "{}, {}, {}, {}" [R1_6, U8_6, M3_6, NEAR_6]: clij 0xec000000007f, clgij 0xec000000007d;

    "{}, {}({},{})" [R1_4, D2_4, X2_4, B2_4]: la 0x41000000, stc 0x42000000, sth 0x40000000, st 0x50000000;
    "{}, {}({},{})" [R1_6, D2_6, R3_6, B2_6]: lay 0xe30000000071, lgb 0xe30000000077, llgc 0xe30000000090,
        lgh 0xe30000000015, llgh 0xe30000000091, lgf 0xe30000000014, llgf 0xe30000000016, lg 0xe30000000004,
        stcy 0xe30000000072, sthy 0xe30000000070, sty 0xe30000000050, stg 0xe30000000024, lrv 0xe3000000001e,
        lrvg 0xe3000000000f, strv 0xe3000000003e, strvg 0xe3000000002f, ay 0xe3000000005a, ag 0xe30000000008,
        agf 0xe30000000018, sy 0xe3000000005b, sg 0xe30000000009, ny 0xe30000000054, ng 0xe30000000080,
        oy 0xe30000000056, og 0xe30000000081, xy 0xe30000000057, xg 0xe30000000082, msy 0xe30000000051,
        msg 0xe3000000000c;
    "{}, {}({},{})" [F1_6, D2_6, R3_6, B2_6]: ley 0xed0000000064, ldy 0xed0000000065, stey 0xed0000000066,
        stdy 0xed0000000067;
    "{}, {}({},{})" [F1_6, D1_6, R3_6, B2_6]: aeb 0xed000000000a, adb 0xed000000001a, seb 0xed000000000b,
        sdb 0xed000000001b, meeb 0xed0000000017, mdb 0xed000000001c, deb 0xed000000000d, ddb 0xed000000001d;
    "1, {}({})" [D2_6, B2_6]: pfd 0xe31000000036;
    "{}({}), {}" [D2_4, B2_4, U8_4]: mvi 0x92000000;
    "{}({}), {}" [D1_6, B2_6, I2_4]: mvhhi 0xe54400000000, mvhi 0xe54c00000000, mvghi 0xe54800000000;
    "{}({}), {}" [D2_6, B2_6, STEP_6]: asi 0xeb000000006a, agsi 0xeb000000007a;
    "{}({},{}), {}({})" [D1_6, LENGTH, B2_6, D2_4, B2_4]: mvc 0xd20000000000, xc 0xd70000000000;

    "{}, {}" [F1, F2]: ldr 0x2800, lcdfr 0xb3730000, lpdfr 0xb3700000, aebr 0xb30a0000, adbr 0xb31a0000,
        sebr 0xb30b0000, sdbr 0xb31b0000, meebr 0xb3170000, mdbr 0xb31c0000, debr 0xb30d0000, ddbr 0xb31d0000,
        sqebr 0xb3140000, sqdbr 0xb3150000, cebr 0xb3090000, cdbr 0xb3190000, ledbr 0xb3440000, ldebr 0xb3040000;
    "{}, {}, {}" [F3, F1, F2]: maebr 0xb30e0000, madbr 0xb31e0000, msebr 0xb30f0000, msdbr 0xb31f0000;
    "{}, {}" [F1, R2]: ldgr 0xb3c10000, cegbr 0xb3a40000, cdgbr 0xb3a50000;
    "{}, {}" [R1, F2]: lgdr 0xb3cd0000;
    "{}, 0, {}, 0" [F1, R2]: celgbr 0xb3a00000, cdlgbr 0xb3a10000;
    "{}, 5, {}" [R1, F2]: cfebr 0xb3985000, cfdbr 0xb3995000, cgebr 0xb3a85000, cgdbr 0xb3a95000;
    "{}, {}, {}, {}" [F1, M3, F2, M4]: fiebra 0xb3570000, fidbra 0xb35f0000;
    "{}, 5, {}, 0" [R1, F2]: clgebr 0xb3ac5000, clgdbr 0xb3ad5000;
    "{}, {}" [F1_PAIR, F2_PAIR]: axbr 0xb34a0000, sxbr 0xb34b0000, mxbr 0xb34c0000, dxbr 0xb34d0000, cxbr 0xb3490000,
        lexbr 0xb3460000, ldxbr 0xb3450000;
    "{}, {}" [F1_PAIR, F2]: lxebr 0xb3060000, lxdbr 0xb3050000;
    "{}, {}" [F1_PAIR, R2]: cxgbr 0xb3a60000;
    "{}, 0, {}, 0" [F1_PAIR, R2]: cxlgbr 0xb3a20000;
    "{}, 5, {}" [R1, F2_PAIR]: cgxbr 0xb3aa5000;
    "{}, 5, {}, 0" [R1, F2_PAIR]: clgxbr 0xb3ae5000;
}

const fn size(opcode: u64) -> usize {
    (opcode.ilog2() as usize / 16 + 1) * 2
}
