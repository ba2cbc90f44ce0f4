//! Lines that cannot work inside the fence. `allow` here means that the line runs outside it.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{STANDARD_LANES, World};

fn world_with_tool() -> World {
    let world = World::with("", "");
    for file in ["bin/restart", "work/restart", "work/cat"] {
        world.write(file, "#!/bin/sh\n");
        std::fs::set_permissions(world.path(file), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    world.compile(
        "",
        &format!(
            "{STANDARD_LANES}exclude \"{{W}}/prod/**/*.log\", \"{{W}}/prod/cache\"\nunfenced \"{{W}}/bin/restart\""
        ),
    );
    world
}

#[test]
fn an_unfenced_program_takes_out_only_lines_that_are_otherwise_understood() {
    let world = world_with_tool();
    let mut hook = world.hook();
    assert_commands(&mut hook, "work", "allow", &["../bin/restart app", "{W}/bin/restart app 2>&1 | tail -3 > out"]);
    let kept_in = [
        "./restart app",
        "../bin/restart app; frob",
        "../bin/restart $(frob)",
        "../bin/restart app | ./cat",
        "PATH=.:$PATH; ../bin/restart app | cat",
        "LD_PRELOAD=./x.so ../bin/restart",
        "../bin/restart; git status",
        "../bin/restart; tar xf a.tar",
        "../bin/restart; rm \"$X\"",
        "../bin/restart; ln -s ../prod l & touch m/x",
        "../bin/restart; echo $((n + 1))",
    ];
    assert_commands(&mut hook, "work", "fenced", &kept_in);
    assert_commands(
        &mut hook,
        "work",
        "deny",
        &["../bin/restart; rm ../prod/a", "../bin/restart ../prod/a", "echo > ../bin/restart"],
    );
}

#[test]
fn sudo_leaves_the_fence_when_understood_and_otherwise_asks() {
    let world = world_with_tool();
    let mut hook = world.hook();
    assert_commands(
        &mut hook,
        "work",
        "allow",
        &["sudo cat ../prod/a", "echo x | sudo tee a", "sudo -u root {W}/bin/restart"],
    );
    assert_commands(
        &mut hook,
        "work",
        "ask",
        &["sudo frob", "sudo make install", "sudo ls; frob", "sudo ./cat a", "sudo -i"],
    );
    assert_commands(
        &mut hook,
        "work",
        "deny",
        &["sudo rm ../prod/a", "sudo sh -c 'echo x > ../prod/a'", "sudo tee ../prod/a"],
    );
}

#[test]
fn writes_that_only_the_fence_would_stop_leave_it() {
    let world = world_with_tool();
    let mut hook = world.hook();
    let understood = ["echo x >> app.log", "date > docs/../b.log", "mkdir cache", "rm -rf tmp && mkdir tmp"];
    assert_commands(&mut hook, "prod", "allow", &understood);
    assert_commands(
        &mut hook,
        "prod",
        "fenced",
        &["frob >> app.log", "echo x > tmp/a.log", "echo x > docs/a", "mkdir -p tmp"],
    );
    assert_commands(&mut hook, "prod", "deny", &["echo x > app.log; rm a", "mv app.log app.txt"]);
}
