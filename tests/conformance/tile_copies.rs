//! Copies between tiles and views.

use amdil::{Device, FaultKind, Result, Scalar, TileView, TileViewMut, kernel};

use crate::support::{fault, on_all_but_catalyst, takes_slow_builds, with_older_chips};

kernel! {
    /// Moves a tile of 16 rows and 256 bytes from one place to another, which is `GROUP.x` further along the last axis.
    #[group(64)]
    fn shift<T in [u8, u16, u32, u64]>(
        number: u32, from: u32x4, to: u32x4, source: &TileView<T>, dest: &mut TileView<T>
    ) {
        LDS tiles: [Tile<T, 16, 2048 / T::BITS>; 2], full: [Gate<1>; 1]
        IF WAVE == 0 {
            TILE_LOAD tiles[number], source, from, full[0]
        } ELSE {
            VECMOV R0, to
            ADD R0.w, R0.w, GROUP.x
            AWAIT full[0], 1
            TILE_STORE dest, R0, tiles[number]
        }
    }
}

/// An array of 2 × 3 × 21 rows of 304 bytes, with gaps, and its axes in another order in memory.
struct Array {
    sizes: [usize; 4],
    strides: [usize; 4],
    start: usize,
    len: usize,
}

impl Array {
    fn of<T>() -> Array {
        let chunk = 16 / size_of::<T>();
        let strides = [21 * 3 * 20 * chunk + chunk, 20 * chunk, 3 * 20 * chunk, 1];
        Array { sizes: [2, 3, 21, 19 * chunk], strides, start: chunk, len: 2 * strides[0] + chunk }
    }

    /// The index of the element at a kernel's coordinates, if that is inside.
    fn index(&self, [x, y, z, w]: [usize; 4]) -> Option<usize> {
        let at = [w, z, y, x];
        let is_inside = at.iter().zip(self.sizes).all(|(&coordinate, size)| coordinate < size);
        is_inside.then(|| self.start + at.iter().zip(self.strides).map(|(at, stride)| at * stride).sum::<usize>())
    }
}

/// Coordinates count chunks along x here. It gives what `dest` then holds, and what it should if the tile's number is good.
fn shifted<T>(device: &Device, number: u32, mut places: [[u32; 4]; 2]) -> Result<[Vec<T>; 2]>
where
    T: Scalar + From<u8> + ShiftGenerics,
{
    places.iter_mut().for_each(|place| place[0] *= 16 / size_of::<T>() as u32);
    let array = Array::of::<T>();
    let values = Vec::from_iter((0..array.len).map(|at| T::from((at % 251) as u8 + 2)));
    let mut expected = vec![T::from(1); array.len];
    let (source, mut dest) = (device.upload(&values)?, device.upload(&expected)?);
    let (from, mut to) = (source.slice(array.start..)?, dest.slice_mut(array.start..)?);
    let from = TileView::strided(&from, array.sizes, array.strides)?;
    let mut to = TileViewMut::strided(&mut to, array.sizes, array.strides)?;
    shift::<T>(device, 128, number, places[0], places[1], &from, &mut to)?;
    for (group, row, column) in (0..32 * 256 / size_of::<T>()).map(|at| (at % 2, at / 2 % 16, at / 32)) {
        let [from, mut to] = places.map(|[x, y, z, w]| [x as usize + column, y as usize + row, z as usize, w as usize]);
        to[3] += group;
        if let Some(to) = array.index(to) {
            expected[to] = array.index(from).map_or(T::from(0), |from| values[from]);
        }
    }
    if number > 1 {
        assert!(matches!(fault(device).kind, FaultKind::OutOfRange { len: 2, .. }));
    }
    Ok([dest.to_vec()?, expected])
}

fn at_every_edge<T>(device: &Device) -> Result<()>
where
    T: Scalar + From<u8> + ShiftGenerics + PartialEq,
{
    let cases = [
        (1, [[1, 2, 1, 1], [2, 3, 2, 0]]),
        (0, [[9, 11, 2, 0], [0, 0, 0, 0]]),
        (0, [[0, 0, 0, 0], [12, 14, 1, 1]]),
        (1, [[0, 0, 3, 0], [1, 1, 0, 0]]),
        (1, [[0, u32::MAX - 3, 0, 0], [1, 1, 0, 0]]),
        (1, [[0, 0, 0, 0], [0, u32::MAX - 3, 0, 0]]),
        (7, [[1, 2, 1, 1], [2, 3, 2, 0]]),
    ];
    for (number, places) in cases {
        let [found, expected] = shifted::<T>(device, number, places)?;
        assert!(found == expected, "{} bytes, {places:?}", size_of::<T>());
    }
    Ok(())
}

#[test]
fn a_tile_gets_zeros_from_outside_its_view_and_writes_nothing_there() {
    on_all_but_catalyst("`TileView`", |device| {
        for device in &with_older_chips(device) {
            at_every_edge::<u16>(device)?;
            if takes_slow_builds(device) {
                at_every_edge::<u8>(device)?;
                at_every_edge::<u32>(device)?;
                at_every_edge::<u64>(device)?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_column_inside_a_chunk_faults() {
    on_all_but_catalyst("`TileView`", |device| {
        let (source, mut dest) = (device.upload(&Vec::from_iter(0..16u16))?, device.zeros(16)?);
        let (from, mut to) = (TileView::new(&source, [1, 16])?, TileViewMut::new(&mut dest, [1, 16])?);
        shift::<u16>(device, 128, 0, [11, 0, 0, 0], [0; 4], &from, &mut to)?;
        assert!(fault(device).to_string().contains("multiple of 16 bytes"));
        assert_eq!(dest.to_vec()?[..9], [8, 9, 10, 11, 12, 13, 14, 15, 0]);
        Ok(())
    });
}

#[test]
fn a_load_that_nobody_awaits_does_not_reach_the_next_group() {
    kernel! {
        /// Each group checks that its LDS keeps what it wrote, and then leaves while its loads are on their way.
        #[group(32)]
        fn leave(source: &TileView<u32>, changed: &mut [u32]) {
            LDS tiles: [Tile<u32, 64, 32>; 2], words: [u32; 4096] IN tiles, full: [Gate<3>; 1]
            FOR i IN LANE..4096 STEP 32 { STORE(words) i, 0 }
            WAVE_BARRIER
            FOR i IN LANE..4096 STEP 32 {
                XOR R0.x, i, 1
                LOAD(words) R0.x, R0.x
                IF R0.x != 0 { ATOMIC_ADD(changed) _, 0, 1 }
            }
            MOV R0.x, 0
            MUL R0.y, GROUP.x, 64
            UNROLL number IN 0..2 { TILE_LOAD tiles[number], source, R0.xy, full[0] }
        }
    }
    on_all_but_catalyst("Catalyst", |device| {
        if !takes_slow_builds(device) {
            return Ok(());
        }
        let groups = if device.limits().has_tile_copies { 20_000 } else { 4 };
        let (source, mut changed) = (device.upload(&vec![1; groups * 2048])?, device.zeros(1)?);
        leave(device, 32 * groups, &TileView::new(&source, [64 * groups, 32])?, &mut changed)?;
        assert_eq!(changed.to_vec()?, [0]);
        Ok(())
    });
}
