//! A project and a home of a test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use forkspec_context::Project;
use forkspec_image::{Image, Images, Toolbox};
use forkspec_model::Result;
use forkspec_model::environment::{Build, Dockerfile, ImageSource};
use tempfile::TempDir;

/// Starts a stage that has only `sh`, `cat` and `sleep`, and so builds and unpacks in no time.
pub const SHELL: &str = "FROM scratch AS shell\nCOPY shell /\n";

const TLS_HANDSHAKE: u8 = 0x16;
const IS_ARM: bool = cfg!(target_arch = "aarch64");
pub const ARCHITECTURE: &str = if IS_ARM { "arm64" } else { "amd64" };

pub fn shared_home() -> PathBuf {
    env::var_os("FORKSPEC_HOME").map_or("/var/cache/forkspec".into(), PathBuf::from)
}

pub fn toolbox() -> Toolbox {
    Toolbox::ensure(&shared_home(), &|line| eprintln!("{line}")).unwrap()
}

pub struct Fixture {
    pub folder: TempDir,
    pub images: Images,
    lines: Mutex<Vec<String>>,
}

impl Fixture {
    pub fn new() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = folder.path().join("home");
        Self::at(folder, &home)
    }

    /// For images that are slow to make.
    pub fn in_shared_home() -> Self {
        Self::at(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), &shared_home())
    }

    fn at(folder: TempDir, home: &Path) -> Self {
        let toolbox = toolbox();
        let fixture =
            Self { folder, images: Images::open(home, &toolbox).unwrap(), lines: Mutex::default() };
        let libc = format!("lib/{}-linux-gnu/libc.so.6", env::consts::ARCH);
        let loader =
            if IS_ARM { "lib/ld-linux-aarch64.so.1" } else { "lib64/ld-linux-x86-64.so.2" };
        for file in ["bin/sh", "bin/cat", "bin/sleep", loader, &libc] {
            let copy = fixture.path("project/shell").join(file);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(toolbox.root().join(file), copy).unwrap();
        }
        fixture
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes a file of the project.
    pub fn write(&self, path: &str, content: &str) {
        write(&self.path("project").join(path), content);
    }

    pub fn project(&self) -> Project {
        Project::freeze(&self.path("project"), "forkspec", &self.path("frozen")).unwrap()
    }

    pub fn get(&self, source: &ImageSource) -> Result<Image> {
        self.lines.lock().unwrap().clear();
        self.images.get("app", source, &self.project(), &|line| {
            self.lines.lock().unwrap().push(line.into())
        })
    }

    pub fn build(&self, dockerfile: &str) -> Result<Image> {
        self.get(&ImageSource::Dockerfile(inline(dockerfile)))
    }

    pub fn pull(&self, reference: &str) -> Result<Image> {
        self.get(&ImageSource::Registry { reference: reference.into() })
    }

    /// What the last `get` showed.
    pub fn progress(&self) -> Vec<String> {
        self.lines.lock().unwrap().clone()
    }

    pub fn unpack(&self, image: &Image) -> PathBuf {
        let root = tempfile::tempdir_in(self.folder.path()).unwrap().keep();
        self.images.unpack(image, &root).unwrap();
        root
    }

    pub fn read(&self, image: &Image, path: &str) -> String {
        fs::read_to_string(self.unpack(image).join(path)).unwrap()
    }
}

pub fn inline(dockerfile: &str) -> Build {
    Build {
        dockerfile: Dockerfile::Content(dockerfile.into()),
        context: ".".into(),
        exclude: Vec::new(),
        args: Default::default(),
        target: None,
        secrets: Default::default(),
    }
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
