//! The instructions of POWER8 that Weir uses.

use crate::scalar::instructions::{Field, Instruction, Kind::*, instructions};

pub const RT: Field = Field::new(Register(""), &[(21, 5)]);
pub const RA: Field = Field::new(Register(""), &[(16, 5)]);
const RB: Field = Field::new(Register(""), &[(11, 5)]);
const RC: Field = Field::new(Register(""), &[(6, 5)]);
/// The base of an access that updates it.
const UPDATED: Field = RA.without(1);
const PAIR: Field = RT.without(0xaaaa_aaaa);
const DQ: Field = Field::new(Signed, &[(4, 12)]).times(16);
/// The vector registers come after the floats.
const XT: Field = Field::new(Unsigned, &[(21, 5), (0, 1)]);
const XA: Field = Field::new(Unsigned, &[(16, 5), (2, 1)]);
const XB: Field = Field::new(Unsigned, &[(11, 5), (1, 1)]);
const PICKS: Field = Field::new(Unsigned, &[(8, 2)]);

pub const SI: Field = Field::new(Signed, &[(0, 16)]);
const UI: Field = Field::new(Unsigned, &[(0, 16)]);
pub const DS: Field = Field::new(Signed, &[(2, 14)]).times(4);
const SH: Field = Field::new(Unsigned, &[(11, 5)]);
const MB: Field = Field::new(Unsigned, &[(6, 5)]);
const ME: Field = Field::new(Unsigned, &[(1, 5)]);
const SH6: Field = Field::new(Unsigned, &[(11, 5), (1, 1)]);
const MB6: Field = Field::new(Unsigned, &[(6, 5), (5, 1)]);
const BD: Field = Field::new(Relative, &[(2, 14)]).times(4);
const LI: Field = Field::new(Relative, &[(2, 24)]).times(4);

