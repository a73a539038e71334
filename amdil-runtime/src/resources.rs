//! What a driver made of a kernel.

/// What a kernel uses on one device. Only NVIDIA's drivers and Mesa's RADV say how many registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Machine registers for each work-item.
    pub registers: Option<u32>,
    /// The bytes that a work-item's instructions store to memory for want of registers.
    pub spill_bytes: Option<u32>,
    /// Bytes of LDS for each group, with any that amdil adds.
    pub lds_bytes: u64,
}

impl Resources {
    /// Where no driver has said anything.
    pub(crate) fn as_declared(lds_bytes: u64) -> Resources {
        Resources { lds_bytes, ..Resources::default() }
    }

    /// From what `ptxas` writes in a build's log.
    pub(crate) fn from_log(log: &str, lds_bytes: u64) -> Resources {
        let before = |phrase: &str| log.split_once(phrase)?.0.split_whitespace().next_back()?.parse().ok();
        Resources { registers: before(" registers"), spill_bytes: before(" bytes spill stores"), lds_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::Resources;

    #[test]
    fn a_log_is_read() {
        let log = "ptxas .  8 bytes stack frame, 12 bytes spill stores, 20 bytes spill loads\nptxas info : Used 64 registers, used 1 barriers";
        assert_eq!(Resources::from_log(log, 5), Resources { registers: Some(64), spill_bytes: Some(12), lds_bytes: 5 });
        assert_eq!(Resources::from_log("", 0), Resources::default());
    }
}
