//! `forkspec shell`

mod relay;

use std::io::{self, IsTerminal};

use forkspec_model::{Result, exit_code};

use crate::attach::{self, Whereabouts, Wish};
use crate::flags::{cache, suite};
use crate::privilege::worker;
use crate::{control, output};
use relay::{Keyboard, relay, window_size};

#[derive(clap::Args)]
pub struct Args {
    /// The test's name or id
    #[arg(required_unless_present = "up")]
    test: Option<String>,
    /// [default: the project's own service, on which no other depends]
    service: Option<String>,
    /// What to run in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    /// Enter the fork that `up` holds, and keep what is done there
    #[arg(long, value_name = "SERVICE", conflicts_with_all = ["test", "env", "caching"])]
    up: Option<Option<String>>,
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    cache: cache::Args,
}

pub fn run(args: &Args) -> Result<u8> {
    let code = match &args.test {
        Some(test) => args.after_test(test.clone())?,
        None => args.in_up()?,
    };
    Ok(code.unwrap_or(exit_code::INTERRUPTED))
}

/// Each gives the command's exit code, or nothing if it is interrupted.
impl Args {
    fn after_test(&self, test: String) -> Result<Option<u8>> {
        let source = self.suite.source_or_compose()?;
        let (host, verdict) = worker::enter_with_any_code()?;
        let (keyboard, setup) = (Keyboard::take()?, self.cache.setup());
        let visit = output::with_progress(move |events| {
            forkspec_runner::visit(&host, &source, &test, setup, events)
        })?;
        let wish = self.wish(&keyboard);
        let (mut attached, whereabouts) = attach::start(&visit, &wish)?;
        if is_interactive(&wish) {
            greet(&whereabouts, &format!("a throwaway fork after {:?}", visit.test));
        }
        let exit = relay(std::mem::take(&mut attached.ends), || attached.wait(), keyboard)?;
        Ok(exit.map(|exit| verdict.give(exit.code() as u8)))
    }

    fn in_up(&self) -> Result<Option<u8>> {
        let (root, keyboard) = (self.suite.root()?, Keyboard::take()?);
        let wish = self.wish(&keyboard);
        let greets = is_interactive(&wish);
        let (whereabouts, ends, connection) = control::open_shell(&root, wish)?;
        if greets {
            greet(&whereabouts, "the fork that is up");
        }
        Ok(relay(ends, || connection.wait(), keyboard)?.map(|exit| exit.code() as u8))
    }

    fn wish(&self, keyboard: &Keyboard) -> Wish {
        // A terminal joins output and errors, which a redirection asks to keep apart.
        let has_terminal = keyboard.is_terminal()
            && io::stdout().is_terminal()
            && (self.command.is_empty() || io::stderr().is_terminal());
        Wish {
            service: self.service.clone().or(self.up.clone().flatten()),
            command: self.command.clone(),
            terminal: has_terminal.then(window_size),
        }
    }
}

fn is_interactive(wish: &Wish) -> bool {
    wish.terminal.is_some() && wish.command.is_empty()
}

fn greet(Whereabouts { service, others }: &Whereabouts, fork: &str) {
    let others = match others.is_empty() {
        true => String::new(),
        false => format!(" Other services: {}.", others.join(", ")),
    };
    output::note(&format!("In {service}, in {fork}.{others}\n"));
}
