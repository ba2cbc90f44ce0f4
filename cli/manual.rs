//! Shell completions and man pages, both generated from the argument definitions.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{CommandFactory, Subcommand, ValueEnum};
use lane_guard_deploy::FileKind;

use crate::common::Outcome;
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  lane-guard completions bash > ~/.local/share/bash-completion/completions/lane-guard
  lane-guard completions fish airlock > ~/.config/fish/completions/airlock.fish")]
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
        /// The program to complete
        #[arg(value_enum, default_value_t)]
        program: Program,
    },
    /// Write the man pages of lane-guard and airlock
    #[command(after_help = "Example:\n  lane-guard man ~/.local/share/man/man1")]
    Man {
        /// Where to put them; it is created if it is missing
        directory: PathBuf,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Program {
    #[default]
    LaneGuard,
    Airlock,
}

impl Program {
    fn definition(self) -> clap::Command {
        match self {
            Program::LaneGuard => crate::Arguments::command(),
            Program::Airlock => crate::airlock::Arguments::command(),
        }
    }
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Completions { shell, program } => {
            let (mut definition, mut script) = (program.definition(), Vec::new());
            let name = definition.get_name().to_owned();
            clap_complete::generate(shell, &mut definition, name, &mut script);
            output::print(&String::from_utf8(script)?)?;
        }
        Command::Man { directory } => write_pages(&directory)?,
    }
    Ok(Outcome::Success)
}

fn write_pages(directory: &Path) -> anyhow::Result<()> {
    let (mut pending, mut pages) = (Vec::new(), Vec::new());
    for program in Program::value_variants() {
        let mut definition = program.definition().disable_help_subcommand(true);
        definition.build();
        pending.push(definition);
    }
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()).cloned());
        let (page, mut text) = (clap_mangen::Man::new(command), Vec::new());
        let path = directory.join(page.get_filename());
        FileKind::ManPage.check_output(&path)?;
        page.render(&mut text)?;
        pages.push((path, text));
    }
    let context = || format!("cannot write to {}", directory.display());
    std::fs::create_dir_all(directory).with_context(context)?;
    pages.iter().try_for_each(|(path, text)| std::fs::write(path, text)).with_context(context)
}
