//! Runs one test as each kind of user, with each fence.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::kernel;
use crate::support::{HOOK, LANE_GUARD, Ran, World, skip};

/// The ordinary user, when the tests run as root.
const UID: u32 = 1500;

/// `{W}/up` and all in it belong to the user. The table and the state belong to whoever runs the tests.
pub const LANES: &str = r#"
lane prod    "{W}/up/site/prod"
lane billing "{W}/up/site/billing"
lane docs    "{W}/up/site/prod/docs" unprotected
exclude "{W}/up/site/prod/tmp"
"#;

/// What every script can use. `held` and `works` run a line inside the fence, and end the script on a surprise.
const PRELUDE: &str = r#"
set -eu
fail() { echo "FAILED: $*" >&2; exit 1; }
same() { [ "$1" = "$2" ] || fail "'$1' is not '$2'"; }
refused() { if "$@"; then fail "$* succeeded"; else [[ $? != 12[67] ]] || fail "$* did not run"; fi; }
held() { refused fenced bash -c "$1"; }
works() { fenced bash -ec "$1" || fail "$1"; }
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    LiveRoot,
    /// Without `CAP_SYS_ADMIN` and `CAP_SYS_PTRACE`, and refused `unshare` and `pidfd_getfd`.
    LiveRootInDocker,
    LiveUser,
    LiveUserWithoutNamespaces,
    /// This and the rest have the fixed fence.
    Root,
    /// Without `CAP_SYS_ADMIN`, so it needs a user namespace with every id mapped.
    RootInContainer,
    RootUnderLandlock,
    User,
    UserUnderLandlock,
}

use Caller::*;

pub const EVERYONE: &[Caller] = &[
    LiveRoot,
    LiveRootInDocker,
    LiveUser,
    LiveUserWithoutNamespaces,
    Root,
    RootInContainer,
    RootUnderLandlock,
    User,
    UserUnderLandlock,
];
pub const LIVE: &[Caller] = &[LiveRoot, LiveRootInDocker, LiveUser, LiveUserWithoutNamespaces];
pub const LIVE_ROOTS: &[Caller] = &[LiveRoot, LiveRootInDocker];
pub const LIVE_USERS: &[Caller] = &[LiveUser, LiveUserWithoutNamespaces];
pub const FIXED: &[Caller] = &[Root, RootInContainer, RootUnderLandlock, User, UserUnderLandlock];
pub const WITH_MOUNTS: &[Caller] = &[Root, RootInContainer, User];
pub const WITH_LANDLOCK: &[Caller] = &[RootUnderLandlock, UserUnderLandlock];
pub const ROOTS: &[Caller] = &[LiveRoot, LiveRootInDocker, Root, RootInContainer, RootUnderLandlock];
pub const USERS: &[Caller] = &[User, LiveUser, UserUnderLandlock];

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Says so if a program is missing.
pub fn has_programs(names: &[&str]) -> bool {
    let is_missing =
        |name: &&&str| Ran::of(Command::new("sh").args(["-c", "command -v \"$0\"", name])).status != Some(0);
    names.iter().find(is_missing).map(|name| skip(&format!("{name} is not installed"))).is_none()
}

pub struct Site {
    pub world: World,
    /// Run as root in a private mount namespace before each script.
    as_root: String,
    policy: String,
    asks_for_fixed: Cell<bool>,
}

impl Site {
    pub fn standard() -> Site {
        Site::with(LANES)
    }

    pub fn with(policy: &str) -> Site {
        let site =
            Site { world: World::empty(), as_root: String::new(), policy: policy.into(), asks_for_fixed: false.into() };
        site.world.write("bin/fenced", "#!/bin/sh\nexec {W}/bin/lane-guard-hook fence --table \"$TABLE\" -- \"$@\"\n");
        fs::set_permissions(site.world.path("bin/fenced"), fs::Permissions::from_mode(0o755)).unwrap();
        // Another user may not be able to reach the build directory. A copy made by this process could be left open
        // for writing in another test's child, and then would not run.
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fence/programs/.");
        Ran::of(&mut site.world.command("cp", &["-r", HOOK, programs, "{W}/bin/"])).exits(0);
        Ran::of(&mut site.world.command("chmod", &["-R", "a+rX", "{W}/bin"])).exits(0);
        site.world.make_directory("jail");
        site.furnish();
        site.world.compile("", policy);
        site
    }

    /// Lets scripts call `lane-guard`.
    pub fn with_cli(self) -> Site {
        Ran::of(&mut self.world.command("cp", &[LANE_GUARD, "{W}/bin/"])).exits(0);
        self
    }

    /// Compiles a second policy to `{W}/etc/other.lgt`.
    pub fn compile_other(&self, policy: &str) {
        self.world.write("etc/other.lg", &format!("settings {{ state-dir \"{{W}}/state\" }}\n{policy}"));
        self.world.run(&["compile", "{W}/etc/other.lg", "-o", "{W}/etc/other.lgt"]).exits(0);
    }

    /// `None`, and says so, unless the tests run as root.
    pub fn prepared_by_root(self, script: &str) -> Option<Site> {
        if !is_root() {
            skip("it needs root");
        }
        is_root().then(|| Site { as_root: script.to_owned(), ..self })
    }

