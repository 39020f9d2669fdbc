//! Looks for canaries everywhere that a run writes. It shares no code with what hides them.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use forkspec_host::Home;
use tempfile::TempDir;

/// Unpacked images, stored states and layers. Those from before a search hold millions of files,
/// none of which a run can change.
const WRITTEN_ONCE: &str = ".*/(disk/(images|states)|docker/overlay2)/[^/]+";

pub fn base64(bytes: &[u8]) -> String {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::new();
    for group in bytes.chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
        let digit = |at: usize| alphabet[bits >> (18 - 6 * at) & 63];
        text.extend((0..4).map(|at| if at <= group.len() { digit(at) as char } else { '=' }));
    }
    text
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip =
        Command::new("gzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    gzip.stdin.take().unwrap().write_all(bytes).unwrap();
    gzip.wait_with_output().unwrap().stdout
}

/// The ways in which a server may write a text.
pub fn encodings(text: &str) -> Vec<String> {
    let each = |write: fn(u8) -> String| text.bytes().map(write).collect::<String>();
    let in_base64 = |before: &str| base64(format!("{before}{text}:").as_bytes());
    vec![
        text.into(),
        text.replace('/', "%2F").replace('+', "%2B").replace('?', "%3F"),
        text.replace('/', "%252f").replace('+', "%252b").replace('?', "%253f"),
        text.replace('/', "\\/"),
        text.replace('/', "&#x2F;"),
        each(|byte| format!("\\u{byte:04x}")),
        each(|byte| format!("{byte:02x}")),
        each(|byte| format!("{}\0", byte as char)),
        in_base64(""),
        in_base64("a"),
        in_base64("me"),
        in_base64("").replace('+', "-").replace('/', "_"),
    ]
}

/// What every encoding has in it, whatever is around the text or is done to its punctuation.
fn traces(canary: &str) -> Vec<String> {
    let word = canary
        .split(|char: char| !char.is_ascii_alphanumeric())
        .max_by_key(|word| word.len())
        .unwrap();
    let mut traces = encodings(word)[..8].to_vec();
    // The harness and the runner speak base64, so what was encoded once may be so twice.
    for _ in 0..2 {
        let cores: Vec<_> =
            traces.iter().flat_map(|trace| (0..3).map(|skip| base64_core(trace, skip))).collect();
        traces.extend(cores);
    }
    traces
}

/// Only whole groups of three bytes read the same wherever they stand.
fn base64_core(text: &str, skip: usize) -> String {
    let rest = &text.as_bytes()[skip..];
    base64(&rest[..rest.len() / 3 * 3])
}

pub struct Search {
    /// Made before anything was run, so it tells the new files from the old.
    folder: TempDir,
}

/// The files to search, each with the kind of place that it is in.
#[derive(Default)]
pub struct Places(Vec<(&'static str, PathBuf)>);

impl Search {
    pub fn begin() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("began"), "").unwrap();
        Self { folder }
    }

    /// A file of the search's own.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    pub fn project(&self, project: &Path) -> Places {
        Places(self.new_files(project, &[]).into_iter().map(|file| ("project", file)).collect())
    }

    /// All that is new in the cache, and all of a command that is still running: its forks' disks,
    /// its memory images, and its processes.
    pub fn places(&self, project: &Path, command: u32, output: &str) -> Places {
        let mut places = self.project(project);
        places.add("output", [self.file("output", output)]);

        let processes = family(command);
        let run = run_folder(&processes).expect("a run");
        let home = Home::location().canonicalize().unwrap();
        // Its files are searched through its mount, and the other runs are other tests'.
        places
            .add("cache", self.new_files(&home, &[home.join("disk.img"), home.join("disk/runs")]));
        for file in self.new_files(&run, &[]) {
            let is_image = file.extension().is_some_and(|extension| extension == "img");
            places.add(if is_image { "memory images" } else { "disks" }, [file]);
        }
        let own_namespace = |pid: &u32| fs::read_link(format!("/proc/{pid}/ns/user")).ok();
        for pid in &processes {
            places.add("arguments", [format!("/proc/{pid}/cmdline").into()]);
            if own_namespace(pid) != own_namespace(&command) {
                places.add("the sandbox's variables", [format!("/proc/{pid}/environ").into()]);
            }
        }
        places
    }

    fn new_files(&self, folder: &Path, except: &[PathBuf]) -> Vec<PathBuf> {
        let mut find = Command::new("find");
        find.env("LC_ALL", "C").arg(folder.join(""));
        for path in except {
            find.arg("-path").arg(path).args(["-prune", "-o"]);
        }
        let began = self.folder.path().join("began");
        find.args(["-regextype", "egrep", "-regex", WRITTEN_ONCE, "!", "-cnewer"]).arg(&began);
        find.args(["-prune", "-o", "-type", "f", "-cnewer"]).arg(&began).arg("-print0");
        paths(&find.output().unwrap().stdout)
    }

    /// The files that hold a trace of any of the canaries.
    pub fn find(&self, canaries: &[&str], places: &Places) -> BTreeSet<(&'static str, PathBuf)> {
        let patterns: Vec<_> = canaries.iter().flat_map(|canary| traces(canary)).collect();
        let list: String =
            places.0.iter().map(|(_, path)| format!("{}\0", path.display())).collect();
        let mut grep = Command::new("xargs");
        grep.arg("-0a").arg(self.file("list", list)).env("LC_ALL", "C");
        grep.args(["grep", "--text", "-FlZs", "-f"])
            .arg(self.file("patterns", patterns.join("\n")));
        let found = paths(&grep.output().unwrap().stdout);
        places.0.iter().filter(|(_, path)| found.contains(path)).cloned().collect()
    }
}

impl Places {
    pub fn add(&mut self, kind: &'static str, files: impl IntoIterator<Item = PathBuf>) {
        self.0.extend(files.into_iter().map(|file| (kind, file)));
    }
}

impl FromIterator<(&'static str, PathBuf)> for Places {
    fn from_iter<Files: IntoIterator<Item = (&'static str, PathBuf)>>(files: Files) -> Self {
        Self(files.into_iter().collect())
    }
}

fn paths(list: &[u8]) -> Vec<PathBuf> {
    String::from_utf8_lossy(list).split_terminator('\0').map(PathBuf::from).collect()
}

/// A process and all its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
    let lists = lists.collect::<Vec<_>>().join(" ");
    let children = lists.split_whitespace().flat_map(|child| family(child.parse().unwrap()));
    [pid].into_iter().chain(children).collect()
}

/// The run's folder as its own processes see it, since its memory is mounted for them alone.
pub fn run_folder(processes: &[u32]) -> Option<PathBuf> {
    processes.iter().find_map(|pid| {
        let mounts = fs::read_to_string(format!("/proc/{pid}/mounts")).ok()?;
        let mut points =
            mounts.lines().filter_map(|line| line.strip_prefix("forkspec ")?.split(' ').next());
        let folder = points.find_map(|point| point.strip_suffix("/memory"))?;
        Some(format!("/proc/{pid}/root{folder}").into())
    })
}
