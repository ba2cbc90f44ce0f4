//! No `#!` line or argument makes the search for a routed program fail, or hides one that Linux would start.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use lane_guard_enforce::routes::Routes;
use lane_guard_fence::live::{Execution, ProgramFile};

use crate::scratch::{put, root};
use crate::seeds_of;
use crate::site::TABLES;

/// `cobol` is routed, and `copy` has the same contents. The rest can start other programs.
const PROGRAMS: [&str; 8] = ["cobol", "copy", "script", "env", "sh", "python3", "busybox", "ld-linux.so.2"];

thread_local! {
    static ROUTES: Routes = {
        for name in PROGRAMS {
            let path = put(Path::new("bin").join(name), if name == "copy" { "cobol" } else { name });
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let routes = TABLES.with(|[table, _]| table.routes().unwrap().to_vec());
        Routes::new(routes, root().join("bin").as_os_str()).unwrap()
    };
}

/// The program, and then its arguments. Every directory holds the same [`PROGRAMS`].
struct Call<'a>(&'a [&'a OsStr]);

impl Execution for Call<'_> {
    fn program(&mut self) -> io::Result<Option<ProgramFile>> {
        self.find(self.0[0])
    }

    fn find(&mut self, given: &OsStr) -> io::Result<Option<ProgramFile>> {
        let Some(name) = PROGRAMS.iter().find(|name| Path::new(given).ends_with(name)) else { return Ok(None) };
        let path = root().join("bin").join(name);
        ProgramFile::open(given, path.clone(), &path)
    }

    fn arguments(&mut self) -> io::Result<Vec<OsString>> {
        Ok(self.0[1..].iter().map(OsString::from).collect())
    }

    fn environment(&mut self) -> io::Result<Vec<OsString>> {
        Ok(Vec::new())
    }
}

/// As `fs/binfmt_script.c` reads it.
fn interpreter_of(script: &[u8]) -> Option<&Path> {
    let line = script[..script.len().min(255)].strip_prefix(b"#!")?.split(|byte| b"\n\0".contains(byte)).next()?;
    let name = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    (line.len() < 253).then(|| Path::new(OsStr::from_bytes(name)))
}

/// The input is the text of `script`, the program and its arguments, with `|` between them.
pub fn run(input: &[u8]) -> bool {
    let parts: Vec<&OsStr> = input.split(|byte| *byte == b'|').map(OsStr::from_bytes).collect();
    let [script, program, ..] = parts[..] else { return false };
    let found = ROUTES.with(|routes| {
        put("bin/script", script.as_bytes());
        routes.recognise(&mut Call(&parts[1..])).unwrap()
    });
    let is_routed = |path: &Path| path.ends_with("cobol") || path.ends_with("copy");
    let through_script =
        Path::new(program).ends_with("script") && interpreter_of(script.as_bytes()).is_some_and(is_routed);
    if is_routed(program.as_ref()) || through_script {
        let arguments = &found.as_ref().expect("it would have started").arguments;
        let given: Vec<OsString> = parts.iter().skip(3).map(OsString::from).collect();
        assert!(arguments.ends_with(&given), "{arguments:?}");
    }
    found.is_some()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "|copy|other|-x|a",
        "#! /bin/copy -f \n|./script|script|a",
        "#!/usr/bin/env -S A=1 cobol -x\n|script|script",
        "#!/bin/script\n|script",
        "#!/bin/busybox cobol\n|ld-linux.so.2|ld|--argv0|a|--x|script|b",
        "|busybox|busybox|--coreutils-prog=cobol|a",
        "|sh|sh|-e|cobol|a",
    ])
}
