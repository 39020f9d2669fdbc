//! The socket on which clients ask for forks. docs/api.md is its manual.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};

use forkspec_host::Caller;
use forkspec_model::api::{ApiRequest, Findings, ForkClock, HostInputs, Welcome};
use forkspec_model::shared::API_VERSION;
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_sandbox::Output;
use forkspec_sandbox::host_command::View;
use forkspec_secret::mask::{self, Place};
use forkspec_traffic::listing;
use serde_json::{Value, json};

use super::addresses::Surroundings;
use super::broker::Broker;
use super::client::Client;
use super::verdicts::Checked;
use crate::logs;

const SOCKET: &str = "api.sock";
/// The end of a longer one is attached.
const LONGEST_LOG: usize = 1 << 20;
const LONGEST_LINE: u64 = 64 << 20;

/// One connection to the socket.
struct Conversation<'a> {
    broker: &'a Broker<'a>,
    stream: &'a UnixStream,
    /// After its hello, with whether that made it.
    client: OnceLock<(Arc<Client>, bool)>,
    /// Those that end with it.
    snapshots: Mutex<Vec<u32>>,
    passed: Mutex<Vec<String>>,
    writing: Mutex<()>,
}

/// Only a command has the socket among its files, and only the caller may open it.
pub fn listen(to: &mut Surroundings) -> Result<UnixListener> {
    let listen = || {
        // By a short path, since a socket's may have only 107 bytes.
        let folder = fs::File::open(&to.view.folder)?;
        let path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd());
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        chown(&path, Some(Caller::find().uid()), None).map(|()| listener)
    };
    let listener = listen().context("could not make the socket for test runners")?;
    to.variables.push(("FORKSPEC_SOCKET".into(), format!("{}/{SOCKET}", View::FOLDER)));
    Ok(listener)
}

/// Answers until the other end hangs up, which a process that is killed does too.
pub fn converse(broker: &Broker, stream: &UnixStream) {
    let (client, snapshots, passed, writing) = Default::default();
    let talk = &Conversation { broker, stream, client, snapshots, passed, writing };
    std::thread::scope(|scope| {
        let (mut lines, mut line) = (BufReader::new(stream), Vec::new());
        while lines.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|it| it > 0)
        {
            if line.len() as u64 == LONGEST_LINE {
                talk.reply(
                    &Value::Null,
                    Err(problem!("a request may have {} MiB", LONGEST_LINE >> 20)),
                );
                break;
            }
            let value = serde_json::from_slice(&std::mem::take(&mut line));
            let id = value.as_ref().map_or(Value::Null, |value: &Value| value["id"].clone());
            match value.and_then(serde_json::from_value).context("the request can't be read") {
                // It may take minutes, and its test may time out meanwhile.
                Ok(call @ ApiRequest::Call { .. }) => {
                    drop(scope.spawn(move || talk.reply(&id, talk.answer(call))))
                }
                request => talk.reply(&id, request.and_then(|request| talk.answer(request))),
            }
        }
        if let Some((client, true)) = talk.client.get() {
            broker.dismiss(client);
        }
    });
    let ended = talk.snapshots.lock().unwrap();
    broker.run.snapshots.lock().unwrap().retain(|id, _| !ended.contains(id));
}

