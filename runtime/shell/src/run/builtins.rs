//! The shell's own commands.

use super::{declare, printing};
use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Control, State, States, Status};
use crate::symbolic_text::{ANYTHING, NAMES};

fn without_options(arguments: &[String]) -> (&[String], &[String]) {
    let options = arguments.iter().take_while(|argument| argument.len() > 1 && argument.starts_with('-')).count();
    arguments.split_at(arguments[..options].iter().position(|option| option == "--").map_or(options, |at| at + 1))
}

impl Analyser<'_> {
    pub fn run_builtin_or_program(&mut self, words: &[String], mut state: State) -> Result<States> {
        let Some((name, arguments)) = words.split_first() else { return Ok(vec![state.with_status(Status::Either)]) };
        let (options, operands) = without_options(arguments);
        let mut status = Status::Either;
        match name.as_str() {
            "cd" | "pushd" | "popd" => return self.change_directory(name, arguments, state),
            _ if declare::BUILTINS.contains(&name.as_str()) => {
                return self.declare(name, arguments.iter().map(Into::into).collect(), state);
            }
            "eval" => return self.nested(|analyser| analyser.run_text(&operands.join(" "), state)),
            "source" | "." => return self.source(operands, state),
            "command" if options.iter().any(|option| option.contains(['v', 'V'])) => {
                self.print_location(&mut state, operands)
            }
            "command" | "builtin" => return self.nested(|analyser| analyser.run_builtin_or_program(operands, state)),
            "exec" => {
                let renames = options.last().is_some_and(|option| option.ends_with('a'));
                self.run_program(operands.get(usize::from(renames)..).unwrap_or_default(), &mut state)?;
                if !operands.is_empty() {
                    state.control = Control::Exit;
                }
            }
            "exit" if options.is_empty() && operands.len() < 2 => state.control = Control::Exit,
            // Outside a function or loop these fail and the line goes on, and with a count they leave several loops.
            "return" | "break" | "continue" => {
                let control = if name == "return" {
                    Control::Return
                } else if name == "break" {
                    Control::Break
                } else {
                    Control::Continue
                };
                let going_on = State { is_doubtful: true, ..state.clone() };
                return Ok(vec![State { control, status, ..state }, going_on]);
            }
            "trap" => {
                state.shell.traps.extend(
                    operands.first().filter(|code| operands.len() > 1 && *code != "-").map(|code| code.as_str().into()),
                );
                self.spend(state.shell.traps.len())?;
            }
            "read" | "mapfile" | "readarray" => status = self.read(name, arguments, &mut state)?,
            "unset" => self.unset(arguments, &mut state)?,
            "set" => self.set_options(arguments, &mut state),
            "shift" => self.shift(operands, &mut state),
            "shopt" => {
                let enables = |option: &str| {
                    options.iter().any(|given| given == "-s") && operands.iter().any(|given| given == option)
                };
                state.shell.options.dotglob |= enables("dotglob");
                state.shell.options.globstar |= enables("globstar");
                state.shell.options.nocaseglob |= enables("nocaseglob");
            }
            "let" => arguments.iter().try_for_each(|expression| self.evaluate_text(&mut state, expression))?,
            "getopts" => {
                let names = arguments.get(1).map(String::as_str).into_iter().chain(["OPTARG", "OPTIND"]);
                names.into_iter().try_for_each(|name| self.set_named(&mut state, name, vec![ANYTHING.into()]))?;
            }
            "printf"
                if let [option, variable, rest @ ..] = arguments
                    && option == "-v" =>
            {
                self.set_named(&mut state, variable, vec![printing::printf(rest).into()])?;
            }
            "printf" | "wait" | "jobs" | "hash" | "history"
                if options.iter().any(|option| option.contains(['v', 'p', 'x', 'w', 'a'])) =>
            {
                self.unknown(&state, format!("`{name}` with these options"), arguments);
            }
            "alias" | "bind" | "compgen" | "complete" | "enable" | "fc" if !arguments.is_empty() => {
                self.unknown(&state, format!("`{name}`"), arguments);
            }
            "alias" | "bg" | "caller" | "dirs" | "disown" | "fg" | "hash" | "help" | "history" | "jobs" | "times"
            | "type" | "ulimit" | "umask" | "unalias" | "wait" => state.print(ANYTHING),
            "test" | "[" => {
                self.run_pure(name, arguments, &mut state)?;
                status = self.predict_test(&state, arguments);
            }
            _ if self.run_pure(name, arguments, &mut state)? => {}
            _ => self.run_program(words, &mut state)?,
        }
        Ok(vec![state.with_status(status)])
    }

    /// The builtins that only print, which are also programs. False for any other name.
    pub fn run_pure(&mut self, name: &str, arguments: &[String], state: &mut State) -> Result<bool> {
        let printed = match name {
            ":" | "true" | "false" | "kill" => String::new(),
            "test" | "[" => {
                self.note_hidden_code(state, arguments);
                String::new()
            }
            "echo" | "printf" | "pwd" if state.output.is_none() => String::new(),
            "echo" => printing::echo(arguments),
            "printf" => printing::printf(arguments),
            "pwd" if arguments.iter().any(|option| option == "-P") => {
                self.physical_directory(state, ".").0.logical.clone() + "\n"
            }
            "pwd" => state.shell.directory.logical.clone() + "\n",
            _ => return Ok(false),
        };
        self.spend_on(&printed)?;
        state.print(&printed);
        Ok(true)
    }

    /// As `which` does. Only the name matters to us, so any directory of programs will serve.
    pub fn print_location(&mut self, state: &mut State, names: &[String]) {
        for name in names {
            state.print(&if name.contains('/') { format!("{name}\n") } else { format!("/usr/bin/{name}\n") });
        }
    }

    fn shift(&mut self, operands: &[String], state: &mut State) {
        let positional = &state.shell.positional;
        let is_widened = positional.iter().skip(1).any(|value| **value == *ANYTHING || **value == *NAMES);
        state.shell.positional = match operands.first().map_or(Ok(1), |count| count.parse::<usize>()) {
            Ok(count) if count >= positional.len() => return,
            Ok(count) if !is_widened => positional.iter().take(1).chain(&positional[count + 1..]).cloned().collect(),
            _ => positional.iter().take(1).cloned().chain([ANYTHING.into()]).collect(),
        };
    }
}
