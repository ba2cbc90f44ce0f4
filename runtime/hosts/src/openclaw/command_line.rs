//! OpenClaw's command line. It has the gateway do the work, outside the fence and with the operator's rights,
//! so whatever changes settings, approves, or speaks in a session counts as administering the guard.

use lane_guard_shell::{file_name, has_hole};

const LAUNCHERS: [&str; 6] = ["node", "nodejs", "bun", "npm", "pnpm", "yarn"];
const WITH_VALUE: [&str; 3] = ["--container", "--log-level", "--profile"];

/// The name of the subcommand, if these words run one of those.
pub fn administered(words: &[String]) -> Option<String> {
    let is_openclaw = |word: &String| matches!(file_name(word).split(['@', '.']).next(), Some("openclaw"));
    let reach = if LAUNCHERS.contains(&file_name(words.first()?)) { 4 } else { 1 };
    let arguments = &words[words.iter().take(reach).position(is_openclaw)? + 1..];
    if matches!(arguments.last()?.as_str(), "--help" | "-h")
        && arguments.iter().filter(|word| word.starts_with('-')).count() == 1
    {
        return None;
    }
    let is_value = |at: usize| at > 0 && WITH_VALUE.contains(&arguments[at - 1].as_str());
    let mut operands = arguments.iter().enumerate().filter(|&(at, word)| !word.starts_with('-') && !is_value(at));
    let command = operands.next()?.1.as_str();
    // An option's value may stand before the verb, so every later word is a candidate.
    let rest: Vec<&str> = operands.map(|(_, word)| word.as_str()).collect();
    let has = |verbs: &[&str]| {
        rest.iter().any(|word| verbs.contains(word)) || rest.first().is_some_and(|word| has_hole(word))
    };
    let method = arguments.iter().skip_while(|word| *word != "call").nth(1).and_then(|name| name.rsplit('.').next());
    let administers = match command {
        "plugins" | "hooks" => has(&["disable", "enable", "install", "reload", "uninstall", "update"]),
        "config" | "mcp" => has(&["add", "patch", "set", "unset"]),
        "cron" | "automations" => has(&["add", "create", "edit"]),
        "system" => has(&["event"]),
        "gateway" => has(&["call"]) && !matches!(method, Some("health" | "status" | "list" | "get")),
        "approvals" | "exec-approvals" => !matches!(rest.first(), None | Some(&("get" | "list" | "pending"))),
        "acp" | "agent" | "chat" | "configure" | "onboard" | "reset" | "resume" | "setup" | "terminal" | "tui"
        | "uninstall" => true,
        other => has_hole(other),
    };
    administers.then(|| format!("openclaw {command}"))
}
