//! IL's instructions: the one table of their numbers, names, operands and options.
//!
//! The token reader finds a row by its number, and the text reader by its name. A row does not say that amdil can run
//! the instruction: that is for `lift`. The numbers are those of AMD's header of 2013, and the spellings those of its
//! compiler of 2014.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

/// One instruction or declaration.
#[derive(Debug)]
pub struct Opcode {
    /// Its spelling without options.
    pub name: &'static str,
    /// A letter for each operand: `d` for a destination, `s` a source, `n` a number and `h` a number in hex. `None` if
    /// they are not known, as for most graphics instructions, or if the options say how many there are.
    pub operands: Option<&'static str>,
    /// Its options, in the order in which they are written.
    pub settings: &'static [Setting],
}

/// One option of an instruction.
#[derive(Debug)]
pub struct Setting {
    /// How it is written.
    pub form: Form,
    /// Which token has it, and in which bits. `None` if only text is known to have it.
    pub place: Option<(Token, Range<u32>)>,
}

/// How a [`Setting`] is written after the instruction's name.
#[derive(Debug)]
pub enum Form {
    /// As one of these suffixes, by its value. An empty one is the default.
    Suffix(&'static [&'static str]),
    /// As this suffix with a number in brackets.
    Number(&'static str),
    /// As this suffix with one of these words in brackets. An empty one leaves the option out.
    Word(&'static str, &'static [&'static str]),
    /// As this suffix with three signed offsets in brackets, which count halves in the token.
    Offsets(&'static str),
    /// Not at all. AMD's compiler leaves chance values in these bits.
    Noise,
}

/// The tokens that hold options. They come in this order, before the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    /// The high half of the opcode's own word.
    Control,
    /// A word that follows only if the control has bit 15.
    Modifier,
    /// A word that follows only if the control has bit 13.
    Offset,
    /// Words that always follow.
    First,
    /// The one after that.
    Second,
}

impl Token {
    /// The bit of the control that says whether it is there, unless it always is.
    pub fn presence(self) -> Option<u32> {
        match self {
            Token::Modifier => Some(1 << 15),
            Token::Offset => Some(1 << 13),
            Token::Control | Token::First | Token::Second => None,
        }
    }
}

use Form::*;
use Token::*;

const fn at(form: Form, token: Token, bits: Range<u32>) -> Setting {
    Setting { form, place: Some((token, bits)) }
}

const fn control(form: Form, bits: Range<u32>) -> Setting {
    at(form, Control, bits)
}

const fn in_text(form: Form) -> Setting {
    Setting { form, place: None }
}

const SHAPES: &[&str] = &[
    "unknown",
    "1d",
    "2d",
    "3d",
    "cubemap",
    "2dmsaa",
    "4comp",
    "buffer",
    "1darray",
    "2darray",
    "2darraymsaa",
    "2d_plus_w",
    "cubemap_plus_w",
    "cubemap_array",
];
/// A resource's shape has `unnorm` beside it in the brackets, so that is a part of the same option.
const RESOURCE_SHAPES: &[&str] = &{
    const UNNORMALISED: usize = 1 << 7;
    let mut shapes = ["?"; UNNORMALISED + 4];
    shapes.split_at_mut(SHAPES.len()).0.copy_from_slice(SHAPES);
    shapes.split_at_mut(UNNORMALISED + 1).1.copy_from_slice(&["1d,unnorm", "2d,unnorm", "3d,unnorm"]);
    shapes
};
const FORMATS: &[&str] = &["unknown", "snorm", "unorm", "sint", "uint", "float", "srgb", "mixed"];
const USAGES: &[&str] = &["_position", "_pointsize", "_color", "_backcolor", "_fog", "_coverage", "_generic"];
const USAGE: Setting = in_text(Word("_usage", &["position", "pos", "color", "generic", "wincoord"]));
const INTERPOLATIONS: &[&str] =
    &["", "constant", "linear", "linear_centroid", "linear_noperspective", "linear_noperspective_centroid"];

const ID: Setting = control(Number("_id"), 0..10);
const IEEE: &[Setting] = &[control(Suffix(&["", "_ieee"]), 0..1)];
const ZERO_OP: &[Setting] = &[control(Word("_zeroop", &["fltmax", "zero", "infinity", "inf_else_max"]), 0..2)];
const RELATION: &[Setting] = &[control(Word("_relop", &["ne", "eq", "ge", "gt", "le", "lt"]), 0..3)];
const FENCE: &[Setting] = &[
    control(Suffix(&["", "_threads"]), 0..1),
    control(Suffix(&["", "_lds"]), 1..2),
    control(Suffix(&["", "_memory"]), 2..3),
    control(Suffix(&["", "_gds"]), 6..7),
    control(Suffix(&["", "_sr"]), 3..4),
    control(Suffix(&["", "_mem_write_only", "_mem_read_only"]), 4..6),
    in_text(Suffix(&["_gws"])),
];
const UAV: &[Setting] = &[
    in_text(Suffix(&["_b64"])),
    in_text(Number("_addr")),
    ID,
    control(Suffix(&["", "_cached", "_uncached"]), 10..12),
    control(Suffix(&["", "_aligned"]), 14..15),
    in_text(Suffix(&["_arena"])),
];
const ARENA: &[Setting] = &[
    ID,
    control(Word("_size", &["dword", "short", "byte"]), 10..12),
    control(Suffix(&["", "_cached", "_uncached"]), 12..14),
    in_text(Suffix(&["_aligned"])),
];
const SHARED: &[Setting] =
    &[in_text(Suffix(&["64"])), ID, in_text(Number("_resource")), in_text(Suffix(&["_cached", "_aligned"]))];
const TYPELESS_UAV: &[Setting] = &[
    ID,
    at(Number("_stride"), First, 0..32),
    at(Number("_length"), Second, 0..32),
    control(Word("_access", &["read_write", "read_only", "write_only", "private"]), 10..12),
    control(Noise, 12..16),
];
const IMAGE_UAV: &[Setting] =
    &[control(Number("_id"), 0..4), control(Word("_type", SHAPES), 8..12), control(Word("_fmtx", FORMATS), 4..8)];
const TYPED_UAV: &[Setting] = &[ID, at(Word("_type", SHAPES), First, 4..8), at(Word("_fmtx", FORMATS), First, 0..4)];
const RESOURCE: &[Setting] = &[
    control(Number("_id"), 0..8),
    control(Word("_type", RESOURCE_SHAPES), 8..16),
    at(Word("_fmtx", FORMATS), First, 20..23),
    at(Word("_fmty", FORMATS), First, 23..26),
    at(Word("_fmtz", FORMATS), First, 26..29),
    at(Word("_fmtw", FORMATS), First, 29..32),
];
const SAMPLE: &[Setting] = &[
    control(Number("_resource"), 0..8),
    in_text(Number("_id")),
    control(Number("_sampler"), 8..12),
    at(Word("_coordtype", &["", "normalized", "unnormalized"]), Modifier, 2..4),
    at(Offsets("_aoffimmi"), Offset, 0..24),
];
const LOAD: &[Setting] = &[
    control(Number("_resource"), 0..8),
    in_text(Number("_id")),
    control(Noise, 8..12),
    at(Offsets("_aoffimmi"), Offset, 0..24),
];
const INPUT: &[Setting] = &[control(Suffix(USAGES), 0..5), USAGE, control(Word("_interp", INTERPOLATIONS), 5..8)];
const MACRO: &[Setting] = &[
    control(Number(""), 0..16),
    at(Number("_out"), First, 8..16),
    at(Number("_in"), First, 0..8),
    in_text(Suffix(&["_outline"])),
];

/// The operands, the options, and each opcode that has those: its number, or `-` if that is not known, and its name.
#[rustfmt::skip]
const ROWS: &[(Option<&str>, &[Setting], &str)] = &[
    // Control.
    (Some(""), &[], "6 break 16 continue 39 else 40 end 41 endif 42 endloop 43 endmain 75 nop 83 ret 108 default \
        109 endswitch 110 endfunc 113 whileloop 115 ret_dyn 346 mend"),
    (Some("n"), &[], "8 call 50 func 105 case"),
    (Some("s"), &[], "101 break_logicalz 102 break_logicalnz 106 continue_logicalz 107 continue_logicalnz 111 if_logicalz \
        112 if_logicalnz 114 switch 116 ret_logicalz 117 ret_logicalnz 130 discard_logicalz 131 discard_logicalnz"),
    (Some("sn"), &[], "103 call_logicalz 104 call_logicalnz"),
    (Some("ss"), RELATION, "7 breakc 17 continuec 52 ifc"),
    (Some(""), FENCE, "218 fence"),
    (Some(""), MACRO, "345 mdef"),
    (None, &[in_text(Number(""))], "347 mcall"),

    // Declarations.
    (Some("n"), &[], "213 dcl_total_num_thread_group 214 dcl_lds_size_per_thread 352 dcl_max_thread_per_group \
        468 dcl_gws_thread_count - dcl_wavesize"),
    (None, &[], "212 dcl_num_thread_per_group"),
    (Some("s"), &[], "118 dcl_cb 119 dcl_indexed_temp_array"),
    (Some("shhhh"), &[], "121 dcl_literal"),
    (Some(""), &[ID], "222 dcl_raw_uav 230 dcl_arena_uav 258 dcl_raw_srv 469 dcl_semaphore"),
    (Some("n"), &[ID], "223 dcl_struct_uav 259 dcl_struct_srv 262 dcl_lds 354 dcl_gds"),
    (Some("nn"), &[ID], "263 dcl_struct_lds 355 dcl_struct_gds"),
    (Some(""), TYPELESS_UAV, "424 dcl_typeless_uav"),
    (Some(""), IMAGE_UAV, "221 dcl_uav"),
    (Some(""), TYPED_UAV, "423 dcl_typed_uav"),
    (Some(""), RESOURCE, "128 dcl_resource"),
    (Some("d"), INPUT, "126 dcl_input"),
    (Some("d"), &[control(Suffix(USAGES), 0..5), USAGE], "125 dcl_output"),

    // Arithmetic.
    (Some("ds"), &[], "1 abs 2 acos 4 asin 5 atan 48 flr 49 frc 71 mov 142 inot 154 inegate 168 ftoi 169 ftou 170 itof \
        171 utof 175 exp_vec 177 log_vec 180 round_nearest 181 round_neginf 182 round_plusinf 183 round_z 184 rsq_vec \
        185 sin_vec 186 cos_vec 187 sqrt_vec 191 dfrexp 194 d2f 195 f2d 197 dfrac 295 icbits 301 ubit_reverse 324 f2f16 \
        325 f162f 326 unpack0 327 unpack1 328 unpack2 329 unpack3 336 f_2_u4 340 dmov 342 dsqrt 415 i64negate \
        433 f2f16_near 434 f2f16_neg_inf 435 f2f16_plus_inf 439 frexp_exp 440 frexp_mant 441 dfrexp_exp 442 dfrexp_mant \
        443 dtoi 444 dtou 445 itod 446 utod 447 ftoi_rpi 448 ftoi_flr 550 dabs - dround_nearest - dround_z \
        - dround_plusinf - dround_neginf"),
    (Some("ds"), &[control(Suffix(&["_lo", "_hi", "_shi"]), 0..2)], "296 ffb"),
    (Some("ds"), ZERO_OP, "81 rcp 343 drcp 344 drsq 350 rcp_vec"),
    (Some("dss"), &[], "3 add 91 sub 143 ior 144 ixor 145 iadd 147 imax 148 imin 149 imul 150 imul_high 151 ieq 152 ige \
        153 ilt 155 ine 156 ishl 157 ishr 158 ushr 159 udiv 160 umod 162 umax 163 umin 164 ult 165 uge 166 umul \
        167 umul_high 172 iand - and 174 eq 176 ge 178 lt 179 ne 192 dadd 193 dmul 196 dldexp 203 dne 204 deq 205 dge \
        206 dlt 208 ddiv 297 icarry 298 iborrow 322 dmax 323 dmin 388 umul24 393 imul24 408 i64add 409 i64eq 410 i64ge \
        411 i64lt 412 i64max 413 i64min 414 i64ne 416 i64shl 417 i64shr 418 u64ge 419 u64lt 420 u64max 421 u64min \
        422 u64shr 425 imul24_high 426 umul24_high 436 i64mul 437 u64mul 438 fldexp 458 class 459 dclass 463 i64sub \
        464 i64div 465 u64div 466 i64mod 467 u64mod 479 dtrig_preop - div_precise - bfm - isub"),
    (Some("dss"), IEEE, "34 dp3 35 dp4 65 max 68 min 73 mul 188 dp2"),
    (Some("dss"), ZERO_OP, "32 div"),
    (Some("dsss"), &[], "63 lrp 146 imad 161 umad 173 cmov_logical 198 dmad 299 ibit_extract 300 ubit_extract 330 bitalign \
        331 bytealign 332 u4lerp 333 sad 334 sadhi 335 sad4 341 dmovc 387 umad24 389 fma 392 imad24 449 min3 450 med3 \
        451 max3 452 imin3 453 imed3 454 imax3 455 umin3 456 umed3 457 umax3 480 msad 481 qsad 482 mqsad - bfi"),
    (Some("dsss"), IEEE, "64 mad"),
    (Some("dssss"), &[], "317 ubit_insert"),

    // Buffers and counters.
    (Some("ds"), UAV, "224 uav_load 225 uav_raw_load 226 uav_struct_load 402 uav_byte_load 403 uav_short_load \
        404 uav_ubyte_load 405 uav_ushort_load 260 srv_raw_load 261 srv_struct_load"),
    (Some("dss"), UAV, "228 uav_raw_store 229 uav_struct_store 406 uav_byte_store 407 uav_short_store 244 uav_read_add \
        245 uav_read_sub 246 uav_read_rsub 247 uav_read_min 248 uav_read_max 249 uav_read_umin 250 uav_read_umax \
        251 uav_read_and 252 uav_read_or 253 uav_read_xor 254 uav_read_xchg 394 uav_read_uinc 395 uav_read_udec"),
    (Some("ss"), UAV, "227 uav_store 233 uav_add 234 uav_sub 235 uav_rsub 236 uav_min 237 uav_max 238 uav_umin \
        239 uav_umax 240 uav_and 241 uav_or 242 uav_xor 390 uav_uinc 391 uav_udec"),
    (Some("sss"), UAV, "243 uav_cmp"),
    (Some("dsss"), UAV, "255 uav_read_cmp_xchg"),
    (Some("ds"), ARENA, "231 uav_arena_load"),
    (Some("ss"), ARENA, "232 uav_arena_store"),
    (Some("d"), &[ID], "256 append_buf_alloc 257 append_buf_consume"),

    // LDS and GDS.
    (Some("ds"), SHARED, "264 lds_load 396 lds_load_byte 397 lds_load_short 398 lds_load_ubyte 399 lds_load_ushort \
        356 gds_load - gds_load_byte - gds_load_short - gds_load_ubyte - gds_load_ushort"),
    (Some("ss"), SHARED, "265 lds_store 400 lds_store_byte 401 lds_store_short 266 lds_add 267 lds_sub 268 lds_rsub \
        269 lds_min 270 lds_max 271 lds_umin 272 lds_umax 273 lds_and 274 lds_or 275 lds_xor 427 lds_inc 428 lds_dec \
        357 gds_store - gds_store_byte - gds_store_short 358 gds_add 359 gds_sub 360 gds_rsub 361 gds_inc 362 gds_dec \
        363 gds_min 364 gds_max 365 gds_umin 366 gds_umax 367 gds_and 368 gds_or 369 gds_xor"),
    (Some("dss"), SHARED, "219 lds_load_vec 277 lds_read_add 278 lds_read_sub 279 lds_read_rsub 280 lds_read_min \
        281 lds_read_max 282 lds_read_umin 283 lds_read_umax 284 lds_read_and 285 lds_read_or 286 lds_read_xor \
        287 lds_read_xchg 429 lds_read_inc 430 lds_read_dec 372 gds_read_add 373 gds_read_sub 374 gds_read_rsub \
        375 gds_read_inc 376 gds_read_dec 377 gds_read_min 378 gds_read_max 379 gds_read_umin 380 gds_read_umax \
        381 gds_read_and 382 gds_read_or 383 gds_read_xor 385 gds_read_xchg"),
    (Some("sss"), SHARED, "276 lds_cmp 371 gds_cmp 431 lds_mskor 370 gds_mskor"),
    (Some("dsss"), SHARED, "220 lds_store_vec 288 lds_read_cmp_xchg 386 gds_read_cmp_xchg 432 lds_read_mskor \
        384 gds_read_mskor"),

    // AMD spells an access to LDS otherwise than one to a UAV. Text may have either spelling for both.
    (Some("ds"), UAV, "- uav_load_byte - uav_load_short - uav_load_ubyte - uav_load_ushort"),
    (Some("ss"), UAV, "- uav_xchg - uav_inc - uav_dec"),
    (Some("dss"), UAV, "- uav_store_byte - uav_store_short - uav_store_ubyte - uav_store_ushort - uav_ubyte_store \
        - uav_ushort_store - uav_read_inc - uav_read_dec"),
    (Some("sss"), UAV, "- uav_cmp_xchg"),
    (Some("dsss"), UAV, "- uav_read_cmp"),
    (Some("ds"), SHARED, "- lds_byte_load - lds_short_load - lds_ubyte_load - lds_ushort_load"),
    (Some("ss"), SHARED, "- lds_byte_store - lds_short_store - lds_ubyte_store - lds_ushort_store - lds_store_ubyte \
        - lds_store_ushort - lds_xchg - lds_uinc - lds_udec"),
    (Some("dss"), SHARED, "- lds_read_uinc - lds_read_udec"),
    (Some("sss"), SHARED, "- lds_cmp_xchg"),
    (Some("dsss"), SHARED, "- lds_read_cmp"),

    // Images.
    (Some("ds"), SAMPLE, "136 sample 199 fetch4"),
    (Some("ds"), LOAD, "134 load"),

    // What only has a name here: Direct3D 9's instructions, those for graphics, and those of particular chips.
    (None, &[], "9 callnz 10 clamp 11 clg 12 cmov 13 cmp 14 colorclamp 18 cos 19 crs 20 dclarray 21 dcldef 22 dclpi \
        23 dclpin 24 dclpp 25 dclpt 26 dclv 27 dclvout 28 def 29 defb 30 det 31 dist 33 dp2add 36 dst 37 dsx 38 dsy \
        44 exn 45 exp 46 expp 47 faceforward 51 fwidth 53 ifnz 54 initv 55 kill 56 len 57 lit 58 ln 59 lod 60 log 61 logp \
        62 loop 66 memexport 67 memimport 69 mmul 70 mod 72 mova 74 noise 76 nrm 77 pireduce 78 pow 79 precomp 80 project \
        82 reflect 84 rnd 85 rsq 86 set 87 sgn 88 sin 89 sincos 90 sqrt 92 tan 93 texld 94 texldb 95 texldd 96 texldms \
        97 texweight 98 transpose 99 trc 100 dxsincos 120 dcl_input_primitive 122 dcl_max_output_vertex_count \
        123 dcl_odepth 124 dcl_output_topology 127 dcl_vprim 129 cut 132 emit 133 emit_then_cut 135 resinfo 137 sample_b \
        138 sample_g 139 sample_l 140 sample_c 141 sample_c_lz 189 invariant_move 190 scatter 200 sampleinfo 201 getlod \
        202 dcl_persistent 207 samplepos 209 dcl_shared_temp 210 init_shared_registers 215 dcl_lds_sharing_mode \
        216 lds_read_vec 217 lds_write_vec 289 cut_stream 290 emit_stream 291 emit_then_cut_stream 292 sample_c_l \
        293 sample_c_g 294 sample_c_b 302 dcl_num_icp 303 dcl_num_ocp 304 dcl_num_instances 305 hs_cp_phase \
        306 hs_fork_phase 307 hs_join_phase 308 endphase 309 dcl_ts_domain 310 dcl_ts_partition \
        311 dcl_ts_output_primitive 312 dcl_max_tessfactor 313 dcl_function_body 314 dcl_function_table \
        315 dcl_interface_ptr 316 fcall 318 bufinfo 319 fetch4c 320 fetch4po 321 fetch4poc 337 eval_snapped \
        338 eval_sample_index 339 eval_centroid 348 dcl_stream 349 dcl_global_flags 351 load_fptr 353 prefix \
        460 sample_return_code 461 cu_id 462 wave_id 470 init_semaphore 471 semaphore_signal 472 semaphore_wait \
        473 div_scale 474 div_fmas 475 div_fixup 476 ddiv_scale 477 ddiv_fmas 478 ddiv_fixup"),
];

/// No name has more bytes.
const LONGEST_NAME: usize = 32;

/// Each opcode, with its number if that is known.
static OPCODES: LazyLock<Vec<(Option<u32>, Opcode)>> = LazyLock::new(|| {
    let mut opcodes = Vec::new();
    for &(operands, settings, list) in ROWS {
        let fields: Vec<_> = list.split_whitespace().collect();
        for &[number, name] in fields.as_chunks().0 {
            opcodes.push((number.parse().ok(), Opcode { name, operands, settings }));
        }
    }
    opcodes
});

impl Opcode {
    /// The one whose tokens have `number`.
    pub fn numbered(number: u32) -> Option<&'static Opcode> {
        static BY_NUMBER: LazyLock<HashMap<u32, &Opcode>> =
            LazyLock::new(|| OPCODES.iter().filter_map(|(number, opcode)| Some(((*number)?, opcode))).collect());
        BY_NUMBER.get(&number).copied()
    }

    /// The one that `spelling` is, options and all, such as `uav_raw_load_id(11)_cached`.
    ///
    /// Nothing marks where a name ends and its options begin, so the longest name that the options suit is taken.
    pub fn spelled(spelling: &str) -> Option<&'static Opcode> {
        static BY_NAME: LazyLock<HashMap<&str, &Opcode>> =
            LazyLock::new(|| OPCODES.iter().map(|(_, opcode)| (opcode.name, opcode)).collect());
        (1..=spelling.len().min(LONGEST_NAME)).rev().find_map(|length| {
            let (name, options) = spelling.split_at_checked(length)?;
            BY_NAME.get(name).copied().filter(|opcode| opcode.takes(options))
        })
    }

    /// Whether `options` is nothing but options of its own, in any order and each at most once.
    fn takes(&self, mut options: &str) -> bool {
        let mut unused: Vec<_> = self.settings.iter().collect();
        while !options.is_empty() {
            let next = unused.iter().enumerate().find_map(|(at, setting)| Some((at, setting.form.skip(options)?)));
            let Some((at, rest)) = next else { return false };
            unused.remove(at);
            options = rest;
        }
        true
    }
}