instructions! { size, false;
    "" []: nop 0x60000000, blr 0x4e800020, bctr 0x4e800420, bctrl 0x4e800421, trap 0x7fe00008, sync 0x7c0004ac,
        lwsync 0x7c2004ac;
    "{}" [LI]: b 0x48000000, bl 0x48000001;
    "{}, {}" [RA, BD]: bt 0x41800000, bf 0x40800000;
    "{}" [RT]: mflr 0x7c0802a6, mtlr 0x7c0803a6, mtctr 0x7c0903a6, mfcr 0x7c000026, mffs 0xfc00048e;
    "56, {}" [RT]: mtcrf 0x7c038120;
    "{}, 128" [RT]: mfocrf 0x7c180026;
    "{}, {}" [RT, SI]: li 0x38000000, lis 0x3c000000;
    "{}, {}, {}" [RT, RA, SI]: addi 0x38000000, addis 0x3c000000, mulli 0x1c000000, subfic 0x20000000;
    "{}, {}, {}" [RA, RT, UI]: ori 0x60000000, oris 0x64000000, xori 0x68000000, xoris 0x6c000000, andi_ 0x70000000,
        andis_ 0x74000000;
    "{}, {}, {}" [RT, RA, RB]: add 0x7c000214, subf 0x7c000050, mullw 0x7c0001d6, mulld 0x7c0001d2, mulhw 0x7c000096,
        mulhd 0x7c000092, mulhwu 0x7c000016, mulhdu 0x7c000012, divw 0x7c0003d6, divd 0x7c0003d2, divwu 0x7c000396,
        divdu 0x7c000392, cror 0x4c000382, fadds 0xec00002a, fadd 0xfc00002a, fsubs 0xec000028, fsub 0xfc000028,
        fdivs 0xec000024, fdiv 0xfc000024;
    "{}, {}" [RT, RA]: neg 0x7c0000d0;
    "{}, {}, {}" [RA, RT, RB]: and 0x7c000038, or 0x7c000378, or_ 0x7c000379, xor 0x7c000278, nor 0x7c0000f8,
        andc 0x7c000078, orc 0x7c000338, eqv 0x7c000238, nand 0x7c0003b8, slw 0x7c000030, sld 0x7c000036,
        srw 0x7c000430, srd 0x7c000436, sraw 0x7c000630, srad 0x7c000634, rotlw 0x5c00003e, rotld 0x78000010;
    "{}, {}" [RA, RT]: extsb 0x7c000774, extsh 0x7c000734, extsw 0x7c0007b4, cntlzw 0x7c000034, cntlzd 0x7c000074,
        popcntw 0x7c0002f4, popcntd 0x7c0003f4;
    "{}, {}, {}" [RA, RT, SH]: srawi 0x7c000670;
    "{}, {}, {}" [RA, RT, SH6]: sradi 0x7c000674;
    "{}, {}, {}, {}, {}" [RA, RT, SH, MB, ME]: rlwinm 0x54000000, rlwimi 0x50000000;
    "{}, {}, {}, {}" [RA, RT, SH6, MB6]: rldicl 0x78000000, rldicl_ 0x78000001, rldicr 0x78000004, rldic 0x78000008,
        rldimi 0x7800000c;
    "{}, {}" [RA, RB]: cmpw 0x7c000000, cmpd 0x7c200000, cmplw 0x7c000040, cmpld 0x7c200040, dcbt 0x7c00022c;
    "{}, {}" [RA, SI]: cmpwi 0x2c000000, cmpdi 0x2c200000;
    "{}, {}" [RA, UI]: cmplwi 0x28000000, cmpldi 0x28200000;
    "{}, {}, {}, {}" [RT, RA, RB, MB]: isel 0x7c00001e;
    "{}, {}({})" [RT, SI, RA]: lbz 0x88000000, lhz 0xa0000000, lha 0xa8000000, lwz 0x80000000, stb 0x98000000,
        sth 0xb0000000, stw 0x90000000, lfs 0xc0000000, lfd 0xc8000000, stfs 0xd0000000, stfd 0xd8000000;
    "{}, {}({})" [RT, DS, RA]: lwa 0xe8000002, ld 0xe8000000, std 0xf8000000;
    "{}, {}({})" [RT, SI, UPDATED]: lbzu 0x8c000000, lhzu 0xa4000000, lhau 0xac000000, lwzu 0x84000000, stbu 0x9c000000,
        sthu 0xb4000000, stwu 0x94000000, lfsu 0xc4000000, lfdu 0xcc000000, stfsu 0xd4000000, stfdu 0xdc000000;
    "{}, {}({})" [RT, DS, UPDATED]: ldu 0xe8000001, stdu 0xf8000001;
    "{}, {}, {}" [RT, UPDATED, RB]: stdux 0x7c00016a;
    "{}, {}, {}" [RT, RA, RB]: lbzx 0x7c0000ae, lhzx 0x7c00022e, lhax 0x7c0002ae, lwzx 0x7c00002e, lwax 0x7c0002aa,
        ldx 0x7c00002a, stbx 0x7c0001ae, sthx 0x7c00032e, stwx 0x7c00012e, stdx 0x7c00012a, lfsx 0x7c00042e,
        lfdx 0x7c0004ae, stfsx 0x7c00052e, stfdx 0x7c0005ae, lwbrx 0x7c00042c, ldbrx 0x7c000428, stwbrx 0x7c00052c,
        stdbrx 0x7c000528, lbarx 0x7c000068, lharx 0x7c0000e8, lwarx 0x7c000028, ldarx 0x7c0000a8, stbcx_ 0x7c00056d,
        sthcx_ 0x7c0005ad, stwcx_ 0x7c00012d, stdcx_ 0x7c0001ad;
    "{}, {}({})" [PAIR, DQ, UPDATED]: lq 0xe0000000;
    "{}, {}, {}" [PAIR, RA, RB]: lqarx 0x7c000228, stqcx_ 0x7c00016d;
    "{}, {}" [RT, RB]: frim 0xfc0003d0, frip 0xfc000390, friz 0xfc000350, frin 0xfc000310,
        fmr 0xfc000090, fneg 0xfc000050, fabs 0xfc000210, frsp 0xfc000018, fsqrts 0xec00002c,
        fsqrt 0xfc00002c, fctiwz 0xfc00001e, fctidz 0xfc00065e, fctiduz 0xfc00075e, fcfids 0xec00069c, fcfid 0xfc00069c,
        fcfidus 0xec00079c, fcfidu 0xfc00079c, xscvspdpn 0xf000052c, xscvdpspn 0xf000042c;
    "{}, {}, {}" [RT, RA, RC]: fmuls 0xec000032, fmul 0xfc000032;
    "{}, {}, {}, {}" [RT, RA, RC, RB]: fmadds 0xec00003a, fmadd 0xfc00003a, fmsubs 0xec000038, fmsub 0xfc000038;
    "0, {}, {}" [RA, RB]: fcmpu 0xfc000000;
    "{}, {}" [XT, RA]: mtvsrd 0x7c000166;
    "{}, {}" [RA, XT]: mfvsrd 0x7c000066;
    "{}, {}, {}, {}" [XT, XA, XB, PICKS]: xxpermdi 0xf0000050;
}

const fn size(_: u64) -> usize {
    4
}
