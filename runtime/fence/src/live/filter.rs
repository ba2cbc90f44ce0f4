//! The seccomp program that sorts system calls.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data};

#[cfg(target_arch = "x86_64")]
pub const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const ARCHITECTURE: u32 = 0xc000_00b7;

/// As `struct sock_filter`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Instruction {
    code: u16,
    if_true: u8,
    if_false: u8,
    operand: u32,
}

/// A piece of a program. Every way through it ends in a verdict, so pieces can be put side by side.
#[derive(Clone, PartialEq)]
pub struct Rule(Vec<Instruction>);

impl Rule {
    pub fn allow() -> Rule {
        Rule::verdict(libc::SECCOMP_RET_ALLOW)
    }

    pub fn notify() -> Rule {
        Rule::verdict(libc::SECCOMP_RET_USER_NOTIF)
    }

    /// With 0, the call does nothing and succeeds.
    pub fn fail(error: i32) -> Rule {
        Rule::verdict(libc::SECCOMP_RET_ERRNO | error as u32)
    }

    /// Looks at the low 32 bits of an argument, as the kernel does for an `int`.
    pub fn if_among(argument: usize, values: &[u32], then: Rule, otherwise: Rule) -> Rule {
        let tests = (0..).zip(values).map(|(index, &value)| Instruction {
            code: (BPF_JMP | BPF_JEQ | BPF_K) as u16,
            if_true: jump(values.len() - 1 - index + otherwise.0.len()),
            if_false: 0,
            operand: value,
        });
        Rule([tests.collect(), otherwise.0, then.0].concat()).after_loading(offset_of_argument(argument))
    }

    pub fn if_any_bit(argument: usize, bits: u32, then: Rule, otherwise: Rule) -> Rule {
        Rule::branch(BPF_JSET, bits, then, otherwise).after_loading(offset_of_argument(argument))
    }

    pub fn if_null(argument: usize, then: Rule, otherwise: Rule) -> Rule {
        let high = Rule::branch(BPF_JEQ, 0, then, otherwise.clone()).after_loading(offset_of_argument(argument) + 4);
        Rule::if_among(argument, &[0], high, otherwise)
    }

    /// The whole program. Calls without a rule are allowed up to the number `known`, and absent above it.
    pub fn for_calls(mut rules: Vec<(u32, Rule)>, known: u32) -> Rule {
        rules.sort_by_key(|(number, _)| *number);
        // Each range starts at its number and lasts until the next one's.
        let mut ranges = vec![(0, Rule::allow())];
        let with_gaps = rules.into_iter().flat_map(|(number, rule)| [(number, rule), (number + 1, Rule::allow())]);
        for (start, rule) in with_gaps.chain([(known + 1, Rule::fail(libc::ENOSYS))]) {
            ranges.pop_if(|(earlier, _)| *earlier == start);
            if ranges.last().is_none_or(|(_, earlier)| *earlier != rule) {
                ranges.push((start, rule));
            }
        }
        let native = Rule::search(&ranges).after_loading(offset_of!(seccomp_data, nr));
        Rule::branch(BPF_JEQ, ARCHITECTURE, native, Rule::notify()).after_loading(offset_of!(seccomp_data, arch))
    }

    /// A binary search. The kernel runs the program for every call number when it is installed, so depth costs time.
    fn search(ranges: &[(u32, Rule)]) -> Rule {
        match ranges.split_at(ranges.len() / 2) {
            ([], only) => only[0].1.clone(),
            (low, high) => Rule::branch(BPF_JGE, high[0].0, Rule::search(high), Rule::search(low)),
        }
    }

    fn verdict(operand: u32) -> Rule {
        Rule(vec![Instruction { code: (BPF_RET | BPF_K) as u16, if_true: 0, if_false: 0, operand }])
    }

    fn branch(test: u32, operand: u32, then: Rule, mut otherwise: Rule) -> Rule {
        let code = (BPF_JMP | test | BPF_K) as u16;
        otherwise.0.insert(0, Instruction { code, if_true: jump(otherwise.0.len()), if_false: 0, operand });
        otherwise.0.extend(then.0);
        otherwise
    }

    fn after_loading(mut self, offset: usize) -> Rule {
        let code = (BPF_LD | BPF_W | BPF_ABS) as u16;
        self.0.insert(0, Instruction { code, if_true: 0, if_false: 0, operand: offset as u32 });
        self
    }

    /// Binds this thread and all that it starts. Gives the descriptor at which their calls arrive.
    #[expect(unsafe_code, reason = "rustix does not wrap this system call")]
    pub fn install(&self) -> io::Result<OwnedFd> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut().cast() };
        // Once received, a call is not interrupted, so none is made twice. Speculation stays as it would have been.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel only reads the program, whose instructions have its layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the kernel has just made this descriptor for us.
            listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) }),
        }
    }
}

fn offset_of_argument(argument: usize) -> usize {
    offset_of!(seccomp_data, args) + argument * size_of::<u64>()
}

fn jump(instructions: usize) -> u8 {
    instructions.try_into().expect("no piece that is jumped over has 256 instructions")
}
