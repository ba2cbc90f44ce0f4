//! Fuzz targets for everything that reads untrusted bytes. Each panics on a finding. `fuzz/run` runs them.

mod command;
mod patch;
mod policy;
mod receipt;
mod site;
mod table;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was sound enough to get past the reader's first checks.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 5] = [
    Target { name: "policy", run: policy::run, seeds: policy::seeds },
    Target { name: "table", run: table::run, seeds: table::seeds },
    Target { name: "command", run: command::run, seeds: command::seeds },
    Target { name: "patch", run: patch::run, seeds: patch::seeds },
    Target { name: "receipt", run: receipt::run, seeds: receipt::seeds },
];

#[cfg(test)]
mod tests {
    use super::*;

    /// A target whose seeds were all turned away at the door would run for hours and test nothing.
    #[test]
    fn seeds_get_past_the_first_checks_and_find_nothing() {
        for target in &TARGETS {
            let seeds = (target.seeds)();
            let sample: Vec<_> = seeds.iter().step_by(seeds.len().div_ceil(50)).collect();
            let deep = sample.iter().filter(|seed| (target.run)(seed)).count();
            assert!(deep * 4 > sample.len(), "{}: {deep} of {}", target.name, sample.len());
        }
    }
}
