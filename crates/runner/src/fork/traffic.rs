//! A fork's traffic, with its services' names: for a test's record, and for `ctx.traffic`.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use forkspec_host::settings::NO_TRAFFIC;
use forkspec_model::event::Event;
use forkspec_model::network::OUTSIDE;
use forkspec_model::traffic::{Call, Exchange, Traffic, Unread, WhyUnread};
use forkspec_model::wire::Reply;
use forkspec_model::{Problem, Result, problem};
use forkspec_observe::Capture;
use forkspec_secret::mask::{self, Place};
use forkspec_traffic::{Connections, Credential, Found, Mark, Network, Party, arrange, summary};

use super::network::holder_name;
use super::stack::Stack;

const GATEWAY_PORTS: [u16; 2] = [80, 443];
/// A click returns before its request is sent, and a service may go on after its answer.
const QUIET: Duration = Duration::from_millis(100);
/// Some stacks are never quiet.
const QUIET_LIMIT: Duration = Duration::from_secs(1);
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

/// What `ctx.traffic` asks for.
pub struct Question {
    pub since: Option<Mark>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub allow_gaps: bool,
}

/// Forgets all that came before a test.
pub fn begin(stack: &Stack) {
    if let Some(capture) = &stack.capture {
        capture.look(|reader| {
            learn(reader.take_credentials());
            reader.clear();
        });
        capture.mark();
    }
}

/// All since [`begin`], under the test's ops. Their times count from `origin`.
pub fn gather(stack: &Stack, origin: Duration, events: &[Event]) -> Traffic {
    let Some(capture) = &stack.capture else { return Traffic::default() };
    arrange(find(stack, capture, 0, origin), events)
}

/// For the forks of a snapshot that has just been taken.
pub fn connections(stack: &Stack) -> Connections {
    let known = |capture: &Capture| capture.look(|reader| reader.connections());
    stack.capture.as_ref().map(known).unwrap_or_default()
}

pub fn mark(stack: &Stack) -> Result<Reply> {
    Ok(Reply::MarkTraffic { mark: capture(stack)?.mark() })
}

pub fn answer(stack: &Stack, Question { since, from, to, allow_gaps }: Question) -> Result<Reply> {
    let environment = &stack.blueprint().environment;
    let names = |key: Option<String>| -> Result<Option<Vec<String>>> {
        let replicas = key.map(|key| stack.replicas(&key)).transpose()?;
        Ok(replicas.map(|all| {
            all.iter().map(|(service, _)| holder_name(environment, service.name())).collect()
        }))
    };
    let (senders, receivers) = (names(from)?, names(to)?);
    let is_wanted = |from: &Option<String>, to: &String| {
        senders.as_ref().is_none_or(|all| from.as_ref().is_some_and(|from| all.contains(from)))
            && receivers.as_ref().is_none_or(|all| all.contains(to))
    };
    let found = find_at_rest(stack, capture(stack)?, since.unwrap_or(0), allow_gaps);
    let unanswered = found.unanswered().next().cloned();
    let mut traffic = found.traffic;
    mask::shared().learn_all(&mut traffic);
    traffic.exchanges.retain(|it| is_wanted(&it.from, &it.to));
    traffic.unread.retain(|it| is_wanted(&it.from, &it.to));
    match gap(&traffic, unanswered).filter(|_| !allow_gaps) {
        Some(gap) => Err(gap.within("the traffic is not whole")),
        None => Ok(Reply::Traffic { summary: summary(&traffic.exchanges), traffic }),
    }
}

fn capture(stack: &Stack) -> Result<&Capture> {
    let off = || problem!("no traffic is read, since {NO_TRAFFIC} is set").help("unset it");
    stack.capture.as_ref().ok_or_else(off)
}

/// A count of a part of the traffic could make a wrong assertion pass.
fn gap(traffic: &Traffic, unanswered: Option<Exchange>) -> Option<Problem> {
    let anyway = "or pass { allowGaps: true } to get what was read";
    if let Some(Unread { from, to, port, why, .. }) =
        traffic.unread.iter().find(|it| it.why.hides_calls())
    {
        let from = from.as_deref().unwrap_or("the test");
        let fix = match why {
            WhyUnread::EncryptedSql => {
                "turn TLS off in the client, as with sslmode=disable or ssl-mode=DISABLED"
            }
            WhyUnread::CompressedSql => "turn compression off in the client",
            _ => "leave it out with { from } or { to }",
        };
        let problem = problem!("what {from} sent to {to}:{port} is {}", why.words());
        return Some(problem.help(format!("{fix}, {anyway}")));
    }
    if let Some(Exchange { call: Call::Http { method, url, .. }, .. }) = unanswered {
        let problem = problem!("{method} {url} has no answer after {} s", ANSWER_LIMIT.as_secs());
        return Some(problem.help(format!("wait for it first, {anyway}")));
    }
    let problem = Problem::new(traffic.gaps.first()?);
    Some(
        problem
            .help(format!("give ctx.traffic a function with only the step that matters, {anyway}")),
    )
}

fn find_at_rest(stack: &Stack, capture: &Capture, since: Mark, allow_gaps: bool) -> Found {
    let (start, count) = (Instant::now(), || capture.look(|reader| reader.count()));
    let (mut stirred, mut seen) = (start, count());
    loop {
        std::thread::sleep(LOOK_INTERVAL);
        let (now, is_browser_busy) = (count(), stack.harness().agent.is_busy() == Ok(true));
        if now != std::mem::replace(&mut seen, now) {
            stirred = Instant::now();
        }
        let is_quiet = stirred.elapsed() >= QUIET && !is_browser_busy && !stack.is_busy();
        if is_quiet || start.elapsed() >= QUIET_LIMIT {
            let found = find(stack, capture, since, Duration::ZERO);
            let limit = if allow_gaps { QUIET_LIMIT } else { ANSWER_LIMIT };
            if found.unanswered().next().is_none() || start.elapsed() >= limit {
                return found;
            }
            std::thread::sleep(QUIET);
        }
    }
}

fn find(stack: &Stack, capture: &Capture, since: Mark, origin: Duration) -> Found {
    let (containers, harness, blueprint) =
        (stack.fork.containers(), stack.harness(), stack.blueprint());
    let published = blueprint.environment.bindings().unwrap_or_default();
    let who = |network: Network, address: SocketAddr| {
        let owner = match network {
            Some(place) => containers.get(place),
            None => containers.iter().find(|it| it.has_address(address.ip())),
        };
        let binding = || published.iter().find(|it| it.port == address.port());
        match owner {
            Some(owner) if owner.name() != harness.name() => Party::Named(owner.name().into()),
            Some(_)
                if address.ip() == harness.address() && GATEWAY_PORTS.contains(&address.port()) =>
            {
                Party::Gateway
            }
            Some(_) => binding().map_or(Party::Test, |it| Party::Named(it.service.name.clone())),
            None if OUTSIDE.contains(address.ip()) => Party::Named("(a real host)".into()),
            None => Party::Named(address.ip().to_string()),
        }
    };
    let (found, credentials) =
        capture.look(|reader| (reader.since(since, origin, &who), reader.take_credentials()));
    learn(credentials);
    found
}

fn learn(credentials: Vec<Credential>) {
    for Credential { name, value, is_sent } in credentials {
        mask::shared().learn(
            Some(&name),
            &value,
            if is_sent { Place::Request } else { Place::Text },
        );
    }
}
