//! A thread's name, which it chooses, changes nothing that is read from its status.

use lane_guard_fence::live::ThreadStatus;

use crate::seeds_of;

const STATUS: &str = "Umask:\t0022\nState:\tS (sleeping)\nTgid:\t7\nPid:\t8\nPPid:\t1\nUid:\t1\t2\t3\t4\nGid:\t5\t6\t7\t8\n\
                      Groups:\t9 10 \nThreads:\t2\nSigPnd:\t0000000000000100\nShdPnd:\t00\nSigBlk:\t01\nCapEff:\t000001ff\n";

pub fn run(input: &[u8]) -> bool {
    let read = |text: &str| {
        let ThreadStatus { process, parent, is_stopped, threads, umask, identity, blocked, .. } =
            ThreadStatus::parse(text)?;
        Some((
            process,
            parent,
            is_stopped,
            threads,
            umask,
            identity.user,
            identity.groups,
            identity.capabilities,
            blocked,
        ))
    };
    let text = String::from_utf8_lossy(input);
    // As the kernel escapes it.
    let name = text.replace('\\', "\\\\").replace('\n', "\\n");
    assert_eq!(read(&format!("Name:\t{name}\n{STATUS}")), Some(read(&format!("Name:\ta\n{STATUS}")).unwrap()));
    read(&text).is_some()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[&format!("Name:\ta\n{STATUS}"), "\rUmask:\t0777\r"])
}
