//! Fuzz targets for everything that reads untrusted bytes. Each panics on a finding. `fuzz/run` runs them.

mod scratch;
mod site;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was sound enough to get past the reader's first checks.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Each of these modules is a target of its name, with a `run` and its `seeds`. rustfmt would not find modules that a
/// macro declares.
macro_rules! targets {
    ($($(#[$only:meta])? $name:ident),+ $(,)?) => {
        pub static TARGETS: &[Target] =
            &[$($(#[$only])? Target { name: stringify!($name), run: $name::run, seeds: $name::seeds }),+];
    };
}

mod amounts;
mod command;
#[cfg(target_os = "linux")]
mod dbus;
#[cfg(target_os = "linux")]
mod docker_http;
#[cfg(target_os = "linux")]
mod docker_json;
mod front_matter;
#[cfg(target_os = "linux")]
mod gate_chain;
#[cfg(target_os = "linux")]
mod gate_submission;
mod globs;
mod host_calls;
mod host_settings;
mod import;
mod include;
mod journal;
mod log;
mod mountinfo;
mod packages;
mod patch;
mod plain_line;
mod policy;
#[cfg(target_os = "linux")]
mod proc_status;
mod proxy;
mod receipt;
mod routed_job;
mod routed_program;
mod table;
mod zsh;

targets![
    amounts,
    command,
    #[cfg(target_os = "linux")]
    dbus,
    #[cfg(target_os = "linux")]
    docker_http,
    #[cfg(target_os = "linux")]
    docker_json,
    front_matter,
    #[cfg(target_os = "linux")]
    gate_chain,
    #[cfg(target_os = "linux")]
    gate_submission,
    globs,
    host_calls,
    host_settings,
    import,
    include,
    journal,
    log,
    mountinfo,
    packages,
    patch,
    plain_line,
    policy,
    #[cfg(target_os = "linux")]
    proc_status,
    proxy,
    receipt,
    routed_job,
    routed_program,
    table,
    zsh,
];

fn seeds_of(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| Vec::from(*text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A target whose seeds were all turned away at the door would run for hours and test nothing.
    #[test]
    fn seeds_get_past_the_first_checks_and_find_nothing() {
        let replay = |target: &Target| {
            let seeds = (target.seeds)();
            let sample: Vec<_> = seeds.iter().step_by(seeds.len().div_ceil(50)).collect();
            let deep = sample.iter().filter(|seed| (target.run)(seed)).count();
            assert!(deep * 4 > sample.len(), "{deep} of {}", sample.len());
        };
        for target in TARGETS {
            let thread = std::thread::Builder::new().name(target.name.into()).stack_size(8 << 20);
            thread.spawn(move || replay(target)).unwrap().join().unwrap();
        }
    }
}
