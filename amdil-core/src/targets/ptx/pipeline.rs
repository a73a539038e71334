//! PTX for gates, the copy engine and the rest of a pipeline. One work-item, which `elect` picks, acts for its wave.

use super::{Writer, braced, slot_name};
use crate::ir::{Access, Input, LINE_BYTES, Lanes, Pipeline, Program, SlotId, TEAM_SIZE, TileCopy};
use crate::lower::Feature;
use crate::types::Scalar;

/// The register with the address of the map by which `rows` of `view` are moved at once.
pub(super) fn map_register(program: &Program, view: SlotId, rows: u32) -> String {
    format!("%{}_by{rows}", slot_name(program, view))
}

impl Writer<'_> {
    pub(super) fn pipeline(&mut self, step: &Pipeline) {
        self.uses(if matches!(step, Pipeline::TeamBarrier) { Feature::TeamBarrier } else { Feature::Gates });
        match step {
            Pipeline::Reset { gate } => {
                let arrivals = self.program.slots[gate.slot.0].arrivals().expect("it is a gate").to_string();
                let at = self.address(gate).at(0);
                self.emit("mbarrier.init.shared::cta.b64", &[&at, &arrivals]);
            }
            Pipeline::Arrive { gate } => {
                let (at, is_elected) = (self.address(gate).at(0), self.elected());
                self.emit(&format!("@{is_elected} mbarrier.arrive.shared::cta.b64"), &["_", &at]);
            }
            Pipeline::Await { gate, openings } => self.await_gate(gate, *openings),
            Pipeline::TeamBarrier => self.team_barrier(),
            Pipeline::Load { copy, gate } => self.for_wave(|this| this.load_tile(copy, gate)),
            Pipeline::Store { copy } => self.for_wave(|this| this.store_tile(copy)),
            Pipeline::StoreWait(left) => {
                self.code.line(format!("cp.async.bulk.wait_group.read {left};"));
                self.code.line("bar.warp.sync -1;");
            }
            Pipeline::Product(product) => self.product(product),
            Pipeline::ProductWait(left) => self.code.line(format!("wgmma.wait_group.sync.aligned {left};")),
            Pipeline::Registers(count) => {
                let way = if *count < self.program.registers_before_roles() { "dec" } else { "inc" };
                self.code.line(format!("setmaxnreg.{way}.sync.aligned.u32 {count};"));
            }
        }
    }

    /// Waits for the wave, and gives a predicate that holds for one of its work-items, always the same.
    fn elected(&mut self) -> String {
        let is_elected = self.temporary(Scalar::Bool);
        self.code.line("bar.warp.sync -1;");
        self.code.line(format!("elect.sync _|{is_elected}, -1;"));
        is_elected
    }

    fn for_wave(&mut self, work: impl FnOnce(&mut Self)) {
        let (is_elected, label) = (self.elected(), self.label());
        self.code.line(format!("@!{is_elected} bra $after{label};"));
        work(self);
        self.code.line(format!("$after{label}:"));
    }

    /// The hardware keeps only whether a gate has opened an odd or an even number of times. It is told the last that
    /// must be over, counting from 0.
    fn await_gate(&mut self, gate: &Access, openings: Lanes) {
        let (at, label) = (self.address(gate).at(0), self.label());
        let last = self.computed("not.b32", Scalar::U32, &[&self.register(openings, 0)]);
        let parity = self.computed("and.b32", Scalar::U32, &[&last, "1"]);
        self.code.line(format!("$loop{label}:"));
        let is_open = self.computed("mbarrier.try_wait.parity.shared::cta.b64", Scalar::Bool, &[&at, &parity]);
        self.code.line(format!("@!{is_open} bra $loop{label};"));
    }

    /// Barrier 0 is the group's.
    fn team_barrier(&mut self) {
        let (lid, [width, height, _]) = (self.registers(self.input(Input::Lid)), self.program.group);
        let row = self.computed("mad.lo.u32", Scalar::U32, &[&lid[2], &height.to_string(), &lid[1]]);
        let place = self.computed("mad.lo.u32", Scalar::U32, &[&row, &width.to_string(), &lid[0]]);
        let team = self.computed("shr.u32", Scalar::U32, &[&place, &TEAM_SIZE.ilog2().to_string()]);
        let barrier = self.computed("add.u32", Scalar::U32, &[&team, "1"]);
        self.emit("bar.sync", &[&barrier, &TEAM_SIZE.to_string()]);
    }

    /// For each panel of `copy`, the address in LDS and the place in the view.
    fn panels(&mut self, copy: &TileCopy) -> Vec<[String; 2]> {
        let (tile, start, mut at) =
            (copy.lds.tile, self.indexed(&copy.lds.access, Scalar::U32), self.registers(copy.at));
        let (map, first_column) = (map_register(self.program, copy.view, tile.rows), at[0].clone());
        let panel = |number: u32| {
            at[0] = self.computed("add.u32", Scalar::U32, &[&first_column, &(number * tile.line()).to_string()]);
            [format!("[{start}+{}]", number * tile.rows * LINE_BYTES), format!("[{map}, {}]", braced(&at))]
        };
        (0..tile.panels()).map(panel).collect()
    }

    fn load_tile(&mut self, copy: &TileCopy, gate: &Access) {
        const LOAD: &str = "cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::complete_tx::bytes";
        let gate = self.address(gate).at(0);
        self.emit("mbarrier.arrive.expect_tx.shared::cta.b64", &["_", &gate, &copy.lds.tile.bytes().to_string()]);
        for [in_lds, in_view] in self.panels(copy) {
            self.emit(LOAD, &[&in_lds, &in_view, &gate]);
        }
    }

    fn store_tile(&mut self, copy: &TileCopy) {
        for [in_lds, in_view] in self.panels(copy) {
            self.emit("cp.async.bulk.tensor.4d.global.shared::cta.tile.bulk_group", &[&in_view, &in_lds]);
        }
        self.code.line("cp.async.bulk.commit_group;");
    }
}
