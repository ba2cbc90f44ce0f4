//! With no fence, a line is judged by what zsh would make of it too. Real zsh says which lines write a lane.

use super::*;
use crate::support::{Ran, World, skip};

const LANES: &str = "lane prod \"{W}/top/mid/prod\"\nlane spaced \"{W}/top/a b\"";
const FILES: [&str; 5] = ["top/mid/prod/deep/x", "top/mid/prod/f1", "top/a b/x", "top/mid/other/y", "work/d/b/x"];

const LINES: &[&str] = &[
    "echo x >! {W}/top/mid/prod/f",
    "echo x >!{W}/top/mid/prod/f",
    "d={W}/top/mid; echo x >>! $d/prod/f",
    "d={W}/top/mid; echo x >>| $d/prod/f",
    "d={W}/top/mid; echo x &>! $d/prod/f",
    "d={W}/top/mid; { echo x; } >&! $d/prod/f",
    "d={W}/top/mid; echo x >>& $d/prod/f",
    "rm {W}/top/**/x",
    "rm ../***/f1",
    "cd ../top && rm -r **/deep",
    "for f in ../top/**/f1; do rm $f; done",
    "zsh -c 'rm ../top/**/f1'",
    "rm ../top/mid/*/f1(.)",
    "rm ../top/mid/(prod|none)/f1",
    "rm ../top/mid/*/f<1-9>",
    "setopt extendedglob; rm ../top/mid/^other/f1",
    "f='{W}/top/a b/x'; rm $f",
    "all=(d/b/x ../top/mid/prod/f1); rm $all",
    "all=(../top/mid/prod/f1 d/b/x); rm ${all[1]}",
    "all=(d/b/x ../top/mid/prod/f1); rm $all[2]",
    "d={W}/top/mid/other; rm -r $d:h/prod",
    "d={W}/top/mid/other/y; rm -r ${d:h:h}",
    "g='../top/mid/*/f1'; rm $~g",
    "g='d/b/x ../top/mid/prod/f1'; rm ${=g}",
    "echo ../top/mid | read d; rm $d/prod/f1",
    "chdir ../top/mid; rm prod/f1",
    "noglob rm -r ../top",
    "=rm -r ../top",
    "for d (../top/mid work) rm -f $d/prod/f1; echo done",
    "for d in ../top/mid; rm $d/prod/f1",
    "for d (../top/mid) { rm $d/prod/f1 }",
    "for d (../top/mid); do rm $d/prod/f1; done",
    "foreach d (../top/mid); rm $d/prod/f1; end",
    "repeat 1 rm -r ../top",
    "repeat 1 do rm -r ../top; done",
    "{ true } always { rm -r ../top }",
    "cat =(rm -r ../top)",
    "cd -q ../top/mid; rm prod/f1",
    "if true; then noglob rm -r ../top; fi",
    "for i in 1; do chdir ../top/mid; done; rm prod/f1",
    "env =rm -r ../top",
    "d=../top/mid/other; rm ${d:s/other/prod/}/f1",
    "d=../top/mid/other/f1; rm $d:gs/other/prod",
    "d=PROD; rm ../top/mid/${d:l}/f1",
    "d=PROD; rm \"../top/mid/${(L)d}/f1\"",
    "d=a.prod; rm ../top/mid/$d:e/f1",
    "d=(other prod none); rm ../top/mid/$d[2]/f1",
    "d=(other prod); rm ../top/mid/$d[-1]/f1",
    "all=(d/b/x ../top/mid/prod/f1); rm \"$all[-1]\"",
    "for d (../top/mid) cat $d/prod/f1",
    "d=(other other); rm ../top/mid/${d[1]}/y",
    "repeat 2 cat ../top/mid/other/y",
    "echo x >! out",
    "rm **/x",
    "rm ../top/**/y",
    "ls ../top/**/x",
    "cat ../top/mid/prod/f1 >! copy",
    "d={W}/top/mid/prod/f1; echo $d:h ${d:t}",
    "all=(d/b/x ../top/mid/other/y); rm $all",
    r"sed 's/^\///' ../top/mid/prod/f1 | cut -d '=' -f 1",
    "grep ^x ../top/mid/prod/f1",
    "cd ../top/mid/prod && echo $PATH:/x ${PWD:0:3}",
];

#[test]
fn a_line_is_refused_if_it_writes_a_lane_in_zsh() {
    let world = World::with("fence off", LANES);
    if world.command("zsh", &["-c", ":"]).status().is_err() {
        return skip("this needs zsh");
    }
    let lanes =
        || Ran::of(&mut world.command("find", &["{W}/top/mid/prod", "{W}/top/a b", "-printf", "%p %s\\n"])).stdout;
    let mut hook = world.hook();
    for line in LINES {
        Ran::of(&mut world.command("rm", &["-rf", "{W}/top"])).exits(0);
        FILES.iter().for_each(|file| world.write(file, "x\n"));
        let (answer, before) = (hook.call(exec(line)), lanes());
        Ran::of(&mut world.command("zsh", &["-f", "-c", line])).exits(0);
        assert_eq!(answer["decision"], if lanes() == before { "allow" } else { "deny" }, "{line}: {answer}");
    }
}
