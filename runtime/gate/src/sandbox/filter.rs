//! The system calls that a job cannot make. Each fails as on a kernel that lacks it, so programs fall back.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};

/// They hold memory that belongs to no process, and so would not be counted.
const UNCOUNTED_MEMORY: [i64; 5] =
    [libc::SYS_memfd_create, libc::SYS_memfd_secret, libc::SYS_shmget, libc::SYS_msgget, libc::SYS_semget];
/// No namespace divides these, or a filter cannot see their arguments.
const UNCONFINED: [i64; 8] = [
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_clone3,
];
/// On x86-64 each call has a second number, for programs with 32-bit pointers.
const X32_BIT: i64 = 0x4000_0000;

/// As bubblewrap reads it.
pub fn compile() -> anyhow::Result<Vec<u8>> {
    let first_argument = |comparison, value: i32| {
        anyhow::Ok(vec![SeccompRule::new(vec![SeccompCondition::new(0, Dword, comparison, value as u64)?])?])
    };
    let mut rules: BTreeMap<_, _> =
        UNCOUNTED_MEMORY.into_iter().chain(UNCONFINED).map(|call| (call, Vec::new())).collect();
    // In a user namespace of its own, a job could mount a disk of any size.
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(call, first_argument(SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?);
    }
    // A virtual machine's host can be reached from any network namespace.
    rules.insert(libc::SYS_socket, first_argument(SeccompCmpOp::Eq, libc::AF_VSOCK)?);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32_BIT, rules)));
    }
    let (refusal, processor) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into()?);
    let program = BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, refusal, processor)?)?;
    Ok(program
        .iter()
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat())
        .collect())
}
