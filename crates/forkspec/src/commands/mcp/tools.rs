//! The tools, and the command line that each stands for. A model reads the fields' comments.

use std::sync::Arc;

use forkspec_model::{Context, Problem, Result, problem};
use rmcp::handler::server::common::schema_for_type;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    schema: fn() -> Arc<JsonObject>,
    pub command_line: fn(JsonObject) -> Result<CommandLine>,
}

pub struct CommandLine {
    pub command: &'static str,
    /// Whether it takes `--project`.
    pub has_project: bool,
    /// Whether it takes `--env`.
    pub loads_suite: bool,
    pub words: Vec<String>,
}

/// A tool's arguments.
trait Arguments: DeserializeOwned + JsonSchema + 'static {
    /// Its command has the same.
    const NAME: &str;
    fn fill(self, line: CommandLine) -> Result<CommandLine>;
}

pub const TOOLS: [Tool; 10] = [
    Tool::new::<Docs>("Read forkspec's manual. With no argument it gives the index."),
    Tool::new::<List>("List the tree of tests. It builds and boots nothing."),
    Tool::new::<Test>("Run the tests. It gives the failures' reports and the totals."),
    Tool::new::<Diff>("Show the rows, Redis keys and files that a test changed."),
    Tool::new::<Eval>(
        "Run TypeScript with a test's ctx, expect and assert. It gives the value, the ops, the \
         services' logs, and a screenshot of each page that was used. The fork is a throwaway one, \
         unless `up` is set.",
    ),
    Tool::new::<Shell>(
        "Run a program in a service, either where a test ended or in the fork that is up.",
    ),
    Tool::new::<Up>(
        "Start a fork that lasts over calls, with its ports on loopback. It has the project's files \
         as they are now, so start it again after an edit.",
    ),
    Tool::new::<Snapshot>("Save the fork that is up under a name, or list the snapshots."),
    Tool::new::<Rewind>("Put the fork that is up back to a snapshot: memory, disks and pages."),
    Tool::new::<Down>("End the fork that is up, and free its snapshots."),
];

impl Tool {
    const fn new<A: Arguments>(description: &'static str) -> Self {
        let command_line = |given: JsonObject| {
            let arguments: A = serde_json::from_value(given.into()).context("wrong arguments")?;
            let words = Vec::new();
            arguments.fill(CommandLine {
                command: A::NAME,
                has_project: true,
                loads_suite: true,
                words,
            })
        };
        Self { name: A::NAME, description, schema: schema_for_type::<A>, command_line }
    }

    pub fn describe(&self) -> model::Tool {
        let mut schema = JsonObject::clone(&(self.schema)());
        // Some clients refuse a schema that has none.
        schema.entry("properties").or_insert(JsonObject::new().into());
        let hints = ToolAnnotations::new().read_only([Docs::NAME, List::NAME].contains(&self.name));
        model::Tool::new(self.name, self.description, schema).annotate(hints)
    }
}

/// No text of the caller's can become a flag.
impl CommandLine {
    fn flag(mut self, flag: &str, is_set: bool) -> Self {
        self.words.extend(is_set.then(|| flag.into()));
        self
    }

    fn option(mut self, flag: &str, value: Option<impl ToString>) -> Self {
        self.words.extend(value.map(|value| format!("{flag}={}", value.to_string())));
        self
    }

    fn last(mut self, words: impl IntoIterator<Item = String>) -> Self {
        self.words.extend(["--".into()].into_iter().chain(words));
        self
    }

    /// For where `--` means something else.
    fn positional(mut self, word: Option<String>) -> Result<Self> {
        if let Some(word) = word.as_ref().filter(|word| word.starts_with('-')) {
            return Err(problem!("{word:?} would be read as a flag").help("give a test by its id"));
        }
        self.words.extend(word);
        Ok(self)
    }

    fn loading(self, loads_suite: bool) -> Self {
        Self { loads_suite, ..self }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Docs {
    /// A page such as `browser`, or a section such as `tests#poll`
    page: Option<String>,
    /// Words to look for, in place of a page
    search: Option<String>,
}

impl Arguments for Docs {
    const NAME: &str = "docs";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        let line = CommandLine { has_project: false, ..line.loading(false) };
        Ok(line.option("--search", self.search).last(self.page))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// A regular expression for the names of tests or groups
    filter: Option<String>,
}

impl Arguments for List {
    const NAME: &str = "list";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line.option("--filter", self.filter))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct Test {
    /// A regular expression for the names of tests or groups
    filter: Option<String>,
    /// Only the tests that an edit since their last pass can affect
    affected: bool,
    /// Only the tests that have not passed since they failed
    last_failed: bool,
    /// Also give what passing tests wrote to their console
    show_output: bool,
}

impl Arguments for Test {
    const NAME: &str = "test";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line
            .option("--reporter", Some("failures"))
            .option("--filter", self.filter)
            .flag("--affected", self.affected)
            .flag("--last-failed", self.last_failed)
            .flag("--show-output", self.show_output))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Diff {
    /// Its name or id
    test: String,
}

impl Arguments for Diff {
    const NAME: &str = "diff";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line.flag("--json", true).last([self.test]))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Eval {
    /// Its last expression is its value, as in: await ctx.svc.db.sql`select * from orders`
    code: String,
    /// Start where this test ended, passed or failed
    after: Option<String>,
    /// Run it in the fork that is up, and keep what it does
    #[serde(default)]
    up: bool,
    /// In seconds; by default 300
    timeout: Option<u32>,
}

impl Arguments for Eval {
    const NAME: &str = "eval";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        // Recording calls real services and rewrites cassettes, which is for a person to ask for.
        let line = line.loading(!self.up).flag("--up", self.up).flag("--no-record", !self.up);
        let line = line.option("--after", self.after).option("--timeout", self.timeout);
        Ok(line.flag("--json", true).last([self.code]))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    /// A program and its arguments, which no shell reads: ["sh", "-c", LINE] for a shell's line
    command: Vec<String>,
    /// Run it in a throwaway fork of the state in which this test ended, passed or failed
    after: Option<String>,
    /// Or run it in the fork that is up
    #[serde(default)]
    up: bool,
    /// By default the project's own service
    service: Option<String>,
}

impl Arguments for Shell {
    const NAME: &str = "shell";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        if self.command.is_empty() || self.up == self.after.is_some() {
            return Err(Problem::new("give a `command`, and either `after` or `up`"));
        }
        let line = line.loading(!self.up).flag("--up", self.up).positional(self.after)?;
        Ok(line.positional(self.service)?.last(self.command))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Up {
    /// Start where this test ended, passed or failed, and not at the boot
    after: Option<String>,
}

impl Arguments for Up {
    const NAME: &str = "up";
    fn fill(self, mut line: CommandLine) -> Result<CommandLine> {
        line.words.extend(["--detach", "--json", "--no-record"].map(Into::into));
        Ok(line.option("--after", self.after))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    /// It takes the place of one that has this name. Without a name, they are listed
    name: Option<String>,
}

impl Arguments for Snapshot {
    const NAME: &str = "snapshot";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line.loading(false).last(self.name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rewind {
    /// A snapshot, or `start` for the state that `up` began with. By default the latest
    name: Option<String>,
}

impl Arguments for Rewind {
    const NAME: &str = "rewind";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line.loading(false).last(self.name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Down {}

impl Arguments for Down {
    const NAME: &str = "down";
    fn fill(self, line: CommandLine) -> Result<CommandLine> {
        Ok(line.loading(false))
    }
}
