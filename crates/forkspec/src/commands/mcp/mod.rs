//! `forkspec mcp`. Each tool runs this very program, so it does just what its command does.

mod child;
mod content;
mod tools;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_host::{Caller, UpFile, UpFolder};
use forkspec_model::{Context, Result, exit_code};
use forkspec_runner::Interrupt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tools::{CommandLine, TOOLS};
use crate::flags::suite;

const INSTRUCTIONS: &str = "forkspec runs this project's end-to-end tests, each in a live fork of \
    its whole stack. Read `docs` before you write a test. After a failure, use `eval`, `shell` and \
    `diff` with the test's name. To try steps one by one, start with `up`.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: suite::Project,
    /// Let the suite see one of this command's variables; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

struct Server {
    project: suite::Project,
    env: Vec<String>,
    /// What tells the `up` that a tool has started from a later one of somebody else's.
    own_up: Mutex<Option<String>>,
}

pub fn run(Args { project, env }: Args) -> Result<u8> {
    let server = Arc::new(Server { project, env, own_up: Mutex::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("could not start")?;
    Interrupt::catch();
    let served = runtime.block_on(async {
        let interrupted = async {
            while !Interrupt::is_raised() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            served = serve(server.clone()) => served,
            () = interrupted => Ok(()),
        }
    });
    // This ends the commands that are under way. A read of standard input can't be waited for.
    runtime.shutdown_background();
    server.end_own_up()?;
    served.map(|()| if Interrupt::is_raised() { exit_code::INTERRUPTED } else { exit_code::OK })
}

async fn serve(server: Arc<Server>) -> Result<()> {
    let running = server.serve(rmcp::transport::stdio()).await.map_err(|error| {
        forkspec_model::problem!("no MCP client has greeted it: {error}")
            .help("this command is for an agent to start: see `forkspec docs agents#mcp`")
    })?;
    running.waiting().await.map(drop).context("the server crashed")
}

impl Server {
    /// Looked for anew each time, since an agent may begin by writing the suite.
    fn root(&self) -> Option<PathBuf> {
        self.project.find_or_compose().ok().map(|(root, _)| root)
    }

    fn up_folder(&self) -> Option<UpFolder> {
        self.root().map(|root| UpFolder::new(&root, Caller::find()))
    }

    fn end_own_up(&self) -> Result<()> {
        let own = self.own_up.lock().unwrap().take();
        match self.up_folder() {
            Some(up) if own.is_some() && own == up.read(UpFile::Control) && up.is_up() => {
                up.write(UpFile::Stop, "")
            }
            _ => Ok(()),
        }
    }

    fn arguments(&self, line: CommandLine) -> Vec<String> {
        let project = self.project.project.iter().filter(|_| line.has_project);
        let project = project.map(|root| format!("--project={}", root.display()));
        let env = self.env.iter().filter(|_| line.loads_suite).map(|it| format!("--env={it}"));
        [line.command.into()].into_iter().chain(project).chain(env).chain(line.words).collect()
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("forkspec", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(|tool| tool.describe()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == request.name) else {
            let unknown = format!("there is no tool {:?}", request.name);
            return Err(ErrorData::invalid_params(unknown, None));
        };
        let line = (tool.command_line)(request.arguments.unwrap_or_default());
        let ended = async { child::run(self.arguments(line?)).await };
        let ended = match context.ct.run_until_cancelled(ended).await {
            Some(Ok(ended)) => ended,
            Some(Err(problem)) => return Ok(content::of_problem(&problem).into()),
            None => return Err(ErrorData::internal_error("the call was cancelled", None)),
        };
        if tool.name == "up" && ended.status.success() {
            *self.own_up.lock().unwrap() = self.up_folder().and_then(|up| up.read(UpFile::Control));
        }
        Ok(match self.root().filter(|_| tool.name == "eval") {
            Some(root) => content::of_eval(&ended, &root),
            None => content::of_command(&ended),
        }
        .into())
    }
}
