//! Serves files and a Git repository for ADD, at one address on both builders' loopbacks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use crate::daemon::Docker;

pub fn start(docker: &Docker, folder: PathBuf) -> String {
    let ours = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = ours.local_addr().unwrap();
    for listener in [ours, docker.on_network(|| TcpListener::bind(address).unwrap())] {
        let folder = folder.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|it| answer(it, &folder)));
    }
    format!("http://{address}")
}

fn answer(mut stream: TcpStream, folder: &Path) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut request = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut request).unwrap();
    let git = |flags: &[&str]| {
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"]).args(flags).arg(folder.join("repo"));
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&request).unwrap();
        git.wait_with_output().unwrap().stdout
    };
    let (kind, body) = match head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/") {
        "/repo.git/info/refs?service=git-upload-pack" => {
            let service = b"001e# service=git-upload-pack\n0000".to_vec();
            (
                "x-git-upload-pack-advertisement",
                Some([service, git(&["--advertise-refs"])].concat()),
            )
        }
        "/repo.git/git-upload-pack" => ("x-git-upload-pack-result", Some(git(&[]))),
        path => ("octet-stream", fs::read(folder.join(&path[1..])).ok()),
    };
    let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let head = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: application/{kind}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), &body].concat());
}
