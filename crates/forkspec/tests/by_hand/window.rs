//! The command in a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::project::Project;

/// A first run makes the toolbox and the images.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Window {
    child: Child,
    master: File,
    output: Receiver<Vec<u8>>,
    unread: String,
}

impl Window {
    pub fn open(project: &Project, args: &[&str]) -> Self {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&master).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
        let mut command = Command::new("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_forkspec")]).args(args);
        command
            .current_dir(project.path())
            .env_remove("CI")
            .env("TERM", "xterm")
            .env("NO_COLOR", "1");
        let stream = || slave.try_clone().unwrap();
        let child = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        let (mut reader, (sender, output)) = (File::from(master.try_clone().unwrap()), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..count].to_vec());
            }
        });
        let window = Self { child, master: master.into(), output, unread: String::new() };
        window.resize(100, 30);
        window
    }

    pub fn resize(&self, ws_col: u16, ws_row: u16) {
        tcsetwinsize(&self.master, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// All that is printed from the last call up to `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        loop {
            if let Some(place) = self.unread.find(text) {
                return self.unread.drain(..place + text.len()).collect();
            }
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("{text:?} never came:\n{}", self.unread)
            };
            self.unread += &String::from_utf8_lossy(&bytes);
        }
    }

    pub fn children(&self) -> String {
        std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id())).unwrap()
    }

    /// It must leave the terminal as it found it.
    pub fn exit_code(mut self) -> Option<i32> {
        let code = self.child.wait().unwrap().code();
        let modes = tcgetattr(&self.master).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
        code
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
