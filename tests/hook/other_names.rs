//! A lane under another name: behind a symlink that has changed, in another letter case, in a second mount, or
//! through a hard link.

use std::fs;
use std::time::Duration;

use super::*;
use crate::support::{HOOK, Ran, STANDARD_LANES, World, skip};

fn shell(world: &World, script: &str) {
    Ran::of(world.command("bash", &["-ec", script]).current_dir(&world.root)).exits(0);
}

/// Asks a running hook, and one that has only just started.
#[track_caller]
fn assert_paths(world: &World, hook: &mut Hook, closed: &[&str], open: &[&str]) {
    assert_in(hook, closed, open);
    assert_in(&mut world.hook(), closed, open);
}

#[track_caller]
fn assert_in(hook: &mut Hook, closed: &[&str], open: &[&str]) {
    for (paths, expected) in [(open, "allow"), (closed, "deny")] {
        paths.iter().for_each(|path| assert_eq!(hook.write(&format!("{{W}}/{path}")), expected, "{path}"));
    }
}

/// Lets the directories' times grow old enough to be trusted, and the hook long-lived enough to watch them.
fn settle(hook: &mut Hook, calls: usize) {
    std::thread::sleep(Duration::from_millis(40));
    (0..calls).for_each(|_| assert_eq!(hook.write("a"), "allow"));
}

fn releases(policy: &str) -> World {
    let world = World::empty();
    shell(&world, "mkdir -p app releases/{1,2,3}/{tmp,docs} sites data/x/secrets; ln -s ../releases/1 app/current");
    world.compile("", &policy.replace(" \"", " \"{W}/"));
    world
}

#[test]
fn a_large_table_leaves_other_names_to_the_fence_only_where_that_holds_them() {
    let many: String = (0..100).map(|number| format!("lane l{number} \"{{W}}/many/{number}\"\n")).collect();
    let policy = format!("{many}lane prod \"{{W}}/app/current\"\nunfenced touch");
    let line = "echo new > releases/2/a";
    for (settings, expected) in
        [("fence fixed", "deny"), ("fence off", "deny"), ("on-closed ask", "ask"), ("", "fenced")]
    {
        let world = releases("");
        world.compile(settings, &policy);
        shell(&world, "echo old | tee releases/2/{a,b}; ln releases/2/b b; ln -sfn ../releases/2 app/current");
        let mut hook = world.hook();
        assert_commands(&mut hook, "", expected, &[line]);
        if expected == "fenced" {
            let denied = ["touch releases/2/c", "echo x > b", "echo x > releases/1/a", "sudo tee releases/2/a"];
            assert_commands(&mut hook, "", "deny", &denied);
            assert_in(&mut hook, &["releases/2/a"], &[]);
            let fenced = hook.call(exec_in("", line))["command"].take();
            Ran::of(world.command("bash", &["-c", fenced.as_str().unwrap()]).current_dir(&world.root));
            assert_eq!(world.read("releases/2/a"), "old\n");
        }
    }
}

