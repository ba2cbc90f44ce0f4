//! Text typed into a background process or the operator's terminal.
//!
//! It is judged as having no fence: a terminal has none, and a process keeps the one that it started with.

use lane_guard_guard::{Decision, Refusal};

use super::Message;
use super::tools::word;
use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::trim;

const MAX_PROCESSES: usize = 1024;
const MAX_KEPT_LENGTH: usize = 64 << 10;

/// What has been typed at each process and still bears on the next line, the latest last.
#[derive(Default)]
pub struct TypedLines(Vec<(String, LineEditor)>);

#[derive(Clone, Default)]
struct LineEditor {
    /// The `cd` lines so far.
    moves: String,
    unfinished: String,
}

impl TypedLines {
    pub fn decide(
        &mut self,
        context: &mut CallContext,
        message: &Message,
        parameters: &Parameters,
    ) -> Outcome<Decision> {
        let Some(keys) = keys(parameters)? else { return Ok(Decision::Allow) };
        let name = format!("{} {}", context.tool, word(parameters, "sessionId", "session_id")?);
        let mut editor = self.0.iter().rfind(|known| known.0 == name).map(|known| known.1.clone()).unwrap_or_default();
        let lines = editor.press(&keys);
        let decision = match lines.trim() {
            "" => Decision::Allow,
            _ => {
                let directory = message.process_cwd.as_deref().unwrap_or_default();
                context.run_beyond_fence(&format!("{}{lines}", editor.moves), directory)
            }
        };
        editor.moves.extend(lines.split_inclusive('\n').filter(|line| is_plain_move(line)));
        if editor.unfinished.len() > MAX_KEPT_LENGTH {
            return Err(Refusal::malformed("it types a line longer than 64 KiB without ending it"));
        }
        if editor.moves.len() > MAX_KEPT_LENGTH {
            editor.moves.clear();
        }
        // Keys that are refused are never typed.
        if !matches!(decision, Decision::Deny(_)) {
            self.0.retain(|known| known.0 != name);
            self.0.drain(..self.0.len().saturating_sub(MAX_PROCESSES));
            self.0.push((name, editor));
        }
        Ok(decision)
    }
}

fn is_plain_move(line: &str) -> bool {
    line.trim_start().starts_with("cd ") && !line.contains([';', '&', '|', '<', '>', '`', '('])
}

impl LineEditor {
    /// The lines that these keys finish, edited as a terminal would.
    fn press(&mut self, keys: &str) -> String {
        let mut lines = String::new();
        for key in keys.chars() {
            match key {
                '\n' | '\r' | '\x04' => lines.extend(self.unfinished.drain(..).chain(['\n'])),
                '\x03' | '\x15' => self.unfinished.clear(),
                '\x08' | '\x7f' => drop(self.unfinished.pop()),
                '\0' => {}
                _ => self.unfinished.push(key),
            }
        }
        lines
    }
}

/// What a call types, if it types.
fn keys(parameters: &Parameters) -> Outcome<Option<String>> {
    let list = |name| Outcome::Ok(parameters.optional::<Vec<String>>(name)?.unwrap_or_default());
    Ok(Some(match trim(&parameters.text("action")?) {
        "write" | "input" => {
            let ends_input = parameters.optional("eof")? == Some(true);
            parameters.text_or_empty("data")? + if ends_input { "\n" } else { "" }
        }
        "paste" => parameters.text_or_empty("text")?,
        "submit" => "\n".to_owned(),
        "send-keys" => {
            let byte =
                |digits: &String| u8::from_str_radix(trim(digits).to_lowercase().trim_start_matches("0x"), 16).ok();
            let bytes: Vec<u8> = list("hex")?.iter().filter_map(byte).collect();
            let named: String = list("keys")?.iter().map(|name| named_key(trim(name))).collect();
            parameters.text_or_empty("literal")? + &String::from_utf8_lossy(&bytes) + &named
        }
        _ => return Ok(None),
    }))
}

/// A name that OpenClaw does not know is typed as it is.
fn named_key(name: &str) -> &str {
    match name.to_ascii_lowercase().as_str() {
        "enter" | "return" | "kpenter" | "c-m" | "c-j" | "c-d" | "^m" | "^j" | "^d" => "\n",
        "c-c" | "c-u" | "^c" | "^u" => "\x03",
        "bspace" | "backspace" | "c-h" | "^h" => "\x08",
        "space" => " ",
        "tab" => "\t",
        "up" | "down" | "left" | "right" | "home" | "end" | "escape" | "esc" | "delete" => "",
        _ => name,
    }
}
