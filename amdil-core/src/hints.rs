//! What to tell someone who has written a word that amdil does not have.
//!
//! Instructions have short names that lie close together, and a near one usually means something else: `TAN` is no
//! slip for `TANH`. So a word from another language is looked up here and gets a true answer. Beyond that, only what a
//! finger can do to a name counts as a slip.

/// Words in lower case with spaces between them, and the answer to any of them.
type Answers = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const STATEMENTS: Answers = &[
    ("return exit", "did you mean `RET`?"),
    ("let var", "declare a register with `REG name: type`"),
    ("shared", "declare it with `LDS name: [T; N]`"),
    ("local", "what a group shares is `LDS name: [T; N]`, and what a work-item has alone is `PRIVATE name: [T; N]`"),
    ("scratch alloca", "declare it with `PRIVATE name: [T; N]`"),
    ("constant static", "declare it with `CONST name: [T; N] = ..`, and read it with `LOAD(name) d, i`"),
    ("fn func device macro", "write `DEF name(a, b) { }`, which expands in place"),
    ("bra goto jmp jump", "there are no jumps; use `IF`, `WHILE`, `FOR`, `BREAK` and `CONTINUE`"),
    ("printf print_ln println", "write `PRINT \"a = {}\", a`"),
    ("syncthreads sync_threads sync bar work_group_barrier s_barrier group_barrier", "`BARRIER` waits for the group"),
    ("syncwarp sync_warp warp_barrier warp_sync wave_sync sub_group_barrier subgroup_barrier", "`WAVE_BARRIER` waits for the wave"),
    ("grid_sync sync_grid", "`GRID_BARRIER` waits for all groups of a `#[resident]` kernel"),
    ("threadfence threadfence_block threadfence_system membar mem_fence wave_fence", "write `FENCE`, or give the access `.acquire` or `.release`"),
    ("shfl shuffle wave_shfl sub_group_shuffle sub_group_broadcast wave_broadcast readlane", "write `WAVE_SHUFFLE d, s, lane`"),
    ("shfl_xor wave_shuffle_xor sub_group_shuffle_xor", "write `XOR lane, LANE, mask`, and then `WAVE_SHUFFLE d, s, lane`"),
    ("shfl_up shfl_down wave_shuffle_up wave_shuffle_down", "work out the lane from `LANE`, and write `WAVE_SHUFFLE d, s, lane`. `WAVE_ADD` and `WAVE_SCAN` do whole sums"),
    ("ballot sub_group_ballot activemask", "write `WAVE_BALLOT d, cond`"),
    ("vote", "the votes are `WAVE_BALLOT`, `WAVE_ANY` and `WAVE_ALL`"),
    ("any sub_group_any", "write `WAVE_ANY d, cond`"),
    ("all sub_group_all", "write `WAVE_ALL d, cond`"),
    ("match match_any", "write `WAVE_MATCH d, s`"),
    ("redux reduce_add reduce_min reduce_max wave_sum sub_group_reduce_add sub_group_reduce_min sub_group_reduce_max", "a wave has `WAVE_ADD`, `WAVE_MIN` and `WAVE_MAX`"),
    ("wave_mul wave_and wave_or wave_xor", "a wave has `WAVE_ADD`, `WAVE_MIN` and `WAVE_MAX`, and on `bool`s `WAVE_ANY` and `WAVE_ALL`; build others from `WAVE_SHUFFLE`"),
    ("scan sub_group_scan_inclusive_add", "write `WAVE_SCAN d, s`"),
    ("ld ldg read vload vload2 vload4 vload8 vload16", "write `LOAD(m) d, index`"),
    ("st stg sts write vstore vstore2 vstore4 vstore8 vstore16", "write `STORE(m) index, s`"),
    ("atomic_load", "write `LOAD.relaxed` or `LOAD.acquire`"),
    ("atomic_store", "write `STORE.relaxed` or `STORE.release`"),
    ("atom red atomic", "the atomics are `ATOMIC_ADD`, `_MIN`, `_MAX`, `_AND`, `_OR`, `_XOR`, `_XCHG` and `_CAS`"),
    ("atomicadd atom_add atomic_fetch_add", "write `ATOMIC_ADD(m) old, index, s`"),
    ("atomicmin atomicmax", "write `ATOMIC_MIN(m) old, index, s`, or `ATOMIC_MAX`"),
    ("atomicand atomicor atomicxor", "write `ATOMIC_AND(m) old, index, s`, or `ATOMIC_OR` or `ATOMIC_XOR`"),
    ("atomicsub atomic_sub atomic_dec", "add the negative, as in `ATOMIC_ADD(m) old, index, -s`"),
    ("atomic_inc", "write `ATOMIC_ADD(m) old, index, 1`"),
    ("atomicexch atomic_exch atomic_exchange atomic_swap", "write `ATOMIC_XCHG(m) old, index, s`"),
    ("atomiccas atomic_cmpxchg cas cmpxchg", "write `ATOMIC_CAS(m) old, index, expected, new`"),
    ("cp memcpy_async async_work_group_copy", "write `ASYNC_COPY(m) index, source, from, count`"),
    ("wmma", "write `MMA d, a, b, c`"),
    ("wgmma", "write `TEAM_MMA d, a, b`, and then `TEAM_WAIT`"),
    ("mbarrier wait try_wait", "declare `LDS gate: [Gate<N>; 1]`, and write `ARRIVE gate[0]` and `AWAIT gate[0], count`"),
    ("tma tma_load tma_store", "write `TILE_LOAD tile, view, at, gate` or `TILE_STORE view, at, tile`"),
    ("setmaxnreg", "write `ROLE first..end REGISTERS count { }`"),
    ("stmatrix", "write `MATRIX_STORE(m) index, stride, s`"),
    ("ldmatrix", "write `MATRIX_LOAD(m) d, index, stride`"),
    ("adc addcc add_cc addx", "write `ADDC d, out, a, b, in`"),
    ("sbb sbc subb subcc sub_cc", "write `SUBC d, out, a, b, in`"),
    ("mult mullo mul_lo imul fmul", "write `MUL d, a, b`"),
    ("mul_hi umulhi umul64hi", "write `MULHI d, a, b`"),
    ("madhi mad_hi", "write `MADC.hi d, _, a, b, c, false`"),
    ("fmaf ffma fmad", "write `FMA d, a, b, c`"),
    ("mod fmod", "write `REM d, a, b`"),
    ("fmin fminf", "write `MIN d, a, b`"),
    ("fmax fmaxf", "write `MAX d, a, b`"),
    ("fabs fabsf", "write `ABS d, a`"),
    ("clamp sat saturate", "write `MAX` and then `MIN`"),
    ("setp cmp", "the comparisons are `EQ`, `NE`, `LT`, `LE`, `GT` and `GE`"),
    ("neq", "write `NE d, a, b`"),
    ("selp sel cmov", "write `SELECT d, cond, a, b`"),
    ("move", "write `MOV d, a`"),
    ("convert cast", "`CVT.type d, a` converts a value, and `BITCAST.type d, a` keeps its bits"),
    ("nand nor xnor", "follow `AND`, `OR` or `XOR` with `NOT`"),
    ("sar asr ashr sra lsr lshr srl", "write `SHR`, which keeps the sign of a signed type only"),
    ("sal lsl sll", "write `SHL d, a, count`"),
    ("rol ror rotate shf funnelshift_l funnelshift_r", "the rotations are `ROTL` and `ROTR`"),
    ("popc popcount popcll", "write `POPCNT d, a`"),
    ("ffs", "`CTZ d, a` counts trailing zeros, which is one less"),
    ("bfe", "write `SHR` and then `AND`"),
    ("prmt byte_perm", "write `PERMUTE d, a, b, selector`"),
    ("dp4a dot4a", "write `DOT4 d, a, b, c`"),
    ("rint", "write `ROUND d, a`"),
    ("recip", "write `RCP d, a`"),
    ("rsq rsqrtf", "write `RSQRT d, a`"),
    ("ex2 exp2f", "write `EXP2 d, a`"),
    ("lg2 log2f", "write `LOG2 d, a`"),
    ("ln logf", "write `LOG d, a`"),
    ("log10 exp10", "scale `LOG2` or `EXP2` by a constant"),
    ("pow powf", "write `LOG2`, `MUL` and `EXP2`"),
    ("tan", "divide `SIN` by `COS`"),
    ("sinh cosh", "build it from `EXP`"),
    ("sincos", "write `SIN` and `COS`"),
    ("fdividef native_divide native_recip native_sqrt native_rsqrt native_exp2 native_log2", "add `.fast` to the instruction, as in `DIV.fast d, a, b`"),
];

