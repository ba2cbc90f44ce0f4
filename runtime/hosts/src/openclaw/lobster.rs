//! The `lobster` tool, whose steps the gateway starts itself, with no hook or shell of ours in between.
//!
//! A pipeline in the call is written out again with the fence in front of each command. One in a file or a
//! checkpoint cannot be, so it runs only if the owner approves.

use std::path::Path;

use lane_guard_guard::{Action, Cause, Decision, Exec, Refusal};
use lane_guard_shell::quote;

use super::tools::in_gateway_directory;
use super::{Changes, Step};
use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{resolve_as_text, text_of, trim};
use crate::rewrite::fence_line;

/// They act in a session of their choice.
const ACTING_FOR_OPERATOR: [&str; 3] = ["openclaw.agent", "openclaw.invoke", "clawd.invoke"];

pub fn decide(context: &mut CallContext, parameters: &Parameters) -> Outcome<Step> {
    if trim(&parameters.text("action")?) != "run" {
        let goes_on = parameters.optional("approve")? != Some(false);
        return Ok(if goes_on { ask(context, "the rest of a saved workflow")? } else { Decision::Allow }.into());
    }
    let (pipeline, workdir) =
        (parameters.text("pipeline")?, in_gateway_directory(trim(&parameters.text_or_empty("cwd")?)));
    let file = resolve_as_text(&workdir, trim(&pipeline));
    if !pipeline.contains('|') && Path::new(&file).is_file() {
        let unreadable = |cause| Refusal::malformed(format_args!("its workflow cannot be read: {cause}"));
        let text = text_of(file.as_ref()).map_err(unreadable)? + &parameters.text_or_empty("argsJson")?;
        return Ok(match context.run_beyond_fence(&["lobster-workflow ", &quote(&text)].concat(), &workdir) {
            Decision::Allow => ask(context, &format!("the workflow {file:?}"))?,
            Decision::Ask(refusal) => Decision::Deny(refusal),
            refused => refused,
        }
        .into());
    }
    let (mut stages, mut decision) = (stages(&pipeline)?, Decision::Allow);
    for stage in &mut stages {
        if ACTING_FOR_OPERATOR.contains(&stage[0].as_str()) {
            decision = ask(context, &format!("a pipeline with `{}`", stage[0]))?;
        } else if stage[0] == "exec" {
            let step = CommandStep::parse(&stage[1..]);
            match context.decide(Action::Exec(Exec { command: &step.line, workdir: &workdir, ..Exec::default() })) {
                Decision::Allow => {}
                Decision::Fenced | Decision::Unfenced(_) => {
                    *stage = step.inside(&fence_line(context.guard, context.session)?)
                }
                Decision::Ask(refusal) | Decision::Deny(refusal) => return Ok(Decision::Deny(refusal).into()),
            }
        }
    }
    let quoted = |word: &String| ["\"", &word.replace('\\', "\\\\").replace('"', "\\\""), "\""].concat();
    let stages: Vec<String> =
        stages.iter().map(|stage| stage.iter().map(quoted).collect::<Vec<_>>().join(" ")).collect();
    Ok(Step::Decided(decision, Changes::default().with("pipeline", &stages.join(" | "))))
}

fn ask(context: &mut CallContext, what: &str) -> Outcome<Decision> {
    let summary =
        format!("lobster would run {what} outside the fence. The `lobster` program, through exec, runs inside.");
    Ok(match context.would_escape_fence()? {
        true => context.ask(Refusal::new(Cause::Privileged, summary, "")),
        false => Decision::Allow,
    })
}

/// The words of each stage, as Lobster reads them. No stage is empty.
fn stages(pipeline: &str) -> Outcome<Vec<Vec<String>>> {
    let (mut stages, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut characters = trim(pipeline).chars().chain(['|']).peekable();
    while let Some(character) = characters.next() {
        match character {
            ' ' | '\t' | '\n' | '\r' | '|' => {
                words.extend(word.take());
                stages.extend((character == '|' && !words.is_empty()).then(|| std::mem::take(&mut words)));
            }
            '\'' | '"' => {
                let word = word.get_or_insert_default();
                let is_escaped = |next: &char| *next == character || character == '"' && "\\$`\n".contains(*next);
                loop {
                    match characters
                        .next()
                        .ok_or_else(|| Refusal::malformed("a quote in its pipeline is not closed"))?
                    {
                        '\\' => word.extend(characters.next_if(is_escaped).or(Some('\\')).filter(|&next| next != '\n')),
                        quoted if quoted == character => break,
                        quoted => word.push(quoted),
                    }
                }
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    Ok(stages)
}

/// An `exec` stage.
struct CommandStep {
    line: String,
    /// It is a script for a login shell, and not a program's words.
    is_script: bool,
    /// What says how its input and output are encoded.
    options: Vec<String>,
}

impl CommandStep {
    fn parse(arguments: &[String]) -> CommandStep {
        let (mut words, mut options, mut script) = (Vec::new(), Vec::new(), None);
        let mut arguments = arguments.iter().map(String::as_str).peekable();
        while let Some(argument) = arguments.next() {
            let Some(option) = argument.strip_prefix("--") else {
                words.push(argument);
                continue;
            };
            let (name, value) = match option.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (option, arguments.next_if(|next| option != "json" && !next.starts_with("--"))),
            };
            match (name, value) {
                ("shell", _) => script = Some(value),
                ("json" | "stdin", Some(value)) => options.push(["--", name, "=", value].concat()),
                ("json", None) => options.push("--json=true".into()),
                _ => {}
            }
        }
        let is_script = script.is_some() || matches!(words[..], [only] if only.contains(char::is_whitespace));
        let line = match is_script {
            true => script.flatten().or(words.first().copied()).unwrap_or_default().to_owned(),
            false => words.into_iter().map(quote).collect::<Vec<_>>().join(" "),
        };
        CommandStep { line, is_script, options }
    }

    /// Lobster would take the fence's options for its own, so a shell passes them on.
    fn inside(self, fence: &str) -> Vec<String> {
        let command = if self.is_script { ["/bin/sh -lc ", &quote(&self.line)].concat() } else { self.line };
        let words = ["exec".into(), "/bin/sh".into(), "-c".into(), ["exec ", fence, " -- ", &command].concat()];
        words.into_iter().chain(self.options).collect()
    }
}
