//! The words that can start a line, for suggestions and completion.

/// Where a line stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Top,
    Settings,
    Lane,
    ReadOnly,
    Command,
    /// Its lines start with a role.
    Tool,
    Gate,
}

#[derive(Clone, Copy, Debug)]
pub struct Keyword {
    pub word: &'static str,
    pub example: &'static str,
    pub meaning: &'static str,
    /// The words that can come next, where they are few.
    pub choices: &'static [&'static str],
}

macro_rules! keywords {
    ($($word:literal $([$($choice:literal)+])? $example:literal $meaning:literal;)+) => {
        &[$(Keyword { word: $word, example: $example, meaning: $meaning, choices: &[$($($choice),+)?] }),+]
    };
}

impl Block {
    /// The block that a statement with this first word opens.
    pub fn opened_by(word: &str) -> Option<Block> {
        Some(match word {
            "settings" => Block::Settings,
            "lane" => Block::Lane,
            "read-only" => Block::ReadOnly,
            "command" => Block::Command,
            "tool" => Block::Tool,
            "gate" => Block::Gate,
            _ => return None,
        })
    }

    pub fn keyword(self, word: &str) -> Option<&'static Keyword> {
        self.keywords().iter().find(|keyword| keyword.word == word)
    }

    pub fn keywords(self) -> &'static [Keyword] {
        match self {
            Block::Top => keywords! {
                "settings" "settings { arm-max 30m }" "Settings for the whole policy.";
                "lane" "lane prod \"/srv/prod\"" "Paths that are closed unless the lane is armed or bound.";
                "exclude" "exclude \"/srv/prod/tmp\"" "Paths that stay open inside any lane.";
                "include" "include \"~/src/*/lanes.lg\"" "Other files of lanes, which can only close more.";
                "read-only" "read-only kubectl get|describe" "A command that writes and runs nothing.";
                "command" "command tidy { operands writes... }" "What a program reads, writes and runs.";
                "tool" "tool save_file { writes path }" "The path parameters of an MCP tool.";
                "unfenced" "unfenced systemctl" "Programs that may run outside the fence.";
                "gate" "gate sandbox { url \"https://…\"; key \"…\" }" "An Airlock gate.";
                "route" "route python3 via sandbox" "Programs that must run through a gate.";
                "expect" ["allow" "deny" "ask" "closed"] "expect deny write \"/srv/prod/a\"" "A test of this policy.";
            },
            Block::Settings => keywords! {
                "version" ["1"] "version 1" "The version of the policy language.";
                "state-dir" "state-dir \"/var/lib/lane-guard\"" "Where grants and the log are kept.";
                "arm-max" "arm-max 60m" "The longest that a lane can be armed.";
                "bind-ttl" "bind-ttl 24h" "The default and the longest life of a binding.";
                "fence" ["on" "fixed" "off"] "fence on" "The fence that commands run in: live, fixed when they start, or none.";
                "std" ["on" "off"] "std on" "Whether the standard command grammar applies.";
                "on-closed" ["deny" "ask"] "on-closed deny" "Whether a write to a closed lane is refused or asked about.";
                "record-ttl" "record-ttl 7d" "How long changes in open lanes can be undone.";
                "record-max" "record-max 1GiB" "The most that is kept for undoing them, for each user.";
            },
            Block::Lane => keywords! {
                "description" "description \"Keys and tokens\"" "What the lane contains.";
                "arm-max" "arm-max 10m" "The longest that this lane can be armed.";
                "except" "except \"/srv/prod/tmp\"" "Paths that are taken out of this lane, and no other.";
                "allow" ["create" "append"] "allow create, append" "While the lane is closed, names can be added, or files can grow.";
                "record" ["on" "off"] "record off" "Whether changes are recorded while the lane is open.";
                "strict" "strict" "Unknown programs may not run in this lane or name it, even fenced.";
                "unprotected" "unprotected" "The lane is open, except to sessions bound with --only.";
            },
            Block::ReadOnly => keywords! {
                "except" "except -out --output" "Options with which the rule does not apply.";
                "override" "override" "The rule applies even where the standard grammar knows of a write.";
            },
            Block::Command => keywords! {
                "syntax" ["ordered" "words" "dashless" "numeric" "loose"] "syntax ordered" "How arguments are spelled.";
                "flag" "flag -v|--verbose -q" "Options without a value.";
                "attached" "attached --color" "Options with an optional value in the same word.";
                "value" "value -o|--output as writes" "Options with one value.";
                "pair" "pair --arg" "Options with two values.";
                "list" "list -x" "Options with all the words up to the next option.";
                "modes" "modes -t -d" "Options that undo each other, so that the last one counts.";
                "operands" "operands reads... writes" "One shape that the operands may have.";
                "effect" "effect fills \".\" when -x" "Something done that no argument names.";
                "harmless" "harmless when -n|--dry-run" "When the program writes and runs nothing.";
                "override" "override" "Replaces the standard rule instead of extending it.";
            },
            Block::Tool => &[],
            Block::Gate => keywords! {
                "url" "url \"https://airlock.example.com\"" "The gate's https origin.";
                "key" "key \"11fc…6324\"" "Its Ed25519 public key in hex; several during a rotation.";
                "verify" ["on" "off"] "verify on" "Whether receipts are verified.";
                "language" ["bash" "python"] "language bash" "The language of the jobs that are sent.";
                "timeout" "timeout 60s" "How long a job may take.";
                "token-env" "token-env \"AIRLOCK_TOKEN\"" "The environment variable that contains the token.";
                "token-file" "token-file \"~/.airlock-token\"" "The file that contains the token.";
                "ca-file" "ca-file \"/etc/ssl/gate.pem\"" "The certificates to trust instead of the system's.";
                "tag" ["on" "off"] "tag on" "Whether each run is tagged, so that an old answer cannot be replayed.";
            },
        }
    }
}
