//! The standard grammar, lowered once in a process.

use std::path::Path;
use std::sync::LazyLock;

use lane_guard_grammar::{STANDARD_GRAMMAR, parse};
use lane_guard_table::Tool;

use super::{Commands, Context, Lowering};
use crate::{Finding, Source};

pub struct Standard {
    pub commands: Commands,
    pub tools: Vec<Tool>,
}

pub fn standard() -> &'static Standard {
    static STANDARD: LazyLock<Standard> = LazyLock::new(lower);
    &STANDARD
}

fn lower() -> Standard {
    let text = STANDARD_GRAMMAR.iter().flat_map(|(_, text)| [*text, "\n"]).collect();
    let source = Source::new(Path::new("/"), text);
    let (tree, errors) = parse(source.text());
    let mut lowering = Lowering::new(&source, &Context::Portable, errors.into_iter().map(Finding::from).collect());
    lowering.read_rules(&tree);
    let mut commands = Commands::new();
    lowering.merge_rules_into(&mut commands);
    lowering.check_mentions(&commands);

    let describe = |finding: &Finding| {
        format!("{}, in: {}", finding.message, source.source_line(source.span(finding.label.site)).text)
    };
    let faults: Vec<String> = lowering.findings.iter().map(describe).collect();
    assert!(faults.is_empty(), "the standard grammar is faulty: {faults:#?}");

    let mut tools = lowering.policy.tools;
    tools.iter_mut().for_each(|tool| tool.line.number = 0);
    for command in commands.values_mut() {
        command.line.number = 0;
        command.read_only.iter_mut().for_each(|rule| rule.line.number = 0);
    }
    Standard { commands, tools }
}
