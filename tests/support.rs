//! A throwaway world with a policy, and ways to call the binaries in it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const LANE_GUARD: &str = env!("CARGO_BIN_EXE_lane-guard");
pub const HOOK: &str = env!("CARGO_BIN_EXE_lane-guard-hook");

/// The lanes of [`World::standard`]. `{W}` stands for the world's directory, here and in every argument and call.
pub const STANDARD_LANES: &str = r#"
lane prod    "{W}/prod"
lane billing "{W}/billing"
lane docs    "{W}/prod/docs" unprotected
exclude "{W}/prod/tmp"
"#;

pub struct World {
    _directory: TempDir,
    pub root: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl World {
    /// Only `home`, `work` and `etc`.
    pub fn empty() -> World {
        let permissions = fs::Permissions::from_mode(0o755);
        let directory = tempfile::Builder::new().prefix("lg").permissions(permissions).tempdir().unwrap();
        let world = World { root: directory.path().canonicalize().unwrap(), _directory: directory };
        ["home", "work", "etc"].into_iter().for_each(|name| world.make_directory(name));
        world
    }

    /// [`STANDARD_LANES`] compiled, with the files `prod/a`, `billing/a` and `work/a`.
    pub fn standard() -> World {
        World::with("", STANDARD_LANES)
    }

    /// The standard directories and files under another policy. `settings` are lines for the settings block.
    pub fn with(settings: &str, policy: &str) -> World {
        let world = World::empty();
        ["prod/docs", "prod/tmp"].into_iter().for_each(|name| world.make_directory(name));
        ["prod/a", "billing/a", "work/a"].into_iter().for_each(|name| world.write(name, "old\n"));
        world.compile(settings, policy);
        world
    }

    pub fn compile(&self, settings: &str, policy: &str) {
        self.write("etc/policy.lg", &format!("settings {{\n  state-dir \"{{W}}/state\"\n  {settings}\n}}\n{policy}"));
        self.run(&["compile", "{W}/etc/policy.lg", "-o", "{W}/etc/policy.lgt"]).exits(0);
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("{W}", self.root.to_str().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn table(&self) -> PathBuf {
        self.path("etc/policy.lgt")
    }

    pub fn make_directory(&self, relative: impl AsRef<Path>) {
        lane_guard_disk::create_directories(&self.root.join(relative), 0o755).unwrap();
    }

    pub fn write(&self, relative: &str, text: &str) {
        self.make_directory(Path::new(relative).parent().unwrap());
        fs::write(self.path(relative), self.expand(text)).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn symlink(&self, target: &str, relative: &str) {
        std::os::unix::fs::symlink(self.expand(target), self.path(relative)).unwrap();
    }

    /// A program in `work`, with a scratch home and nothing else from this process's environment.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.expand(program));
        command.args(arguments.iter().map(|argument| self.expand(argument))).current_dir(self.path("work"));
        command.env_clear().env("HOME", self.path("home")).env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command
    }

    /// Runs `lane-guard`.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(LANE_GUARD, arguments))
    }

    /// Runs a `lane-guard` command with this world's table.
    pub fn guard(&self, arguments: &[&str]) -> Ran {
        self.run(&[&[arguments[0], "--table", "{W}/etc/policy.lgt"], &arguments[1..]].concat())
    }

    pub fn hook(&self) -> Hook<'_> {
        Hook::start(self, self.command(HOOK, &["--table", "{W}/etc/policy.lgt"]))
    }
}

/// A running hook that speaks its own protocol.
pub struct Hook<'a> {
    world: &'a World,
    pub child: Child,
    answers: BufReader<ChildStdout>,
}

impl<'a> Hook<'a> {
    pub fn start(world: &'a World, mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Hook { world, child, answers }
    }

    pub fn send_line(&mut self, line: &[u8]) -> Value {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap_or_else(|error| panic!("{error}: {answer:?}"))
    }

    /// Sends a call, from session `s1` in `work` unless it says otherwise.
    pub fn call(&mut self, call: Value) -> Value {
        let mut whole = json!({"cwd": "{W}/work", "session": "s1"});
        whole.as_object_mut().unwrap().extend(call.as_object().unwrap().clone());
        self.send_line(self.world.expand(&whole.to_string()).as_bytes())
    }

    /// The decision on a call: `allow`, `deny` or `ask`.
    pub fn decide(&mut self, call: Value) -> String {
        self.call(call)["decision"].as_str().unwrap().to_owned()
    }

    pub fn write(&mut self, path: &str) -> String {
        self.decide(json!({"tool": "write", "params": {"path": path}}))
    }

    pub fn exec(&mut self, command: &str) -> String {
        self.decide(json!({"tool": "exec", "params": {"command": command}}))
    }
}

impl Drop for Hook<'_> {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

/// Says that a test cannot run here. CI has everything, so there it fails.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(std::env::var_os("LANE_GUARD_NO_SKIPS").is_none(), "this test must run in CI, but {reason}");
    // Written past the harness, which hides what passing tests print.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}
