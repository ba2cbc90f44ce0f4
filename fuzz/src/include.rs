//! Whatever an included file says, it opens no lane of the policy, and changes nothing but what is closed.

use lane_guard_table::Policy;

use crate::scratch::put;
use crate::seeds_of;
use crate::site::{checked, denies_write, table_of};

const POLICY: &str = "settings { std off }\nlane prod \"/w/prod\"\nlane env \"/w/**/.env\"\n";

pub fn run(input: &[u8]) -> bool {
    let including = checked(&format!("{POLICY}include {:?}", put("project/lanes.lg", input)));
    if including.has_errors() {
        return false;
    }
    let table = table_of(&including);
    for path in ["/w/prod/a", "/w/prod/tmp/a", "/w/prod/docs/new", "/w/work/.env"] {
        assert!(denies_write(&table, path), "{path} is open");
    }
    let rest = |policy| {
        let (origin, lanes, exclusions, included) = Default::default();
        Policy { origin, lanes, exclusions, included, ..policy }
    };
    assert_eq!(rest(including.policy), rest(checked(POLICY).policy));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "lane a \"src\", \"**/*.lock\" { except \"src/**/gen\"; arm-max 5m }\nexpect closed \"src/a\"",
        "lane docs \"/w/prod/docs\" unprotected\nlane w \"/w\"\nexclude \"/w/prod/tmp\", \"/w/**/.env\"",
        "lane prod \"/w/prod\" { allow create, append; record off; strict }",
        "settings { fence off }\nunfenced rm\nread-only rm\ninclude \"a.lg\" as b",
    ])
}
