//! What the sanitizer remembers about LDS that has tiles, and the rule by which a copy or a product races.
//!
//! A copy or a product touches whole *pages* of 1,024 bytes. So it conflicts with an ordinary access just if that is in one
//! of its pages, and it is enough to keep each wave's latest access of each kind to each page. No race with one is missed.
//! Races between two ordinary accesses are left to the history of the elements.
//!
//! A load of a tile lasts until its gate opens. A product or a store reads until its wave waits for it, and then counts as
//! a read at that time.

use std::ops::Range;

use amdil_core::ir::{Program, Slot, WAVE_SIZE};

use crate::shadow::Stamp;

pub const PAGE_BYTES: usize = Slot::TILE_ALIGNMENT as usize;

/// What the wave that is making an access knows to have happened.
pub trait Knowledge {
    /// Whether the access `earlier` is ordered before it.
    fn follows(&self, earlier: Stamp) -> bool;
    /// Whether `gate` has opened so many times.
    fn is_open(&self, gate: usize, openings: u32) -> bool;
}

/// Some pages of the slot that owns their memory.
#[derive(Clone, PartialEq)]
pub struct Pages {
    pub owner: usize,
    pub range: Range<usize>,
}

/// A load of a tile, which has ended once its `gate` has had so many `openings`.
#[derive(Clone, Copy)]
pub struct Load {
    pub stamp: Stamp,
    pub gate: usize,
    pub openings: u32,
}

/// What reads a tile while its wave goes on. Each kind has a wait of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Product,
    Store,
}

struct Reading {
    reader: Reader,
    stamp: Stamp,
    pages: Pages,
    /// How many of that kind its wave has started since.
    age: u32,
}

/// Each list has the latest of each wave.
#[derive(Clone)]
struct Page {
    reads: Vec<Option<Stamp>>,
    writes: Vec<Option<Stamp>>,
    readings: Vec<Option<Stamp>>,
    load: Option<Load>,
}

fn unordered(earlier: &[Option<Stamp>], now: &impl Knowledge) -> Option<Stamp> {
    earlier.iter().flatten().copied().find(|&stamp| !now.follows(stamp))
}

impl Page {
    fn load_in_flight(&self, now: &impl Knowledge) -> Option<Stamp> {
        self.load.filter(|load| !now.is_open(load.gate, load.openings)).map(|load| load.stamp)
    }
}

/// Each method that records an access gives an earlier one that races with it, if there is one.
#[derive(Default)]
pub struct TileHistory {
    /// For each slot, its pages if it owns memory with tiles.
    pages: Vec<Vec<Page>>,
    running: Vec<Reading>,
}

impl TileHistory {
    pub fn new(program: &Program) -> TileHistory {
        let pages_of = |slot: &Slot| {
            let Some((bytes, _)) = slot.lds_layout().filter(|_| slot.has_tiles) else { return Vec::new() };
            let nobody = vec![None; program.group_size().div_ceil(WAVE_SIZE) as usize];
            let page = Page { reads: nobody.clone(), writes: nobody.clone(), readings: nobody, load: None };
            vec![page; (bytes as usize).div_ceil(PAGE_BYTES)]
        };
        TileHistory { pages: program.slots.iter().map(pages_of).collect(), running: Vec::new() }
    }

    fn reader_of(&self, owner: usize, page: usize, now: &impl Knowledge) -> Option<Stamp> {
        let is_there = |reading: &&Reading| reading.pages.owner == owner && reading.pages.range.contains(&page);
        let running = self.running.iter().find(is_there).map(|reading| reading.stamp);
        running.or_else(|| unordered(&self.pages[owner][page].readings, now))
    }

    /// An ordinary read.
    pub fn read(&mut self, owner: usize, page: usize, stamp: Stamp, now: &impl Knowledge) -> Option<Stamp> {
        let page = &mut self.pages[owner][page];
        page.reads[stamp.wave()] = Some(stamp);
        page.load_in_flight(now)
    }

    /// An ordinary write.
    pub fn write(&mut self, owner: usize, page: usize, stamp: Stamp, now: &impl Knowledge) -> Option<Stamp> {
        self.note_write(owner, page, stamp);
        self.pages[owner][page].load_in_flight(now).or_else(|| self.reader_of(owner, page, now))
    }

    /// Makes `stamp` its wave's latest write, as at the end of an `ASYNC_COPY`.
    pub fn note_write(&mut self, owner: usize, page: usize, stamp: Stamp) {
        self.pages[owner][page].writes[stamp.wave()] = Some(stamp);
    }

    pub fn load(&mut self, Pages { owner, range }: Pages, load: Load, now: &impl Knowledge) -> Option<Stamp> {
        let rival = range.clone().find_map(|number| {
            let page = &self.pages[owner][number];
            (self.reader_of(owner, number, now))
                .or_else(|| unordered(&page.reads, now))
                .or_else(|| unordered(&page.writes, now))
                .or_else(|| page.load_in_flight(now))
        });
        self.pages[owner][range].iter_mut().for_each(|page| page.load = Some(load));
        rival
    }

    /// Counts the start of another product or store by `wave`, whose tiles are then given to `start_reading`.
    pub fn start(&mut self, reader: Reader, wave: usize) {
        self.running.iter_mut().filter(|it| it.reader == reader && it.stamp.wave() == wave).for_each(|it| it.age += 1);
    }

    pub fn start_reading(&mut self, reader: Reader, pages: Pages, stamp: Stamp, now: &impl Knowledge) -> Option<Stamp> {
        let touched = &self.pages[pages.owner][pages.range.clone()];
        let rival = touched.iter().find_map(|page| page.load_in_flight(now).or_else(|| unordered(&page.writes, now)));
        // The later of two ends last, so a loop that never waits does not make the list grow.
        self.running.retain(|it| !(it.reader == reader && it.stamp.wave() == stamp.wave() && it.pages == pages));
        self.running.push(Reading { reader, stamp, pages, age: 0 });
        rival
    }

    /// Ends, at `time`, all but the latest `left` products or stores of `wave`.
    pub fn end_readings(&mut self, reader: Reader, wave: usize, left: u32, time: u32) {
        let has_ended = |it: &mut Reading| it.reader == reader && it.stamp.wave() == wave && it.age >= left;
        for Reading { stamp, pages, .. } in self.running.extract_if(.., has_ended) {
            self.pages[pages.owner][pages.range].iter_mut().for_each(|page| page.readings[wave] = Some(stamp.at(time)));
        }
    }
}