#[test]
fn a_release_link_that_is_flipped_closes_the_new_release() {
    for calls in [0, 2, 50] {
        let world =
            releases(r#"lane prod "app/current"; lane docs "app/current/docs" unprotected; exclude "app/current/tmp""#);
        let mut hook = world.hook();
        settle(&mut hook, calls);
        shell(&world, "ln -sfn ../releases/2 app/current");
        let open = ["releases/2/tmp/a", "releases/2/docs/a", "releases/3/a", "releases/new"];
        assert_paths(&world, &mut hook, &["releases/1/a", "releases/2/a", "releases/2"], &open);

        // Only the target that the compiler saw is remembered.
        settle(&mut hook, calls);
        shell(&world, "ln -s releases/2 hop; ln -sfn ../hop app/current");
        settle(&mut hook, calls);
        shell(&world, "ln -sfn releases/3 hop");
        assert_paths(&world, &mut hook, &["releases/1/a", "releases/3/a"], &["releases/2/a"]);
        let removals = ["rm hop", "ln -sfn releases/2 hop", "rm -r releases/3", "mv releases old", "rm app/current"];
        assert_commands(&mut hook, "", "deny", &removals);
        assert_commands(&mut hook, "", "fenced", &["rm -r releases/2", "cat hop/a"]);

        world.guard(&["arm", "prod", "5m"]).exits(0);
        assert_paths(&world, &mut hook, &[], &["releases/3/a"]);
        assert_commands(&mut hook, "", "fenced", &["ln -sfn releases/2 hop"]);
    }
}

#[test]
fn a_link_that_appears_in_a_lanes_way_closes_its_target() {
    let world = releases(r#"lane prod "srv/prod"; lane keys "sites/*/secrets""#);
    let mut hook = world.hook();
    for _ in 0..2 {
        shell(&world, "rm -rf srv sites/*; mkdir -p srv/prod");
        settle(&mut hook, 50);
        assert_paths(&world, &mut hook, &[], &["releases/2/a", "data/x/secrets/a", "data/y/secrets/a"]);
        shell(&world, "rmdir srv/prod; ln -s ../releases/2 srv/prod; ln -s ../data/{x,y} sites");
        assert_paths(&world, &mut hook, &["releases/2/a", "data/x/secrets/a", "data/y/secrets/a"], &["data/x/a"]);
    }
    assert_commands(
        &mut hook,
        "",
        "deny",
        &["rm -r data", "rm sites/x", "cp -r data/x data/y", "ln -s ../data/x sites/z", "cp -a sites/x sites/z"],
    );
    assert_commands(&mut hook, "", "fenced", &["rm sites/y", "cp -r releases/3 data/y", "ln -s ../releases/3 sites/z"]);
}

#[test]
fn what_opens_a_release_does_not_keep_it_open_once_it_is_live() {
    for opening in [r#"lane next "next" unprotected"#, r#"lane all "releases/*" unprotected"#, r#"exclude "next""#] {
        let world = releases("");
        world.symlink("releases/2", "next");
        world.compile("", &format!(r#"lane prod "app/current"; {opening}"#).replace(" \"", " \"{W}/"));
        let mut hook = world.hook();
        assert_paths(&world, &mut hook, &[], &["releases/2/a"]);
        shell(&world, "ln -sfn ../releases/2 app/current");
        assert_paths(&world, &mut hook, &["releases/2/a"], &["releases/3/a"]);
    }
}

/// The kernel's own resolution says where the lanes are after each change.
#[test]
fn a_running_hook_follows_random_changes_to_the_way_to_a_lane() {
    let world = World::with("", r#"lane a "{W}/t/a/b"; lane b "{W}/t/c/*/a""#);
    let names = ["a", "b", "c"];
    let mut places: Vec<String> = names.iter().map(|name| format!("t/{name}")).collect();
    for index in 0..12 {
        places.extend(names.map(|name| format!("{}/{name}", places[index])));
    }
    let lanes = ["t/a/b", "t/c/a/a", "t/c/b/a", "t/c/c/a"];
    let (mut random, mut hook, mut linked) = (fastrand::Rng::with_seed(1), world.hook(), 0);
    for step in 0..300 {
        if step % 30 == 0 {
            shell(&world, "rm -rf t; mkdir -p t/{a,b,c}/{a,b,c}/{a,b,c}");
        }
        let [one, other] = [(); 2].map(|()| world.path(random.choice(&places).unwrap()));
        // Many of these cannot be done, and then nothing changes.
        let _ = match random.u8(..4) {
            0 => fs::rename(&one, &other),
            1 => fs::remove_file(&one).and_then(|()| fs::create_dir(&one)),
            _ => fs::remove_dir_all(&one).and_then(|()| std::os::unix::fs::symlink(&other, &one)),
        };
        if step % 10 == 0 {
            settle(&mut hook, 2);
        }
        let real = |path: &str| world.path(path).canonicalize().ok();
        let roots: Vec<_> = lanes.iter().filter_map(|lane| real(lane)).collect();
        for path in places.iter().filter_map(|place| real(place)) {
            let is_named = lanes.iter().any(|lane| path.starts_with(world.path(lane)));
            let is_closed = is_named || roots.iter().any(|root| path.starts_with(root));
            linked += usize::from(is_closed && !is_named);
            let decision = hook.write(path.join("new").to_str().unwrap());
            assert_eq!(decision, if is_closed { "deny" } else { "allow" }, "step {step}: {path:?}");
        }
    }
    assert!(linked > 100, "{linked}");
}

#[test]
fn the_saved_survey_saves_work_and_hides_nothing() {
    let world = World::empty();
    shell(&world, "mkdir -p srv/{1..200} elsewhere");
    let lanes: String = (1..=200).map(|n| format!("lane l{n} \"{{W}}/srv/{n}\"\n")).collect();
    world.compile("", &lanes);
    settle(&mut world.hook(), 1);
    let saved = format!("state/users/{}/survey.1", rustix::process::geteuid().as_raw());
    assert!(world.path(&saved).is_file());

    shell(&world, "rmdir srv/7; ln -s ../elsewhere srv/7");
    assert_in(&mut world.hook(), &["elsewhere/a", &saved], &["work/a"]);
    for damage in ["truncate -s 20", "chmod 666", "rm"] {
        shell(&world, &format!("{damage} {saved}"));
        assert_in(&mut world.hook(), &["elsewhere/a"], &["work/a"]);
    }
    world.compile("", "lane other \"{W}/srv/8\"");
    assert_in(&mut world.hook(), &["srv/8/a"], &["elsewhere/a"]);
}

#[test]
fn hard_links_follow_the_lanes_and_the_grants() {
    let world = World::with("", &format!("{STANDARD_LANES}lane env \"{{W}}/.env\""));
    shell(&world, "mkdir -p prod/x/y; touch .env work/{b,c,d}; for f in a b c d; do ln work/$f work/$f.2; done");
    let mut hook = world.hook();
    settle(&mut hook, 2);
    shell(&world, "ln work/b prod/x/y; ln work/c prod/tmp; ln work/d prod/docs; ln .env work/env");
    assert_paths(&world, &mut hook, &["work/b", "work/b.2", "work/env"], &["work/a", "work/c", "work/d"]);

    settle(&mut hook, 2);
    shell(&world, "mv prod/x billing/moved; mv prod/tmp/c prod");
    world.guard(&["arm", "prod", "5m"]).exits(0);
    assert_paths(&world, &mut hook, &["work/b"], &["work/c"]);
    world.guard(&["disarm", "prod"]).exits(0);
    assert_paths(&world, &mut hook, &["work/b", "work/c"], &["work/d"]);
    world.guard(&["bind", "billing", "s1", "--only"]).exits(0);
    assert_paths(&world, &mut hook, &["work/c", "work/d"], &["work/a", "work/b"]);
}

#[test]
fn a_lane_is_listed_once_for_any_number_of_hard_links() {
    if !has_program("strace") {
        return;
    }
    let world = World::standard();
    shell(&world, "mkdir store modules; touch store/{1..100}.js; ln store/* modules");
    let trace =
        ["-qq", "-o", "{W}/trace", "-P", "{W}/billing", "-e", "trace=openat", HOOK, "--table", "{W}/etc/policy.lgt"];
    std::thread::sleep(Duration::from_millis(40));
    let mut hook = Hook::start(&world, world.command("strace", &trace));
    assert_commands(&mut hook, "", "fenced", &["chmod 600 modules/*.js"; 3]);
    drop(hook);
    assert_eq!(world.read("trace").lines().count(), 1, "{}", world.read("trace"));
}

fn has_program(name: &str) -> bool {
    let is_there = Ran::of(std::process::Command::new("sh").args(["-c", "command -v \"$0\"", name])).status == Some(0);
    if !is_there {
        skip(&format!("{name} is not installed"));
    }
    is_there
}

/// A running hook in a mount namespace of its own.
struct Mounted<'a> {
    world: &'a World,
    hook: Hook<'a>,
}

impl<'a> Mounted<'a> {
    fn new(world: &'a World) -> Option<Self> {
        if !rustix::process::geteuid().is_root()
            || Ran::of(&mut world.command("unshare", &["-m", "true"])).status != Some(0)
        {
            skip("it needs root, with the right to mount");
            return None;
        }
        let mut hook = Hook::start(world, world.command("unshare", &["-m", HOOK, "--table", "{W}/etc/policy.lgt"]));
        // Once it answers, it is in its namespace.
        settle(&mut hook, 50);
        Some(Mounted { world, hook })
    }

    fn run(&self, script: &str) -> Ran {
        let script = format!("cd {{W}}; PATH=$PATH:/usr/sbin:/sbin; {script}");
        Ran::of(
            &mut self
                .world
                .command("nsenter", &["-m", "-t", &self.hook.child.id().to_string(), "bash", "-ec", &script]),
        )
    }

    /// The hook, and both fences.
    #[track_caller]
    fn assert(&mut self, closed: &[&str], open: &[&str]) {
        assert_in(&mut self.hook, closed, open);
        for (paths, status) in [(closed, 1), (open, 0)] {
            for (path, option) in paths.iter().flat_map(|path| [(path, ""), (path, "--fixed")]) {
                let fenced = format!("{HOOK} fence {option} --table etc/policy.lgt -- bash -c 'echo new > \"{path}\"'");
                assert_eq!(self.run(&fenced).status, Some(status), "{path} {option}");
            }
        }
    }
}

#[test]
fn a_second_mount_is_the_lane_under_another_name() {
    let world = World::empty();
    shell(
        &world,
        "mkdir -p site/prod/{src,tmp,volume} 'a view' lane part holder/in data/kept; touch site/prod/key key",
    );
    world.compile("", "lane prod \"{W}/site/prod\"; exclude \"{W}/site/prod/tmp\"");
    let Some(mut mounted) = Mounted::new(&world) else { return };
    assert_in(&mut mounted.hook, &[], &["a view/prod/a", "data/kept/a"]);
    let binds = "site 'a view', site/prod lane, site/prod/src part, site/prod/key key, site/prod holder/in, data/kept site/prod/volume";
    for bind in binds.split(", ") {
        mounted.run(&format!("mount --bind {bind}")).exits(0);
    }
    let closed = ["a view/prod/a", "lane/a", "part/a", "key", "holder/in/a", "data/kept/a"];
    mounted.assert(&closed, &["a view/free", "a view/prod/tmp/a", "lane/tmp/a", "data/a"]);
    assert_commands(
        &mut mounted.hook,
        "",
        "deny",
        &["rm -r 'a view'", "rm -r holder", "mv data old", "chmod -R 0 data"],
    );

    world.guard(&["arm", "prod", "5m"]).exits(0);
    mounted.assert(&[], &closed);
    world.guard(&["disarm", "prod"]).exits(0);
    mounted.run("umount lane; mount -t tmpfs none part").exits(0);
    mounted.assert(&["key"], &["lane/a", "part/a"]);
}

#[test]
fn letter_case_counts_only_where_the_volume_counts_it() {
    let world = World::empty();
    let many: String = (0..40).map(|n| format!("lane l{n} \"{{W}}/disk/many/l{n}\"\n")).collect();
    let policy = r#"lane prod "prod", "Été", "absent", "keys/*.pem", "current"; lane docs "prod/docs" unprotected; exclude "prod/tmp""#;
    world.compile("", &(policy.replace(" \"", " \"{W}/disk/").replace("disk/current", "current") + "\n" + &many));
    let furnish =
        "mkdir -p disk/{Prod/{tmp,docs},été,keys,many/L7,free,v2}; touch disk/keys/A.PEM; ln -sfn disk/v2 current";
    let spellings = ["disk/PROD/a", "disk/ÉTÉ/a", "disk/ABSENT", "disk/KEYS/a.Pem", "disk/MANY/L7/a", "disk/V2/a"];
    shell(&world, furnish);
    assert_in(&mut world.hook(), &["disk/prod/a", "disk/prod/TMP/a"], &spellings);

    let Some(mut mounted) = Mounted::new(&world).filter(|_| has_program("mount.exfat-fuse")) else { return };
    assert_in(&mut mounted.hook, &[], &spellings);
    mounted
        .run("rm -r disk/*; truncate -s 16M image; mkfs.exfat image; mount -t exfat-fuse -o loop image disk")
        .exits(0);
    let checks = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        assert_in(&mut mounted.hook, &["disk/PROD/a"], &["disk/Other"]);
        mounted.run(furnish).exits(0);
        mounted.assert(&spellings, &["disk/free/a"]);
        assert_in(&mut mounted.hook, &["disk/keys/B.PEM"], &["disk/PROD/TMP/a", "disk/prod/Docs/a", "disk/Keys/a.txt"]);
        assert_commands(&mut mounted.hook, "disk", "deny", &["rm -r KEYS", "mv Many other", "rm -r V2"]);
    }));
    // Its daemon would outlive the namespace's last other process.
    mounted.run("umount disk").exits(0);
    checks.unwrap();
}

#[test]
fn a_home_is_found_for_a_user_whom_only_the_name_service_knows() {
    let world = World::standard();
    let Some(mounted) = Mounted::new(&world).filter(|_| has_program("cc")) else { return };
    let module = r#"#include <nss.h>
        #include <pwd.h>
        enum nss_status _nss_far_getpwnam_r(const char *name, struct passwd *user, char *b, size_t n, int *e) {
          *user = (struct passwd){"remote", "x", 4242, 4242, "", "{W}/prod", "/bin/sh"};
          return NSS_STATUS_SUCCESS;
        }"#;
    world.write("far.c", module);
    world.write("nsswitch.conf", "passwd: files far\n");
    world.write("call", &exec_in("work", "rm ~remote/a").to_string());
    let ask = format!("LD_LIBRARY_PATH=. {HOOK} --table etc/policy.lgt < call");
    assert_eq!(mounted.run(&ask).json()["decision"], "allow");
    mounted.run("cc -shared -fPIC far.c -o libnss_far.so.2; mount --bind nsswitch.conf /etc/nsswitch.conf").exits(0);
    assert_eq!(mounted.run(&ask).json()["lane"], "prod");
}
