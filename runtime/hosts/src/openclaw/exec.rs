//! The `exec` tool. A command reaches the fence through `SHELL`, unchanged, so that exec allowlists still see it.

use std::collections::BTreeMap;
use std::path::Path;

use lane_guard_enforce::credentials::{Run, Subject};
use lane_guard_guard::{Action, Decision, Exec, Refusal};

use super::files::{on_host, without_stray_tag};
use super::{Changes, Message, Step};
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{resolve_as_text, trim};
use crate::{Outcome, question, tickets};

const OUR_VARIABLES: &str = "LANE_GUARD_";
pub const TOKEN_VARIABLE: &str = "LANE_GUARD_TOKEN";
/// `SECRET COMMAND`, for a call that has a ticket. The secret keeps it from a call that sets other variables.
/// The command is what leaves the fence, since OpenClaw changes the script that it hands its shell.
pub const CALL_VARIABLE: &str = "LANE_GUARD_CALL";

pub fn decide(context: &mut CallContext, message: &Message, parameters: &Parameters) -> Outcome<Step> {
    let (command, given_workdir) = (parameters.text("command")?, parameters.text_or_empty("workdir")?);
    // The gateway has cut one such tag, and would cut another after we have looked.
    if [&command, &given_workdir].iter().any(|text| without_stray_tag(text).is_some()) {
        return Err(Refusal::malformed("it ends in a stray `</arg_value>` tag"));
    }
    let mut environment: BTreeMap<String, String> = parameters.optional("env")?.unwrap_or_default();
    if let Some(name) = environment.keys().find(|name| trim(name).to_ascii_uppercase().starts_with(OUR_VARIABLES)) {
        return Err(Refusal::malformed(format_args!("its `env` sets {}, which is lane-guard's own", trim(name))));
    }
    let variables: Vec<_> = environment.iter().map(|(name, value)| (trim(name).to_owned(), value.clone())).collect();
    let workdir = resolve_as_text(context.cwd, trim(&given_workdir));

    if !runs_in_our_shell(message, parameters)? {
        let (command, workdir) = (on_host(&message.binds, &command), on_host(&message.binds, &workdir));
        let exec = Exec { command: &command, workdir: &workdir, variables: &variables, beyond_fence: true };
        return Ok(context.decide(Action::Exec(exec)).into());
    }
    let exec = Exec { command: &command, workdir: &workdir, variables: &variables, beyond_fence: false };
    let (decision, mut changes) = (context.decide(Action::Exec(exec)), Changes::default());
    let description = match &decision {
        Decision::Deny(_) => {
            return tickets::withdraw(context, Some(Subject::Command(&command))).map(|()| decision.into());
        }
        Decision::Ask(asked) if asked.cause.asks_to_leave() => Some(description(&command)?),
        _ if context.is_fenced(&decision)? => return Ok(decision.into()),
        _ => None,
    };
    // A run can have a directory of its own that we are not told. With no fence behind us, ours must be the one.
    if workdir != given_workdir {
        changes = changes.with("workdir", &format!("{workdir}/"));
    }
    let has_fence = context.guard.load()?.table.settings().fence.is_on();
    let (decision, permit) = if has_fence { tickets::permit_for(context.guard, decision)? } else { (decision, None) };
    if let Some(permit) = permit {
        let secret = tickets::secret()?;
        let run = Run { command: &command, directory: Path::new(&workdir), secret: &secret };
        tickets::issue(context, Subject::Command(&command), &run, &permit)?;
        environment.insert(CALL_VARIABLE.into(), format!("{secret} {command}"));
        changes = changes.with("env", &environment);
    }
    Ok(match (decision, description) {
        (Decision::Ask(_), Some(description)) => Step::AskToLeave { description, changes },
        (decision, _) => Step::Decided(decision, changes),
    })
}

/// An approval request shows only our words, and nobody may be asked to unfence a command that they cannot read whole.
fn description(command: &str) -> Outcome<String> {
    const MAX_LENGTH: usize = 512;
    let description = question::for_human(&format!("run `{}` outside the fence?", command.escape_debug()));
    if description.encode_utf16().count() > MAX_LENGTH {
        return Err(Refusal::malformed("it needs a human's approval, and is too long to show: split it up"));
    }
    Ok(description)
}

/// Not so in a container, on a node, or in the shell of another harness, which the gateway announces nowhere.
fn runs_in_our_shell(message: &Message, parameters: &Parameters) -> Outcome<bool> {
    let is_announced = !message.exec_hosts.is_empty() && message.exec_hosts.iter().all(|host| host == "gateway");
    let stays_here = matches!(trim(&parameters.text_or_empty("host")?), "" | "auto" | "gateway");
    let is_from_codex = parameters.optional::<serde::de::IgnoredAny>("cmd")?.is_some();
    Ok(is_announced && stays_here && !is_from_codex)
}
