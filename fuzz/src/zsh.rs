//! Reading a line as zsh too only adds to what is found, and nothing in it hides a write that comes before.

use lane_guard_guard::{Action, Decision, Exec};
use lane_guard_shell::is_complete_syntax;

use crate::seeds_of;
use crate::site::{TABLES, analysis, decision};

pub fn run(input: &[u8]) -> bool {
    let Ok(line) = str::from_utf8(input) else { return false };
    let command = &format!("rm /w/prod/a\n{line}");
    let decided = TABLES.with(|[_, unfenced]| decision(unfenced, Action::Exec(Exec { command, ..Exec::default() })));
    assert!(matches!(decided, Decision::Deny(_)), "the first line's write got by: {decided:?}");
    // Scripts are read along with zsh, and one can change the directory.
    let (Some(bash), Some(both), false) = (analysis(line, false), analysis(line, true), line.contains("job")) else {
        return false;
    };
    for write in &bash.writes {
        let is_kept = both.writes.iter().any(|other| other.target.path == write.target.path);
        assert!(is_kept, "{write:?} is lost");
    }
    is_complete_syntax(line) || both.writes.len() > bash.writes.len()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "echo a >! link/a; echo b >>| a; echo c &>! hard; ls &!",
        "chdir ../prod && noglob rm a; nocorrect =touch b; - rm c",
        "setopt globdots; rm /w/**/a(.N) ***/a /w/prod/<1-5> /w/(prod|work)/a(#q.)",
        "f=/w/prod/a.b; rm $f:h ${f:t:r} ${(L)f} $=f ${~f} $f[1,7] ${^f} $f:s/a/b/",
        "a=(x link/a); rm $a $a[2]; b='link/a c'; touch $b; echo link | read d; touch $d/a",
        "for f (a link/a) rm $f; repeat 2 touch link/b; { rm a } always { rm link/a }",
        "cat =(touch link/a) <<E 'é >! b' # c >! d\n>! e\nE\n() { rm $1 } link/a",
    ])
}