const OPERANDS: Answers = &[
    ("threadidx tid get_local_id local_id", "`LID.x` is the work-item's index in its group"),
    ("blockidx ctaid get_group_id group_id", "`GROUP.x` is the group's index"),
    ("blockdim ntid get_local_size local_size", "the group's size is what `#[group(..)]` says; give it a `CONST`"),
    ("griddim nctaid get_num_groups num_groups", "`GROUPS.x` is the number of groups"),
    ("get_global_id global_id", "`GID.x` is the work-item's index in the launch"),
    ("get_global_size global_size", "`RANGE.x` is the number of work-items"),
    ("laneid lane_id get_sub_group_local_id", "`LANE` is the work-item's place in its wave"),
    ("warpid warp_id warp get_sub_group_id", "`WAVE` is the wave's place in its group"),
    ("warpgroup warp_group", "`TEAM` says which run of 128 work-items this one is in"),
    ("warpsize warp_sz warp_size wave_size get_sub_group_size", "a wave has 32 work-items on every device"),
];

/// Each word is an instruction and a modifier, or a modifier of any.
const MODIFIERS: Answers = &[
    ("mul.hi", "write `MULHI d, a, b`"),
    ("mad.hi", "write `MADC.hi d, _, a, b, c, false`"),
    ("add.cc", "write `ADDC d, out, a, b, in`"),
    ("sub.cc", "write `SUBC d, out, a, b, in`"),
    ("mad.cc", "write `MADC d, out, a, b, c, in`"),
    ("cc", "a carry is an operand here, and `_` drops it"),
    ("approx ftz fast", "`DIV`, `SQRT`, `RCP`, `RSQRT`, `EXP2`, `LOG2` and `TANH` have a `.fast` form"),
    ("wide", "widen the operands with `CVT` first"),
    ("sat", "follow it with `MAX` and `MIN`"),
    ("lo rn", "that is what it does already"),
];

