//! Every system call that the filter does not simply let through, and how to read its arguments.

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};

use super::super::filter::Rule;
use super::super::nesting::ASK;
use super::appending::{BLOCK_REQUESTS, DescriptorCall, RWF_NOAPPEND};
use super::attributes::{Attribute, FLAG_REQUESTS, Times, UNJUDGED_REQUESTS};
use super::names::NewEntry;
use super::{At, Call, Target};

/// The last call that has been looked at. A later one might write, so it is absent.
const LAST_KNOWN: u32 = SYS_FILE_SETATTR as u32;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_OPEN_TREE_ATTR: c_long = 467;
const SYS_FILE_SETATTR: c_long = 469;
pub const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// These type into a terminal, where the owner's shell would run the keys outside the fence. They fail as on a kernel
/// with `dev.tty.legacy_tiocsti=0`.
const TYPING_REQUESTS: [u32; 2] = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];

/// Calls that could write unseen. Programs fall back on older ones.
const ABSENT: [c_long; 9] = [
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
    SYS_FILE_SETATTR,
    // A program's own rules would not bind the writes that we make for it.
    libc::SYS_landlock_create_ruleset,
    libc::SYS_landlock_add_rule,
    libc::SYS_landlock_restrict_self,
];

/// What the filter depends on.
#[derive(Clone, Copy)]
pub struct Command {
    pub is_privileged: bool,
    /// It may be given descriptors that can only append.
    pub guards_appends: bool,
    /// Its id, if without the fence it would lead its process group.
    pub would_lead: Option<i32>,
}

/// When the filter sends a call to the supervisor.
#[derive(Clone, Copy)]
enum When {
    Always,
    /// If this argument has flags that write or create.
    Writing(usize),
    /// If the command has capabilities, without which it cannot change its ids.
    Privileged,
    Custom(fn(Command) -> Rule),
}

use When::{Always, Custom, Privileged, Writing};

type Row = (c_long, When, fn([u64; 6]) -> Call);

pub fn at(directory: u64, path: u64) -> At {
    At { directory: directory as i32, path }
}

pub fn here(path: u64) -> At {
    At { directory: AT_FDCWD, path }
}

fn set(target: Target, attribute: Attribute) -> Call {
    Call::Set(target, attribute)
}

fn on_descriptor(number: c_long, arguments: [u64; 6]) -> Call {
    Call::ChangeDescriptor(DescriptorCall { number, arguments })
}

fn following(path: u64) -> Target {
    Target::Path(here(path), 0)
}

fn not_following(path: u64) -> Target {
    Target::Path(here(path), AT_SYMLINK_NOFOLLOW)
}

fn open_file(number: u64) -> Target {
    Target::Descriptor(number as i32)
}

/// The calls that set times take a null path for the descriptor itself.
fn timed(directory: u64, path: u64, flags: u64) -> Target {
    match (path == 0 && directory as i32 != AT_FDCWD, flags as i32) {
        (true, 0) => open_file(directory),
        // With flags that is invalid, as is this.
        (true, _) => Target::Path(at(directory, path), -1),
        (false, flags) => Target::Path(at(directory, path), flags),
    }
}

fn owner(user: u64, group: u64) -> Attribute {
    Attribute::Owner { user: user as u32, group: group as u32 }
}

