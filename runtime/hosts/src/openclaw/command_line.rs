//! OpenClaw's command line. It has the gateway do the work, outside the fence and with the operator's rights,
//! so whatever changes settings, approves, or speaks in a session counts as administering the guard.

use lane_guard_shell::{file_name, has_hole};

const LAUNCHERS: [&str; 6] = ["node", "nodejs", "bun", "npm", "pnpm", "yarn"];
const WITH_VALUE: [&str; 3] = ["--container", "--log-level", "--profile"];

/// How the names of the gateway's methods that only read end.
const READING: &str = "cost describe get health history info inspect last-heartbeat list logs lookup metadata preview \
                       providers read runs schema search stability status system-presence tail usage";
const OTHER_HARMLESS: [&str; 5] = ["connect", "message.action", "poll", "send", "sessions.resolve"];

/// Whether a method of the gateway neither changes it, nor sets a session to work, nor runs anything.
pub fn is_harmless(method: &str) -> bool {
    OTHER_HARMLESS.contains(&method) || READING.split(' ').any(|end| method.rsplit('.').next() == Some(end))
}

/// The name of the subcommand, if these words run one of those.
pub fn administered(words: &[String]) -> Option<String> {
    let is_openclaw = |word: &String| {
        file_name(word).strip_prefix("openclaw").is_some_and(|rest| rest.is_empty() || rest.starts_with(['@', '.']))
    };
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
    let method = arguments.iter().skip_while(|word| *word != "call").nth(1);
    let administers = match command {
        "plugins" | "hooks" => has(&["disable", "enable", "install", "reload", "uninstall", "update"]),
        "config" | "mcp" => has(&["add", "patch", "set", "unset"]),
        "cron" | "automations" => has(&["add", "create", "edit"]),
        "system" => has(&["event"]),
        "gateway" => has(&["call"]) && !method.is_some_and(|method| is_harmless(method)),
        "approvals" | "exec-approvals" => !matches!(rest.first(), None | Some(&("get" | "list" | "pending"))),
        "acp" | "agent" | "chat" | "configure" | "onboard" | "reset" | "resume" | "setup" | "terminal" | "tui"
        | "uninstall" => true,
        other => has_hole(other),
    };
    administers.then(|| format!("openclaw {command}"))
}
