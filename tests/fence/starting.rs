//! Which backend is used, and when a command does not run at all.

use std::fs;

use super::site::{Caller, EVERYONE, LIVE, Site, WITH_LANDLOCK, WITH_MOUNTS};
use crate::support::{HOOK, Ran, STANDARD_LANES, World};

#[test]
fn doctor_names_the_backend_and_the_frozen_directories() {
    let site = Site::standard().with_cli();
    let doctor = r#"lane-guard doctor --table "$TABLE" > report || true; cat report"#;
    site.check(WITH_MOUNTS, &format!("{doctor}; grep 'backend is a mount namespace' report"));
    site.check(WITH_LANDLOCK, &format!("{doctor}; grep 'backend is Landlock' report; grep -F {{W}}/up/site report"));
}

#[test]
fn a_user_namespace_that_forbids_mounting_is_not_entered() {
    let site = Site::standard();
    site.compile_other("lane home \"{W}/up/site/home\"");
    // Root's own fence stands in for AppArmor: inside it, a user namespace can be made, but nothing mounted.
    let script = r#"
        chown -R 1500 {W}/up; user='setpriv --reuid 1500 --regid 1500 --clear-groups'
        works "$user unshare -r true"; held "$user unshare -rm true"
        inner="$user lane-guard-hook fence --table {W}/etc/other.lgt --"
        same "$(fenced $inner readlink /proc/self/ns/user)" "$(readlink /proc/self/ns/user)"
        held "$inner sh -c 'echo x > ../home/x'"; works "$inner sh -c 'echo x > a'""#;
    site.check(&[Caller::Root], script);
}

#[test]
fn a_command_does_not_run_if_no_backend_can_be_raised() {
    // The kernel stacks no more than 16 Landlock domains.
    let script = r#"
        $(yes fenced | head -17) touch ran 2> complaint || same $? 126
        [ ! -e ran ]; grep 'the command was not run, because the fence cannot start' complaint"#;
    Site::standard().check(WITH_LANDLOCK, script);
}

#[test]
fn with_corrupt_state_every_lane_is_closed() {
    let site = Site::standard();
    site.world.guard(&["arm", "billing", "5m"]).exits(0);
    site.check(EVERYONE, "works 'echo x > ../billing/a'");
    site.world.write("state/grants.json", "{");
    site.check(EVERYONE, "held 'echo x > ../billing/a'; held 'echo x > ../prod/docs/x'; works 'echo x > a'");
}

#[test]
fn with_a_bad_table_nothing_runs() {
    let world = World::standard();
    let table = fs::read(world.table()).unwrap();
    fs::write(world.table(), &table[..100]).unwrap();
    let damaged = world.guard(&["run", "--", "touch", "ran"]).exits(126);
    assert!(damaged.stderr.contains("was not run") && damaged.stderr.contains("damaged"), "{damaged:?}");
    fs::remove_file(world.table()).unwrap();
    assert!(world.guard(&["run", "--", "touch", "ran"]).exits(126).stderr.contains("does not exist"));
    assert!(!world.path("work/ran").exists());
}

#[test]
fn fence_off_runs_the_command_as_it_is() {
    let world = World::with("fence off", STANDARD_LANES);
    world.guard(&["run", "-c", "echo new > ../prod/a; exit 3"]).exits(3);
    assert_eq!(world.read("prod/a"), "new\n");
}

#[test]
#[cfg(target_os = "linux")]
fn run_and_the_hook_take_the_same_arguments() {
    let world = World::standard();
    world.guard(&["bind", "prod", "s1"]).exits(0);
    let hook = |arguments: &[&str]| {
        Ran::of(&mut world.command(HOOK, &[&["fence", "--table", "{W}/etc/policy.lgt"], arguments].concat()))
    };
    for (arguments, status) in [
        (&["--", "cp", "a", "../prod/a"][..], 1),
        (&["--session", "s1", "--", "cp", "a", "../prod/a"], 0),
        (&["--session", "-odd", "--ancestor", "s1", "cp", "-v", "a", "../prod/a"], 0),
        (&["sh", "-c", "exit $#", "name", "--table", "--session"], 2),
        (&["-c", "exit $1", "name", "7"], 7),
        (&["--"], 2),
        (&["--session"], 2),
        (&["--sesion", "s1", "--", "true"], 2),
    ] {
        assert_eq!(hook(arguments).status, Some(status), "{arguments:?}");
        assert_eq!(world.guard(&[&["run"], arguments].concat()).status, Some(status), "{arguments:?}");
    }
}

#[test]
fn start_up_files_are_closed_with_their_links() {
    let script = r#"
        echo old | tee ~/.profile ~/a,b ~/target; ln -s /dev/null ~/.bashrc; ln -s target ~/.zshenv
        fenced() {
            lane-guard-hook fence --table $TABLE --start-up ~ .profile,.bashrc,.zshenv,.zlogin --start-up ~/a,b '' \
                --start-up {W}/barred/home .profile -- "$@"
        }
        for file in .profile a,b target .zshenv; do held "echo new > ~/$file"; done
        for link in .bashrc .zshenv; do held "rm ~/$link"; held "ln -sfn /dev/zero ~/$link"; done
        works 'echo > /dev/null; echo > ~/.bashrc; echo > ~/notes; mv ~/notes ~/other'
        same "$(readlink ~/.bashrc) $(cat ~/.zshenv)" '/dev/null old'"#;
    let site = Site::standard();
    lane_guard_disk::create_directories(&site.world.path("barred"), 0o700).unwrap();
    site.check(&[LIVE, WITH_MOUNTS].concat(), script);
}