impl Conversation<'_> {
    fn reply(&self, id: &Value, answer: Result<Value>) {
        let reply = match answer {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(why) => {
                json!({ "id": id, "error": mask::shared().mask(&why.to_string(), Place::Text) })
            }
        };
        let (_writing, mut stream) = (self.writing.lock().unwrap(), self.stream);
        let _ = stream.write_all(format!("{reply}\n").as_bytes());
    }

    fn answer(&self, request: ApiRequest) -> Result<Value> {
        let broker = self.broker;
        let Some((client, _)) = self.client.get() else {
            let ApiRequest::Hello { version, share } = request else {
                return Err(Problem::new("the first request must be hello"));
            };
            return self.hello(version, share).map(|welcome| json!(welcome));
        };
        match request {
            ApiRequest::Hello { .. } => return Err(Problem::new("hello is said only once")),
            ApiRequest::Fork { from, lazy, setup } => {
                let state =
                    from.map_or_else(|| Ok(client.start.clone()), |id| broker.named_state(id))?;
                broker.fork(client, state, lazy, setup)?;
            }
            ApiRequest::Snapshot { keep, inputs } => {
                let (state, is_new) = broker.snapshot(client, inputs)?;
                let id = broker.name_state(state);
                self.snapshots.lock().unwrap().extend((!keep).then_some(id));
                return Ok(json!({ "snapshot": id, "changed": is_new }));
            }
            ApiRequest::Call { path, args } => {
                return broker.lease(client)?.call(path, args, &client.slept_ms);
            }
            ApiRequest::Release { snapshot: Some(id) } => {
                drop(broker.run.snapshots.lock().unwrap().remove(&id))
            }
            ApiRequest::Release { snapshot: None } => broker.release(client),
            ApiRequest::Select { groups, settings } => {
                return Ok(json!(broker.select(&groups, &settings)));
            }
            ApiRequest::Begin { test, name } => {
                broker.begin(client, test.clone(), name.unwrap_or(test))
            }
            ApiRequest::Status => {
                return Ok(json!(client.lease().map(|it| it.status()).unwrap_or_default()));
            }
            ApiRequest::Clock => {
                let offset = broker.lease(client)?.fork().fork.clock_offset();
                let (offset, slept) =
                    (offset.map(|ns| ns as f64 / 1e6), *client.slept_ms.lock().unwrap());
                return Ok(json!(ForkClock { offset, slept }));
            }
            ApiRequest::Check { failed, last } => {
                return Ok(json!(findings(broker.check(client, failed, last))));
            }
            ApiRequest::End { passed, inputs } => {
                if let Some(pass) = broker.end(client, passed, inputs)? {
                    broker.record(&pass);
                    self.passed.lock().unwrap().push(pass.id);
                }
            }
            ApiRequest::Doubt => {
                self.passed
                    .lock()
                    .unwrap()
                    .drain(..)
                    .for_each(|id| broker.selection.record_failure(&id));
            }
        }
        Ok(Value::Null)
    }

    /// A new client starts from what its process has done so far, as a part of another.
    fn hello(&self, version: u32, share: bool) -> Result<Welcome> {
        let broker = self.broker;
        if version != API_VERSION {
            return Err(problem!(
                "this forkspec has version {API_VERSION} of the API, not {version}"
            ));
        }
        let peer = rustix::net::sockopt::socket_peercred(self.stream).ok();
        let pid =
            peer.filter(|it| it.uid.as_raw() == Caller::find().uid()).map(|it| it.pid.as_raw_pid());
        let found = pid.and_then(|pid| Some((pid, broker.client(broker.commands.group_of(pid)?)?)));
        let (pid, mut client) = found
            .filter(|(_, client)| client.is_present())
            .ok_or_else(|| Problem::new("only the processes of the command have forks"))?;
        client.watch.wait();
        if !share {
            if client.is_testing() {
                broker.give_up_on_inputs(&client, "it started a runner of its own".into());
            }
            let (start, _) = broker.snapshot(&client, HostInputs::default())?;
            if !client.is_testing() && client.lease().is_some_and(|it| it.status().held.is_empty())
            {
                broker.release(&client);
            }
            client = broker.add_client(Some(client), start)?;
            client.group.take(pid)?;
        }
        broker.run.has_had_hello.store(true, SeqCst);
        let snapshot = broker.name_state(client.start.clone());
        self.snapshots.lock().unwrap().push(snapshot);
        let _ = self.client.set((client, !share));
        Ok(Welcome {
            version,
            project: broker.suite.workspace.project.root().to_string_lossy().into(),
            snapshot,
            can_snapshot: broker.supply.can_snapshot(),
            isolate: broker.isolate,
            names: broker.addresses.names.clone(),
            ports: broker.addresses.ports.clone(),
        })
    }
}

/// They go into the runner's own reports, so secrets are masked here.
fn findings(Checked { death, mut attempt, kept }: Checked) -> Findings {
    if attempt.failure.is_some() && !attempt.traffic.is_empty() {
        mask::shared().mask_all(&mut attempt.traffic);
        attempt.output.push((Some("forkspec-traffic".into()), listing(&attempt.traffic)));
    }
    let masked = |text: &str| mask::shared().mask(text, Place::Text);
    let named = |(service, text): &(Option<String>, String)| {
        let (text, name) = (masked(text), service.clone().unwrap_or_else(|| "forkspec".into()));
        let dropped = text.len().saturating_sub(LONGEST_LOG);
        let text = String::from_utf8_lossy(&text.as_bytes()[dropped..]).into();
        (name, logs::whole(Output { text, dropped: dropped as u64, ..Output::default() }))
    };
    Findings {
        failure: death.map(|death| masked(&death.message)),
        logs: attempt.output.iter().map(named).collect(),
        shell: kept.map(|id| format!("forkspec shell {id}")),
    }
}