fn answer(answers: Answers, word: &str) -> Option<&'static str> {
    let word = word.to_ascii_lowercase();
    // As in CUDA's `__shfl_sync`.
    let bare = word.trim_matches('_').trim_end_matches("_sync");
    let is_among = |words: &str| words.split(' ').any(|own| own == word || own == bare);
    answers.iter().find(|(words, _)| is_among(words)).map(|&(_, answer)| answer)
}

/// How amdil says what `word` says at the start of a statement in CUDA, PTX, OpenCL C or Rust.
pub(crate) fn for_statement(word: &str) -> Option<&'static str> {
    let lower = word.to_ascii_lowercase();
    answer(STATEMENTS, word).or_else(|| answer(STATEMENTS, lower.strip_prefix("vec")?))
}

/// The same for an operand.
pub(crate) fn for_operand(word: &str) -> Option<&'static str> {
    answer(OPERANDS, word)
}

/// The same for a `modifier` that `mnemonic` does not have.
pub(crate) fn for_modifier(mnemonic: &str, modifier: &str) -> Option<&'static str> {
    answer(MODIFIERS, &format!("{mnemonic}.{modifier}")).or_else(|| answer(MODIFIERS, modifier))
}

/// Whether `word` is `mnemonic` after one slip of a finger. Both are in upper case.
pub(crate) fn is_slip_for(word: &str, mnemonic: &str) -> bool {
    /// A part this long is still known by its other letters.
    const LONG: usize = 6;
    if word.replace('_', "") == mnemonic.replace('_', "") {
        return true;
    }
    if word.len().abs_diff(mnemonic.len()) > 1 || strsim::osa_distance(word, mnemonic) > 1 {
        return false;
    }
    fn parts(name: &str) -> std::str::Split<'_, char> {
        name.strip_prefix("VEC").unwrap_or(name).split('_')
    }
    let Some((typed, meant)) = parts(word).zip(parts(mnemonic)).find(|(typed, meant)| typed != meant) else {
        return true;
    };
    let lacks = |text: &str, letters: &str| letters.chars().find(|&letter| !text.contains(letter));
    let is_dropped_vowel =
        (2..meant.len()).contains(&typed.len()) && lacks(typed, meant).is_some_and(|it| "AEIOU".contains(it));
    // Two letters are swapped, or one is doubled.
    let has_same_letters = lacks(typed, meant).is_none() && lacks(meant, typed).is_none();
    meant.len() >= LONG || has_same_letters || is_dropped_vowel
}