fn extended([_, name, value, size, flags, _]: [u64; 6]) -> Attribute {
    Attribute::Extended { name, value, size: size as usize, flags: flags as u32 }
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    (libc::SYS_openat, Writing(2), |a| Call::Open(at(a[0], a[1]), a[2] as u32, a[3] as u32)),
    // Its flags are in memory, where the filter cannot see them.
    (libc::SYS_openat2, Always, |a| Call::OpenAsDescribed { at: at(a[0], a[1]), how: a[2], size: a[3] as usize }),
    (libc::SYS_mkdirat, Always, |a| Call::Make(at(a[0], a[1]), NewEntry::Directory { mode: a[2] as u32 })),
    (libc::SYS_unlinkat, Always, |a| Call::Remove(at(a[0], a[1]), a[2] as i32)),
    (libc::SYS_renameat2, Always, |a| Call::Rename(at(a[0], a[1]), at(a[2], a[3]), a[4] as u32)),
    (SYS_RENAMEAT, Always, |a| Call::Rename(at(a[0], a[1]), at(a[2], a[3]), 0)),
    (libc::SYS_linkat, Always, |a| Call::Link(at(a[0], a[1]), at(a[2], a[3]), a[4] as i32)),
    (libc::SYS_symlinkat, Always, |a| Call::Make(at(a[1], a[2]), NewEntry::Symlink { target: a[0] })),
    (libc::SYS_mknodat, Always, |a| Call::Make(at(a[0], a[1]), NewEntry::Node { mode: a[2] as u32, device: a[3] as u32 })),
    (libc::SYS_bind, Always, |a| Call::Bind { socket: a[0] as i32, address: a[1], length: a[2] as u32 }),
    (libc::SYS_connect, Always, |a| Call::Connect { socket: a[0] as i32, address: a[1], length: a[2] as u32 }),
    (libc::SYS_mq_open, Writing(1), |a| Call::OpenQueue { name: a[0], flags: a[1] as i32, mode: a[2] as u32, limits: a[3] }),
    (libc::SYS_truncate, Always, |a| Call::Truncate(here(a[0]), a[1] as i64)),
    (libc::SYS_ftruncate, Custom(ftruncate), |a| on_descriptor(libc::SYS_ftruncate, a)),
    (libc::SYS_fallocate, Custom(fallocate), |a| on_descriptor(libc::SYS_fallocate, a)),
    (libc::SYS_fcntl, Custom(fcntl), |a| on_descriptor(libc::SYS_fcntl, a)),

    (libc::SYS_fchmod, Always, |a| set(open_file(a[0]), Attribute::Mode(a[1] as u32))),
    (libc::SYS_fchmodat, Always, |a| set(Target::Path(at(a[0], a[1]), 0), Attribute::Mode(a[2] as u32))),
    (libc::SYS_fchmodat2, Always, |a| set(Target::Path(at(a[0], a[1]), a[3] as i32), Attribute::Mode(a[2] as u32))),
    (libc::SYS_fchown, Always, |a| set(open_file(a[0]), owner(a[1], a[2]))),
    (libc::SYS_fchownat, Always, |a| set(Target::Path(at(a[0], a[1]), a[4] as i32), owner(a[2], a[3]))),
    (libc::SYS_utimensat, Always, |a| set(timed(a[0], a[1], a[3]), Attribute::Times(a[2], Times::Nanoseconds))),
    (libc::SYS_setxattr, Always, |a| set(following(a[0]), extended(a))),
    (libc::SYS_lsetxattr, Always, |a| set(not_following(a[0]), extended(a))),
    (libc::SYS_fsetxattr, Always, |a| set(open_file(a[0]), extended(a))),
    (libc::SYS_removexattr, Always, |a| set(following(a[0]), Attribute::NoExtended { name: a[1] })),
    (libc::SYS_lremovexattr, Always, |a| set(not_following(a[0]), Attribute::NoExtended { name: a[1] })),
    (libc::SYS_fremovexattr, Always, |a| set(open_file(a[0]), Attribute::NoExtended { name: a[1] })),
    (libc::SYS_ioctl, Custom(ioctl), |a| set(open_file(a[0]), Attribute::Flags { request: a[1] as u32, value: a[2] })),

    (libc::SYS_execve, Always, |a| Call::Execute(here(a[0]), 0, [a[1], a[2]])),
    (libc::SYS_execveat, Always, |a| Call::Execute(at(a[0], a[1]), a[4] as i32, [a[2], a[3]])),
    (libc::SYS_umask, Always, |a| Call::Umask(a[0] as u32)),
    (libc::SYS_setpgid, Custom(setpgid), |_| Call::LeadGroup),
    (libc::SYS_kill, Custom(kill), |a| Call::SignalGroup(a[1] as i32)),
    (libc::SYS_sched_setaffinity, Custom(of_another_thread), |_| Call::SetAffinity),
    (libc::SYS_chroot, Always, |_| Call::ChangeRoot),
    (libc::SYS_setns, Always, |_| Call::ChangeRoot),
    (libc::SYS_setuid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setgid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setreuid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setregid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setresuid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setresgid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setfsuid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setfsgid, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_setgroups, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_capset, Privileged, |_| Call::ChangeIdentity),
    (libc::SYS_unshare, Custom(new_user_namespace), |_| Call::ChangeIdentity),
    (libc::SYS_clone, Custom(new_user_namespace), |_| Call::ChangeIdentity),
    (libc::SYS_prctl, Custom(prctl), |a| match a[0] as u32 {
        ASK => Call::Ask { request: a[1], length: a[2] as usize },
        _ => Call::ChangeIdentity,
    }),

    // Landlock forbids attaching a mount, but an overlay that is attached nowhere would write past it.
    (libc::SYS_mount, Always, |_| Call::Mount),
    (libc::SYS_umount2, Always, |_| Call::Mount),
    (libc::SYS_pivot_root, Always, |_| Call::Mount),
    (libc::SYS_open_tree, Custom(open_tree), |_| Call::Mount),
    (libc::SYS_move_mount, Always, |_| Call::Mount),
    (libc::SYS_fsopen, Always, |_| Call::Mount),
    (libc::SYS_fsconfig, Always, |_| Call::Mount),
    (libc::SYS_fsmount, Always, |_| Call::Mount),
    (libc::SYS_fspick, Always, |_| Call::Mount),
    (libc::SYS_mount_setattr, Always, |_| Call::Mount),
    (SYS_OPEN_TREE_ATTR, Always, |_| Call::Mount),
];

