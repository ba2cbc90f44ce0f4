//! Each diagnostic as the owner sees it.

use super::{KEY, snapshot};
use crate::support::World;

macro_rules! diagnostics {
    ($($name:ident: $policy:expr;)+) => {$(
        #[test]
        fn $name() {
            let world = World::empty();
            world.write("work/policy.lg", &format!("{}\n", $policy.replace("{KEY}", KEY)));
            let shown = world.run(&["check", "policy.lg", "--deny-warnings"]).exits(1).stdout;
            snapshot(&world, stringify!($name), &shown);
        }
    )+};
}

diagnostics! {
    unknown_statement: "lnae prod \"/srv\"\nfence off\n// note\n}";
    json_for_a_policy: "{\"lanes\": []}";
    unknown_setting: "settings { arm-mx 10m }\nlane a \"/a\" { stict }\ngate g { kye \"k\" }";
    unquoted_path: "lane a /srv/a\nlane b “/srv/b”\nlane c '/srv/c'\nsettings { state-dir = \"/s\" }";
    missing_part: "lane a\nexclude \"/a\",\nroute awk sandbox\nsettings { arm-max }";
    surplus_part: "lane a \"/a\" \"/b\"\nlane b \"/b\" unprotcted\nlane c \"/c\" protected\nexpect denny exec \"ls\"";
    unclosed_string: "lane a \"/srv/a\nlane b \"/srv/b\"";
    unclosed_block: "lane a \"/a\" {\n  strict\nlane b \"\"";
    bad_duration: "settings {\n  arm-max 60\n  bind-ttl 1.5h\n}\nlane a \"/a\" { arm-max 0s }\nlane b \"/b\" { arm-max 9999d }";
    bad_choice: "settings { fence of; on-closed prompt; version 2 }";
    repeated_setting: "settings { arm-max 1h }\nsettings { arm-max 2h }";
    bad_name: "lane \"my lane\" \"/a\"";
    duplicate_name: "lane prod \"/a\"\nlane prod \"/b\"";
    misleading_path: "lane a \"\"\nlane b \"$HOME/b\"\nlane c \"~bob/c\"\nlane d \"/d \"\nlane e \"C:\\e\"\nlane f \"/f\u{200b}\"";
    malformed_glob: "lane a \"/a/[b\"\nlane b \"/b{,-old}\"\nlane c \"/c/*/..\"\nlane d \"/d/[é]\"\nlane e \"/e/[/]\"";
    unprotected_at_any_depth: "lane a \"/a/**\" unprotected\nlane b \"/b/**/secrets\" { unprotected }";
    bad_allow: "lane a \"/a\" { allow creat }\nlane b \"/b\" unprotected { allow append }\nlane c \"/c\" { allow }";
    useless_except: "lane a \"/a\" { except \"/b\", \"/a/tmp\", \"/a/tmp/*.log\" }";
    shadowed_by_except: "lane a \"/a/*.pem\" { except \"/a\" }\nlane b \"/b\" { except \"/b/*\" }";
    not_closed_for_allow: "lane a \"/a\" { allow create; except \"/a/tmp\" }\nexpect closed \"/a\"\nexpect closed \"/a/tmp\"";
    too_many_alternatives: format!("lane a \"/{}\"", "{a,b}".repeat(11));
    glob_that_blows_up: format!("lane a \"/*a{}\"", "?".repeat(24));
    same_path: "lane a \"/srv/prod\"\nlane b \"/srv//prod/\"";
    overlap: "lane a \"/srv/*/data\"\nlane b \"/srv/prod/*\"";
    shadowed_by_exclusion: "lane prod \"/srv/prod\"\nexclude \"/srv\"";
    shadowed_together: "lane a \"/srv/a\"\nlane all \"/etc\", \"/srv/{a,b}\"\nlane c \"/srv\"\nexclude \"/srv/b\"";
    hollow_lane: "lane prod \"/srv/prod\"\nexclude \"/srv/prod/**\"";
    exclusion_in_no_lane: "lane prod \"/srv/prod\"\nexclude \"/srv/prd/tmp\"";
    exclusion_covered: "lane prod \"/srv/prod\"\nexclude \"/srv/prod/tmp\"\nexclude \"/srv/prod/tmp/*.log\"";
    lane_in_own_files: "settings { state-dir \"/srv\" }\nlane prod \"/srv/prod\"";
    bad_command_rule: "command tidy {\n  operands wrtes\n  operands reads... writes...\n  flag --force as writes\n  harmless when --forse\n}";
    bad_program_name: "read-only \"/bin/tidy\"\nread-only tidy --list\nread-only find override\ntool save { command path }";
    redundant_read_only: "read-only appctl status\nread-only appctl";
    unreachable_command: "read-only tidy\ncommand tidy { operands writes }\ncommand fix {\n  operands reads...\n  operands writes\n}";
    unreachable_route: "gate a { url \"https://a\"; key \"{KEY}\" }\nroute perl via a\nroute perl via a\nunfenced perl";
    unsafe_read_only: "read-only find\nread-only git\nread-only xargs";
    unsafe_unfenced: "unfenced bash";
    expectation_failed: "lane prod \"/srv/prod\"\nexclude \"/srv/prod/tmp\"\nexpect allow exec \"rm -r prod\" in \"/srv\"\nexpect deny write \"/srv/prod/tmp/a\"";
    not_closed: "lane prod \"/srv/prod\"\nexclude \"/srv/**/*.log\"\nexpect closed \"/srv/prod/src\"\nexpect closed \"/etc\"";
    bad_gate_url: "gate a { url \"http://a\"; verify off }\ngate b { url \"https://b/api\"; verify off }\ngate c { verify off }";
    bad_gate_key: format!("gate a {{ url \"https://a\" }}\ngate b {{ url \"https://b\"; key \"11fc\" }}\ngate c {{ url \"https://c\"; key \"01{}\" }}", "0".repeat(62));
    bad_gate_token: "gate a {\n  url \"https://a\"; verify off\n  token-env \"$TOKEN\"\n  token-file \"/t\"\n}";
    route_to_no_gate: "gate sandbox { url \"https://a\"; key \"{KEY}\" }\nroute perl via sandbx";
    control_characters: "lane a \"/a\u{1b}[2J\" # \u{202e}";
    long_line: format!("exclude \"/{}\"", "a".repeat(5000));
}

#[test]
fn what_compile_sees_on_disk() {
    let world = World::standard();
    world.symlink("prod", "live");
    world.symlink("{W}/billing", "work/cache");
    // Relative paths keep the scratch directory's name, whose length varies, out of the drawn lines.
    let lanes = "lane prod \"../prod\"\nlane live \"../live\"\nlane billing \"../billing\"\nlane typo \"../biling\"";
    world.write(
        "work/policy.lg",
        &format!("settings {{ state-dir \"state\" }}\n{lanes}\nlane cache \"cache/a\" unprotected\n"),
    );
    snapshot(&world, "on_disk", &world.run(&["compile", "policy.lg"]).exits(1).stderr);
    world.write("work/policy.lg", "settings { state-dir \"state\" }\n");
    snapshot(&world, "nothing_protected", &world.run(&["compile", "policy.lg"]).exits(0).stderr);
}