impl Form {
    /// What is left of `text` after this option, if it starts with it.
    fn skip<'a>(&self, text: &'a str) -> Option<&'a str> {
        let bracketed = |suffix| text.strip_prefix(suffix)?.strip_prefix('(')?.split_once(')');
        match *self {
            Suffix(suffixes) => suffixes.iter().filter(|it| !it.is_empty()).find_map(|it| text.strip_prefix(it)),
            Number(suffix) | Offsets(suffix) => bracketed(suffix).map(|(_, rest)| rest),
            Word(suffix, words) => bracketed(suffix).filter(|(word, _)| words.contains(word)).map(|(_, rest)| rest),
            Noise => None,
        }
    }

    /// How the option is written if its bits are `value`, unless that means nothing.
    pub fn spell(&self, value: u32) -> Option<String> {
        let pick = |words: &[&'static str]| words.get(value as usize).copied().filter(|&word| word != "?");
        Some(match *self {
            Suffix(suffixes) => pick(suffixes)?.into(),
            Number(suffix) => format!("{suffix}({value})"),
            Word(_, words) if pick(words)?.is_empty() => String::new(),
            Word(suffix, words) => format!("{suffix}({})", pick(words)?),
            Offsets(suffix) => {
                let [x, y, z, _] = value.to_le_bytes().map(|halves| f32::from(halves.cast_signed()) / 2.0);
                format!("{suffix}({x:?},{y:?},{z:?})")
            }
            Noise => String::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_found_by_its_name_and_by_its_number() {
        assert!(ROWS.iter().all(|(_, _, list)| list.split_whitespace().count().is_multiple_of(2)));
        for (number, opcode) in &*OPCODES {
            assert!(Opcode::spelled(opcode.name).is_some_and(|found| std::ptr::eq(found, opcode)), "{opcode:?}");
            assert!(number.and_then(Opcode::numbered).is_none_or(|found| std::ptr::eq(found, opcode)), "{opcode:?}");
        }
    }

    #[test]
    fn text_takes_each_option_that_tokens_give() {
        for (_, opcode) in &*OPCODES {
            for Setting { form, .. } in opcode.settings {
                for option in (0..256).filter_map(|value| form.spell(value)) {
                    let found = Opcode::spelled(&format!("{}{option}", opcode.name));
                    assert_eq!(found.map(|found| found.name), Some(opcode.name), "{option}");
                }
            }
        }
    }
}
