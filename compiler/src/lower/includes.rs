//! `include` lines, and what an included file may hold.

use lane_guard_grammar::tree::{self, Tree};
use lane_guard_table::{Include, Settings};

use super::{Context, Lowering, lower_anywhere};
use crate::{Code, Finding, Site, Source};

pub struct WrittenInclude {
    pub include: Include,
    pub site: Site,
    /// The path starts from the policy's directory.
    pub is_relative: bool,
}

impl From<Include> for WrittenInclude {
    /// For one whose text is not here.
    fn from(include: Include) -> Self {
        WrittenInclude { site: Site::from(&include.files.line), include, is_relative: false }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn add_includes(&mut self, includes: &[tree::Include]) {
        for tree::Include { paths, prefix } in includes {
            self.check_names("prefix", prefix.iter());
            for text in paths {
                let is_relative = !text.starts_with(['/', '~']);
                // A signed table takes in the files that are kept beside its policy.
                let context = if is_relative { &Context::Local { home: None } } else { self.context };
                match lower_anywhere(text, self.source, context) {
                    Ok(mut files) => {
                        files.line = self.source.source_line(text.span);
                        let include = Include { files, prefix: prefix.as_deref().map(String::from) };
                        self.includes.push(WrittenInclude { include, site: text.span.into(), is_relative });
                    }
                    Err(fault) => drop(self.drop_with::<()>(fault.at(text.span))),
                }
            }
        }
    }

    /// `settings` are those of the policy that includes it.
    pub fn of_included(
        source: &'a Source,
        context: &'a Context,
        tree: &Tree,
        syntax_errors: Vec<Finding>,
        settings: &Settings,
    ) -> Self {
        let mut this = Self::new(source, context, syntax_errors);
        let (version, other_settings): (Vec<_>, Vec<_>) =
            tree.settings.iter().cloned().partition(|setting| &*setting.key == "version");
        this.add_settings(&version);
        this.policy.settings = settings.clone();
        this.add_lanes(&tree.lanes);
        this.add_exclusions(&tree.exclusions);

        let others = (other_settings.iter().map(|setting| ("a setting", &setting.key)))
            .chain(tree.includes.iter().map(|include| ("`include`", &include.paths[0])))
            .chain(tree.read_only.iter().map(|rule| ("`read-only`", &rule.name[0][0])))
            .chain(tree.commands.iter().map(|command| ("`command`", &command.name[0][0])))
            .chain(tree.tools.iter().map(|tool| ("`tool`", &tool.names[0])))
            .chain(tree.unfenced.iter().map(|program| ("`unfenced`", program)))
            .chain(tree.gates.iter().map(|gate| ("`gate`", &gate.name)))
            .chain(tree.routes.iter().map(|route| ("`route`", &route.gate)));
        this.findings.extend(others.map(|(what, text)| {
            Finding::new(Code::BadInclude, text.span, format!("an included file cannot have {what}"))
                .help("it holds only lanes, exclusions and `expect` lines: move this to the policy that includes it")
        }));
        this
    }
}
