//! The kinds of finding.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

macro_rules! codes {
    ($($code:ident $word:literal $severity:ident $summary:literal $consequence:literal $fix:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum Code {
            $(#[doc = $summary] #[serde(rename = $word)] $code,)+
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$code),+];

            pub fn word(self) -> &'static str {
                match self { $(Code::$code => $word),+ }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$code => Severity::$severity),+ }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Code::$code => $summary),+ }
            }

            /// Why it matters.
            pub fn consequence(self) -> &'static str {
                match self { $(Code::$code => $consequence),+ }
            }

            pub fn fix(self) -> &'static str {
                match self { $(Code::$code => $fix),+ }
            }
        }
    };
}

codes! {
    Syntax "syntax" Error "A line cannot be read."
        "The policy cannot be compiled."
        "Correct the line as the message says. Paths go in straight double quotes, and comments start with #.";
    BadValue "bad-value" Error "A name, duration or choice is not valid, or a setting is given twice."
        "The policy cannot be compiled."
        "Use one of the values that the message names, and give each setting once.";
    BadPath "bad-path" Error "A path or glob is malformed, or does not mean what it seems to."
        "It would protect nothing, or not what you meant."
        "Write the path from /, from ~/, or relative to the policy. Variables are not expanded.";
    BadRule "bad-rule" Error "A command or tool rule is malformed."
        "The policy cannot be compiled."
        "Name the program by its file name, and use only known roles and declared options.";
    BadGate "bad-gate" Error "A gate's origin or key is unusable, or a route leads to no gate."
        "No job could be sent and verified."
        "Give the gate an https origin, its Ed25519 public key, and at most one token.";
    DuplicateName "duplicate-name" Error "Two lanes or two gates have one name."
        "A grant or a route could not tell them apart."
        "Rename one, give one lane both paths, or include the file with `as NAME`.";
    Overlap "overlap" Error "Two lanes can be rooted at one directory, and neither is narrower."
        "That directory would have no single owner."
        "Change one path so that they cannot match the same directory, or so that it matches only part of the other.";
    ShadowedLane "shadowed-lane" Error "A lane, or one of its paths, owns nothing."
        "Exclusions or narrower lanes cover all of it, so it protects nothing."
        "Remove the path, narrow the exclusion, or turn the exclusion into an unprotected lane.";
    HollowLane "hollow-lane" Warning "Everything inside a protected lane is excluded."
        "Only the directory's own name is protected."
        "Narrow the exclusion, or mark the lane unprotected.";
    UselessExclusion "useless-exclusion" Warning "An exclusion or an except touches no lane, or others already cover it."
        "It opens nothing, which often means a typing mistake."
        "Correct its path, or remove it.";
    ShadowedRule "shadowed-rule" Warning "Other rules make a command rule or route redundant or unreachable."
        "It changes no decision."
        "Remove it, or the rule that hides it.";
    UnsafeReadOnly "unsafe-read-only" Error "A read-only rule admits a command that is known to write or run."
        "The hook would not look at what that command writes."
        "List the options that write after `except`, or accept the risk with `override`.";
    UnsafeUnfenced "unsafe-unfenced" Warning "An unfenced program runs whatever it is given."
        "Any command could leave the fence through it."
        "Unfence only the program that needs it, by its path.";
    ExpectFailed "expect-failed" Error "An expect line fails."
        "The policy does not do what its test says."
        "Change the lines that decide the witness, or the expect line.";
    TooComplex "too-complex" Error "The globs are too complex to check exactly."
        "The check stopped at its limit, and the policy is refused."
        "Use fewer wildcards that can match the same names, or give each glob a literal start or end.";
    LaneInOwnFiles "lane-in-own-files" Warning "A lane lies within the guard's own files, which nothing opens."
        "Arming it would have no effect."
        "Move the lane, the policy or the state directory.";
    MissingLane "missing-lane" Warning "A lane does not exist on this machine."
        "The path may be misspelled. The fixed fence closes only what exists."
        "Correct the path, or create it.";
    UnfollowedLink "unfollowed-link" Warning "A symlink is not followed, or the search for symlinks stopped at its limit."
        "The rule does not apply at the link's target."
        "Write the target's real path.";
    NothingProtected "nothing-protected" Warning "The policy has no protected lane."
        "Agents can write everywhere but in the guard's own files."
        "Add a lane.";
    NoFence "no-fence" Error "The fence is on, but this system has none."
        "Only Linux has the fence."
        "To use the hook alone, put `fence off` in the settings.";
    BadInclude "bad-include" Error "An included file cannot be read, or has more than lanes, exclusions and expect lines."
        "Without it, its lanes would be open."
        "Fix the file, or change the include line.";
    EmptyInclude "empty-include" Warning "The glob of an include line matches no file."
        "No lanes come from this line."
        "Correct the glob. A file that matches later counts from the next compile.";
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}
