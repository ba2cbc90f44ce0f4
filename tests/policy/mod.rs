//! The policy language and the commands that work on it.

mod compile;
mod diagnostics;
mod diff;
mod documents;
mod editors;
mod import;
mod includes;
mod init;
mod lanes;
mod language;
mod links;
mod reports;
mod rules;
mod workflow;

use serde_json::Value;

use crate::support::World;

const KEY: &str = "11fc9547c8e1578fc684e74b95b1f33cc57a8e95ad7f4c68426adda5a85b6324";

fn snapshot(world: &World, name: &str, text: &str) {
    let text = text.replace(world.root.to_str().unwrap(), "{W}");
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// The findings of `check`, with the policy saved as `work/policy.lg`.
fn findings(world: &World, policy: &str) -> Vec<Value> {
    world.write("work/policy.lg", policy);
    world.run(&["check", "policy.lg", "--format", "json"]).json()["findings"].as_array().unwrap().clone()
}

fn codes(findings: &[Value]) -> Vec<&str> {
    findings.iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}