    fn furnish(&self) {
        let script = "[ ! -e up ] || chmod -R u+rwx up; rm -rf up; mkdir -p up/site; cd up/site
            mkdir -p prod/{docs,tmp,src} billing work home/tmp; echo old | tee {prod,prod/src,billing,work}/a";
        Ran::of(self.world.command("bash", &["-ec", script]).current_dir(&self.world.root)).exits(0);
    }

    /// Runs a script in a fresh `{W}/up/site/work` as each caller. It must succeed, and leave `prod/a` as it was.
    #[track_caller]
    pub fn check(&self, callers: &[Caller], script: &str) {
        for caller in chosen(callers) {
            let ran = self.run(caller, script);
            assert_eq!(ran.status, Some(0), "as {caller:?}:\n{}{}", ran.stdout, ran.stderr);
            assert_eq!(self.world.read("up/site/prod/a"), "old\n", "as {caller:?}");
        }
    }

    fn run(&self, caller: Caller, script: &str) -> Ran {
        self.furnish();
        // Where the live fence cannot start, the fixed one must take over by itself.
        let asks_for_fixed = !LIVE.contains(&caller) && (is_root() || kernel::lets_parents_inspect());
        if self.asks_for_fixed.replace(asks_for_fixed) != asks_for_fixed {
            self.world.compile(if asks_for_fixed { "fence fixed" } else { "" }, &self.policy);
        }
        let launcher = if is_root() { self.launcher_for_root(caller) } else { launcher_for_user(caller).to_owned() };
        let mut words = vec!["bash", "-ec", &launcher, "launcher", "bash", "-c"];
        let script = format!("{PRELUDE}{script}");
        words.push(&script);
        if is_root() {
            words.splice(0..0, ["unshare", "--mount"]);
        }
        let mut command = self.world.command(words[0], &words[1..]);
        let variables = [
            ("HOME", "{W}/up/site/home"),
            ("TMPDIR", "{W}/up/site/home/tmp"),
            ("TABLE", "{W}/etc/policy.lgt"),
            ("PATH", "{W}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"),
        ];
        command.envs(variables.map(|(name, value)| (name, self.world.expand(value))));
        Ran::of(command.current_dir(self.world.path("up/site/work")))
    }

    fn launcher_for_root(&self, caller: Caller) -> String {
        let (owner, identity) = match caller {
            Root | LiveRoot => (0, String::new()),
            LiveRootInDocker => {
                (0, "--bounding-set -sys_admin,-sys_ptrace python3 {W}/bin/sandbox.py unshare,pidfd_getfd".into())
            }
            RootInContainer | RootUnderLandlock => (0, "--bounding-set -sys_admin".into()),
            User | UserUnderLandlock | LiveUser | LiveUserWithoutNamespaces => {
                (UID, format!("--reuid {UID} --regid {UID} --clear-groups"))
            }
        };
        // The kernel gives no user namespace to a process in a chroot.
        let jail = match WITH_LANDLOCK.contains(&caller) || caller == LiveUserWithoutNamespaces {
            true => "mount --rbind / {W}/jail; exec unshare --root {W}/jail --wd \"$PWD\"",
            false => "exec",
        };
        format!("chown -R {owner}:{owner} {{W}}/up\n{}\n{jail} setpriv {identity} \"$@\"", self.as_root)
    }
}

fn launcher_for_user(caller: Caller) -> &'static str {
    match caller {
        UserUnderLandlock | LiveUserWithoutNamespaces if kernel::gives_namespaces() => {
            r#"exec unshare --map-current-user --keep-caps sh -ec 'echo 0 > /proc/sys/user/max_user_namespaces
               exec setpriv --inh-caps -all --ambient-caps -all "$@"' launcher "$@""#
        }
        _ => r#"exec "$@""#,
    }
}

/// Why this machine cannot show what that caller gets.
fn obstacle(caller: Caller) -> Option<&'static str> {
    match caller {
        _ if !cfg!(target_os = "linux") => Some("there is no fence here"),
        _ if ROOTS.contains(&caller) && !is_root() => Some("it needs root"),
        _ if LIVE.contains(&caller) && !kernel::lets_parents_inspect() => Some("Yama forbids the live fence"),
        _ if WITH_LANDLOCK.contains(&caller) && !kernel::landlock_holds_truncate() => Some("it needs Linux 6.2"),
        LiveUser => None,
        LiveUserWithoutNamespaces | UserUnderLandlock if !is_root() => None,
        _ => (!kernel::gives_namespaces()).then_some("namespaces are refused here"),
    }
}

/// Those of the callers that a test is to be run as. `LANE_GUARD_CALLER` names the only one, where time is short.
fn chosen(callers: &[Caller]) -> Vec<Caller> {
    let only = std::env::var("LANE_GUARD_CALLER").ok();
    let is_wanted = |caller: &Caller| only.as_ref().is_none_or(|only| *only == format!("{caller:?}"));
    let mut chosen: Vec<Caller> = callers.iter().copied().filter(is_wanted).collect();
    if chosen.is_empty() {
        skip(&format!("it is only for {callers:?}"));
    }
    chosen.retain(|&caller| obstacle(caller).map(|obstacle| skip(&format!("as {caller:?}: {obstacle}"))).is_none());
    chosen
}

/// For a test that needs the live fence and no [`Site`]. Says so if there is none.
pub fn has_live_fence() -> bool {
    obstacle(LiveUser).map(skip).is_none()
}