#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: c_long = libc::SYS_renameat;
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: c_long = 38;
#[cfg(target_arch = "x86_64")]
const SYS_SETRLIMIT: c_long = libc::SYS_setrlimit;
#[cfg(target_arch = "aarch64")]
const SYS_SETRLIMIT: c_long = 164;

/// The older forms, which newer architectures lack.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_ROWS: &[Row] = &[
    (libc::SYS_open, Writing(1), |a| Call::Open(here(a[0]), a[1] as u32, a[2] as u32)),
    (libc::SYS_creat, Always, |a| Call::Open(here(a[0]), (WRITING & !libc::O_RDWR) as u32, a[1] as u32)),
    (libc::SYS_mkdir, Always, |a| Call::Make(here(a[0]), NewEntry::Directory { mode: a[1] as u32 })),
    (libc::SYS_unlink, Always, |a| Call::Remove(here(a[0]), 0)),
    (libc::SYS_rmdir, Always, |a| Call::Remove(here(a[0]), libc::AT_REMOVEDIR)),
    (libc::SYS_rename, Always, |a| Call::Rename(here(a[0]), here(a[1]), 0)),
    (libc::SYS_link, Always, |a| Call::Link(here(a[0]), here(a[1]), 0)),
    (libc::SYS_symlink, Always, |a| Call::Make(here(a[1]), NewEntry::Symlink { target: a[0] })),
    (libc::SYS_mknod, Always, |a| Call::Make(here(a[0]), NewEntry::Node { mode: a[1] as u32, device: a[2] as u32 })),
    (libc::SYS_chmod, Always, |a| set(following(a[0]), Attribute::Mode(a[1] as u32))),
    (libc::SYS_chown, Always, |a| set(following(a[0]), owner(a[1], a[2]))),
    (libc::SYS_lchown, Always, |a| set(not_following(a[0]), owner(a[1], a[2]))),
    (libc::SYS_utime, Always, |a| set(following(a[0]), Attribute::Times(a[1], Times::Seconds))),
    (libc::SYS_utimes, Always, |a| set(following(a[0]), Attribute::Times(a[1], Times::Microseconds))),
    (libc::SYS_futimesat, Always, |a| set(timed(a[0], a[1], 0), Attribute::Times(a[2], Times::Microseconds))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_ROWS: &[Row] = &[];

fn if_guarding_appends(command: Command, rule: Rule) -> Rule {
    if command.guards_appends { rule } else { Rule::allow() }
}

fn ftruncate(command: Command) -> Rule {
    if_guarding_appends(command, Rule::notify())
}

/// Reserving room changes nothing that is there.
fn fallocate(command: Command) -> Rule {
    if_guarding_appends(
        command,
        Rule::if_among(1, &[0, libc::FALLOC_FL_KEEP_SIZE as u32], Rule::allow(), Rule::notify()),
    )
}

fn fcntl(command: Command) -> Rule {
    let unless_kept = Rule::if_any_bit(2, libc::O_APPEND as u32, Rule::allow(), Rule::notify());
    if_guarding_appends(command, Rule::if_among(1, &[libc::F_SETFL as u32], unless_kept, Rule::allow()))
}

fn ioctl(command: Command) -> Rule {
    let rest =
        if_guarding_appends(command, Rule::if_among(1, &BLOCK_REQUESTS, Rule::fail(libc::ENOTTY), Rule::allow()));
    let rest = Rule::if_among(1, &TYPING_REQUESTS, Rule::fail(libc::EIO), rest);
    let others = Rule::if_among(1, &UNJUDGED_REQUESTS, Rule::fail(libc::ENOTTY), rest);
    Rule::if_among(1, &FLAG_REQUESTS.map(|(request, _)| request), Rule::notify(), others)
}

fn prctl(Command { is_privileged, .. }: Command) -> Rule {
    let trapped = [ASK as i32, libc::PR_CAPBSET_DROP, libc::PR_SET_SECUREBITS, libc::PR_CAP_AMBIENT].map(|n| n as u32);
    let others = Rule::if_among(0, &trapped[..if is_privileged { 4 } else { 1 }], Rule::notify(), Rule::allow());
    // A process that hid its memory, as ssh-agent does, could write nothing. So that succeeds and does nothing.
    Rule::if_among(0, &[libc::PR_SET_DUMPABLE as u32], Rule::if_null(1, Rule::fail(0), Rule::allow()), others)
}

fn open_tree(_: Command) -> Rule {
    Rule::if_any_bit(2, libc::OPEN_TREE_CLONE, Rule::notify(), Rule::allow())
}

fn new_user_namespace(command: Command) -> Rule {
    match command.is_privileged {
        true => Rule::if_any_bit(0, libc::CLONE_NEWUSER as u32, Rule::notify(), Rule::allow()),
        false => Rule::allow(),
    }
}

fn of_another_thread(_: Command) -> Rule {
    Rule::if_among(0, &[0], Rule::allow(), Rule::notify())
}

fn setpgid(command: Command) -> Rule {
    let Some(leader) = command.would_lead else { return Rule::allow() };
    let if_itself = |argument, then| Rule::if_among(argument, &[0, leader as u32], then, Rule::allow());
    if_itself(0, if_itself(1, Rule::notify()))
}

fn kill(command: Command) -> Rule {
    command
        .would_lead
        .map_or_else(Rule::allow, |leader| Rule::if_among(0, &[-leader as u32], Rule::notify(), Rule::allow()))
}

pub fn filter(command: Command, overrides: Vec<(c_long, Rule)>) -> Rule {
    let trapped = ROWS.iter().chain(OLDER_ROWS).map(|&(number, when, _)| {
        let writing = |flags| Rule::if_any_bit(flags, WRITING as u32, Rule::notify(), Rule::allow());
        let rule = match when {
            Writing(flags) => Rule::if_any_bit(flags, libc::O_PATH as u32, Rule::allow(), writing(flags)),
            Privileged if !command.is_privileged => Rule::allow(),
            Always | Privileged => Rule::notify(),
            Custom(rule) => rule(command),
        };
        (number, rule)
    });
    let sets_mark = |resource| Rule::if_among(resource, &[libc::RLIMIT_LOCKS as _], Rule::fail(0), Rule::allow());
    // Once the supervisor is dead the kernel would allow a new listener, which could let a `chmod` through.
    let listener =
        Rule::if_any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32, Rule::fail(libc::EBUSY), Rule::allow());
    let answered = [
        (SYS_SETRLIMIT, sets_mark(0)),
        (libc::SYS_prlimit64, Rule::if_null(2, Rule::allow(), sets_mark(1))),
        (libc::SYS_seccomp, listener),
        // As before Linux 6.9, which brought that flag. Asynchronous writes keep theirs in memory.
        (
            libc::SYS_pwritev2,
            if_guarding_appends(
                command,
                Rule::if_any_bit(5, RWF_NOAPPEND, Rule::fail(libc::EOPNOTSUPP), Rule::allow()),
            ),
        ),
        (libc::SYS_io_setup, if_guarding_appends(command, Rule::fail(libc::ENOSYS))),
    ];
    let rules = trapped.chain(answered).chain(ABSENT.map(|number| (number, Rule::fail(libc::ENOSYS))));
    let kept: Vec<_> = rules.filter(|(number, _)| overrides.iter().all(|(other, _)| other != number)).collect();
    Rule::for_calls(kept.into_iter().chain(overrides).map(|(number, rule)| (number as u32, rule)).collect(), LAST_KNOWN)
}

pub fn decode(number: i32, arguments: [u64; 6]) -> Option<Call> {
    ROWS.iter().chain(OLDER_ROWS).find(|row| row.0 == number.into()).map(|row| row.2(arguments))
}
