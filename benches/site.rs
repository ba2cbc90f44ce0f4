//! A throwaway directory with lanes, a compiled policy and grants.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use lane_guard_disk::Owners;
use lane_guard_state::{Binding, Store, Term};
use tempfile::TempDir;

use crate::inputs::word;
use crate::measure::Run;
use crate::tools::Tools;

/// Only so many lanes are made and called on: making and removing 100,000 would take longer than all the measuring.
const ON_DISK: usize = 1000;

pub struct Site {
    directory: TempDir,
    /// The lanes' directories. Lane number N is named `laneN`.
    pub lanes: Vec<String>,
    files: Cell<usize>,
}

impl Site {
    pub fn empty() -> Site {
        let site = Site { directory: tempfile::tempdir().unwrap(), lanes: Vec::new(), files: Cell::new(0) };
        fs::create_dir(site.path("work")).unwrap();
        site
    }

    /// With that many protected lanes, spread over a few parents.
    pub fn with_lanes(tools: &Tools, count: usize, more_policy: &str) -> Site {
        let mut site = Site::empty();
        let parents: Vec<String> = (0..count.isqrt()).map(|n| format!("srv/{}{n}", word())).collect();
        site.lanes = (0..count).map(|n| site.path(&format!("{}/{}{n}", parents[n % parents.len()], word()))).collect();
        let mut policy = site.settings();
        for (n, lane) in site.lanes.iter().enumerate() {
            if n < ON_DISK {
                fs::create_dir_all(lane).unwrap();
                fs::write(format!("{lane}/app.conf"), "").unwrap();
            }
            policy += &format!("lane lane{n} \"{lane}\"\n");
        }
        let policy = site.file(&(policy + more_policy));
        site.run(&tools.lane_guard(), &["compile", policy.to_str().unwrap(), "-o", &site.table()]).prove();
        site
    }

    pub fn path(&self, relative: &str) -> String {
        self.directory.path().join(relative).display().to_string()
    }

    pub fn table(&self) -> String {
        self.path("lane-guard/policy.lgt")
    }

    pub fn settings(&self) -> String {
        format!("settings {{\n  state-dir \"{}\"\n}}\n", self.path("state"))
    }

    /// The number of any lane that is on disk.
    pub fn any_lane(&self) -> usize {
        fastrand::usize(..self.lanes.len().min(ON_DISK))
    }

    pub fn file(&self, text: &str) -> PathBuf {
        let path = self.path(&format!("input{}", self.files.replace(self.files.get() + 1)));
        fs::write(&path, text).unwrap();
        path.into()
    }

    /// Binds session `boundN` to lane N, counted round the lanes.
    pub fn bind(&self, count: usize) {
        let bound = Store::new(self.path("state"), Owners::RootOrMe).update(|grants, now| {
            let binding = |n| Binding {
                reason: None,
                lane: format!("lane{}", n % self.lanes.len()),
                only: false,
                term: Term::starting(now, 3600),
            };
            grants.bindings.extend((0..count).map(|n| (format!("bound{n}"), binding(n))));
        });
        bound.unwrap();
    }

    pub fn run(&self, program: &Path, arguments: &[&str]) -> Run {
        let words =
            [program.to_str().unwrap()].into_iter().chain(arguments.iter().copied()).map(String::from).collect();
        Run {
            words,
            directory: self.path("work").into(),
            variables: Vec::new(),
            input: None,
            status: 0,
            proof: ("", 0),
        }
    }

    /// Installs the hook for Claude Code in this site's home, and gives it as that host starts it.
    pub fn claudes_hook(&self, tools: &Tools) -> Run {
        self.guarded(&tools.lane_guard(), &["install", "claude"]).prove();
        let settings = fs::read(self.path("work/.claude/settings.json")).unwrap();
        let settings: serde_json::Value = serde_json::from_slice(&settings).unwrap();
        let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        let variables: std::collections::BTreeMap<_, _> = serde_json::from_value(settings["env"].clone()).unwrap();
        Run { variables: variables.into_iter().collect(), ..self.guarded(hook.as_ref(), &["--host", "claude"]) }
    }

    /// As [`Site::run`], with this site's table.
    pub fn guarded(&self, program: &Path, arguments: &[&str]) -> Run {
        self.run(program, &[arguments, &["--table", &self.table()]].concat())
    }
}
