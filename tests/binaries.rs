//! How the programs that read untrusted input are linked.
#![cfg(target_os = "linux")]

use crate::support::HOOK;

#[test]
fn the_hook_and_airlock_are_loaded_at_random_addresses() {
    const POSITION_INDEPENDENT: u16 = 3;
    for program in [HOOK, env!("CARGO_BIN_EXE_airlock")] {
        let elf = std::fs::read(program).unwrap();
        assert_eq!(u16::from_ne_bytes([elf[16], elf[17]]), POSITION_INDEPENDENT, "{program}");
    }
}
