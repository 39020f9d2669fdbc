//! The usual toolbox, child processes and servers on loopback. The tests of images use them too.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use forkspec_toolbox::Toolbox;

const TLS_HANDSHAKE: u8 = 0x16;

pub fn shared_home() -> PathBuf {
    env::var_os("FORKSPEC_HOME").map_or("/var/cache/forkspec".into(), PathBuf::from)
}

pub fn toolbox() -> Toolbox {
    Toolbox::ensure(&shared_home(), &|line| eprintln!("{line}")).unwrap()
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A test that needs variables of its own runs itself again, as a child that has them.
pub fn is_child() -> bool {
    env::var_os("IS_CHILD").is_some()
}

pub fn child(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env("IS_CHILD", "1");
    command
}

pub fn assert_passes(child: &mut Command) {
    assert!(stdout(child).contains(" 1 passed"));
}

/// Serves HTTP on loopback. `answer` gets a request's head, and gives a body or a 404.
pub fn serve(
    answer: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static,
) -> (String, Arc<Mutex<Vec<String>>>) {
    serve_any(move |head| match answer(head) {
        Some(body) => ("200 OK".into(), body),
        None => ("404 Not Found".into(), Vec::new()),
    })
}

/// As [`serve`], but `answer` gives the status, which headers may follow, and the body.
pub fn serve_any(
    answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static,
) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let seen = requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // A client that tries TLS first sends no line to wait for.
            let mut first = [0];
            if stream.peek(&mut first).is_ok() && first == [TLS_HANDSHAKE] {
                let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
                continue;
            }
            let lines = BufReader::new(&stream).lines().map_while(|line| line.ok());
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) = answer(&head);
            seen.lock().unwrap().push(head);
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    (url, requests)
}
