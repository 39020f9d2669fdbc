//! The inspector of a service's Node.js, which a signal opens in a process that runs already.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use forkspec_model::{Result, problem};
use forkspec_sandbox::Container;
use rustix::process::Signal;

use super::relay::connect_inside;

const OPEN_LIMIT: Duration = Duration::from_secs(10);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_LIST: u64 = 64 << 10;

/// The path of its WebSocket. It is opened unless it is open, as after a restart of the service.
pub fn open_inspector(container: &Container, port: u16) -> Result<String> {
    if let Some(path) = find(container, port) {
        return Ok(path);
    }
    let service = container.name();
    if !container.signal_program(&["node", "nodejs"], Signal::USR1) {
        return Err(problem!("service {service:?} runs no Node.js").help(format!(
            "start another debugger in the service, and name its port with --forward {service}:PORT"
        )));
    }
    let start = Instant::now();
    while start.elapsed() < OPEN_LIMIT {
        if let Some(path) = find(container, port) {
            return Ok(path);
        }
        std::thread::sleep(LOOK_INTERVAL);
    }
    Err(problem!("the Node.js of service {service:?} has opened no inspector on port {port}").help(
        format!(
            "name its port as {service}:PORT; if it handles SIGUSR1 itself, start it with --inspect"
        ),
    ))
}

fn find(container: &Container, port: u16) -> Option<String> {
    let mut stream = connect_inside(container, port).ok()?;
    stream.set_read_timeout(Some(OPEN_LIMIT)).ok()?;
    stream.write_all(b"GET /json/list HTTP/1.0\r\nHost: localhost\r\n\r\n").ok()?;
    // It keeps the connection open, so the list's own end must do.
    let mut bytes = BufReader::new(stream.take(LONGEST_LIST));
    bytes.skip_until(b'[').ok()?;
    let mut lists = serde_json::Deserializer::from_reader(b"[".chain(bytes)).into_iter();
    let list: serde_json::Value = lists.next()?.ok()?;
    let (_, path) =
        list[0]["webSocketDebuggerUrl"].as_str()?.strip_prefix("ws://")?.split_once('/')?;
    Some(format!("/{path}"))
}
