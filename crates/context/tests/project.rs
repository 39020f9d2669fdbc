use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_context::{FileSet, Project};
use forkspec_model::environment::Build;
use tempfile::TempDir;

struct Fixture(TempDir);

impl Fixture {
    /// Each file holds its own path.
    fn with(files: &[&str]) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|file| fixture.write(file, file));
        fixture
    }

    fn real(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.real(path).parent().unwrap()).unwrap();
        fs::write(self.real(path), content).unwrap();
    }

    fn freeze(&self) -> Project {
        Project::freeze(&self.real(""), "forkspec", &self.0.path().join("frozen")).unwrap()
    }

    /// What a run finds in the frozen tree.
    fn seen(&self) -> Vec<String> {
        let project = self.freeze();
        let _filler = project.fill_on_open().unwrap();
        let seen = contents(project.files());
        project.confirm().unwrap();
        seen
    }

    fn sent(&self, sources: &[&str]) -> FileSet {
        let sources: Vec<_> = sources.iter().map(|source| source.to_string()).collect();
        self.freeze().build_context(&build(".")).unwrap().select(&sources).unwrap()
    }
}

fn build(context: &str) -> Build {
    Build { context: context.into(), ..Build::of_text("") }
}

fn listed(selection: &FileSet) -> String {
    selection.paths().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Everything under a folder but the folders, with each file's content.
fn contents(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().unwrap().is_dir() {
            found.extend(contents(&entry.path()).iter().map(|inner| format!("{name}/{inner}")));
        } else if let Ok(target) = fs::read_link(entry.path()) {
            found.push(format!("{name} -> {}", target.display()));
        } else {
            found.push(format!("{name}: {}", fs::read_to_string(entry.path()).unwrap()));
        }
    }
    found.sort();
    found
}

#[test]
fn the_copy_has_files_modes_and_symlinks_and_stays_as_it_was() {
    let fixture = Fixture::with(&["run", "forkspec/a", ".git/HEAD", "sub/.git", ".forkspec/x"]);
    fs::set_permissions(fixture.real("run"), Permissions::from_mode(0o750)).unwrap();
    fs::write(fixture.real(OsStr::from_bytes(b"\xff")), "odd").unwrap();
    symlink("/etc", fixture.real("out")).unwrap();
    let _socket = UnixListener::bind(fixture.real("socket")).unwrap();
    let project = fixture.freeze();
    let _filler = project.fill_on_open().unwrap();
    fixture.write("run", "edited");

    assert_eq!(
        contents(project.files()),
        ["forkspec/a: forkspec/a", "out -> /etc", "run: run", "\u{fffd}: odd"]
    );
    assert_eq!(project.files().join("run").metadata().unwrap().mode() & 0o777, 0o750);
    project.copy_volume("run", &fixture.0.path().join("volume")).unwrap();
    assert_eq!(fs::read_to_string(fixture.0.path().join("volume")).unwrap(), "run");
}

#[test]
fn an_update_copies_only_what_changed_and_misses_nothing() {
    let fixture =
        Fixture::with(&["same", "edited", "gone/a", "to-folder", "to-file/a", "to-link/a"]);
    // Until then, no file's stat is trusted.
    std::thread::sleep(Duration::from_millis(3100));
    fixture.seen();
    let files = fixture.0.path().join("frozen/files");
    let first_copy = File::open(files.join("same")).unwrap();
    let old_index = fs::read(files.with_file_name("tree")).unwrap();

    let time = fixture.real("edited").metadata().unwrap().modified().unwrap();
    fixture.write("edited", "EDITED");
    File::open(fixture.real("edited")).unwrap().set_modified(time).unwrap();
    for folder in ["gone", "to-file", "to-link"] {
        fs::remove_dir_all(fixture.real(folder)).unwrap();
    }
    fs::remove_file(fixture.real("to-folder")).unwrap();
    fixture.write("to-folder/a", "new");
    fixture.write("to-file", "new");
    fixture.write("brief", "new");
    symlink("to-folder", fixture.real("to-link")).unwrap();
    assert_eq!(fixture.seen(), contents(&fixture.real("")));
    assert_eq!(first_copy.metadata().unwrap().nlink(), 1, "it was not copied again");

    // As if that run had been killed before it wrote its index.
    fs::write(files.with_file_name("tree"), old_index).unwrap();
    fs::remove_file(fixture.real("brief")).unwrap();
    assert_eq!(fixture.seen(), contents(&fixture.real("")));

    fs::write(files.with_file_name("tree"), "damaged").unwrap();
    assert_eq!(fixture.seen(), contents(&fixture.real("")));
}

#[test]
fn edits_in_quick_succession_are_each_seen() {
    let fixture = Fixture::with(&["target/CACHEDIR.TAG"]);
    let mut digests = Vec::new();
    for number in 0..10 {
        fixture.write("a", number.to_string());
        fixture.write("target/a", number.to_string());
        digests.extend([fixture.sent(&["a"]).digest(), fixture.sent(&["target"]).digest()]);
    }
    digests.sort();
    digests.dedup();
    assert_eq!(digests.len(), 20);
}

#[test]
fn the_cache_is_not_copied_into_itself() {
    let fixture = Fixture::with(&["a"]);
    let freeze = || Project::freeze(&fixture.real(""), "forkspec", &fixture.real("cache")).unwrap();
    freeze();
    assert!(!freeze().files().join("cache").exists());
}

#[test]
fn a_cache_folder_is_copied_only_as_far_as_something_asks() {
    let fixture = Fixture::with(&["target/release/app", "target/debug/huge"]);
    fixture.freeze();
    fixture.write("target/CACHEDIR.TAG", "");
    assert_eq!(fixture.seen(), [""; 0]);
    assert_eq!(
        listed(&fixture.sent(&["target/release/app"])),
        "target target/release target/release/app"
    );
    assert_eq!(
        fs::read_dir(fixture.0.path().join("frozen/late")).unwrap().count(),
        2,
        "it and the index"
    );
    assert!(listed(&fixture.sent(&["."])).contains("target/debug/huge"));

    let project = fixture.freeze();
    let before = project.volume("target/release").unwrap().digest();
    fixture.write("target/release/app", "rebuilt during the run");
    assert_eq!(project.volume("target/release").unwrap().digest(), before);
    project.copy_volume("target/release", &fixture.0.path().join("volume")).unwrap();
    assert_eq!(contents(&fixture.0.path().join("volume")), ["app: target/release/app"]);
}

#[test]
fn a_volume_source_may_be_spelt_many_ways() {
    let fixture =
        Fixture::with(&["api/a", "data/d", "forkspec/seed/s", ".git/HEAD", ".forkspec/x"]);
    symlink("../data", fixture.real("api/link")).unwrap();
    symlink(fixture.real("data"), fixture.real("api/absolute")).unwrap();
    let project = fixture.freeze();
    let volume = |source: &str| listed(&project.volume(source).unwrap());
    for source in [
        "data",
        "./data/",
        "data/.",
        "api/../data",
        "api/link",
        "api/absolute",
        fixture.real("data").to_str().unwrap(),
    ] {
        assert_eq!(volume(source), "d", "{source}");
    }
    for source in [".", "./", "api/link/.."] {
        assert_eq!(volume(source), "api api/a api/absolute api/link data data/d", "{source}");
    }
    assert_eq!(
        [volume("forkspec"), volume("forkspec/seed"), volume(".git")],
        ["seed seed/s", "s", "HEAD"]
    );
}

#[test]
fn a_volume_source_that_is_missing_or_outside_is_refused() {
    let fixture = Fixture::with(&["data/d", "../beside"]);
    symlink("../beside", fixture.real("out")).unwrap();
    symlink("loop", fixture.real("loop")).unwrap();
    let project = fixture.freeze();
    let messages = [
        "/var/run/docker.sock",
        "../beside",
        "data/../../beside",
        "out",
        "loop",
        "dta/d",
        "nothing",
    ]
    .map(|source| project.check_volume(source).unwrap_err().to_string());
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn a_context_holds_what_a_copy_reaches_and_no_rule_ignores() {
    let fixture = Fixture::with(&[
        "a.json",
        "b.json",
        "src/x",
        "docs/keep",
        "docs/drop",
        "app/[id]/p",
        "forkspec/t",
        ".git/HEAD",
    ]);
    fixture.write(".dockerignore", ".dockerignore\nb.json\napp/i\ndocs\n!docs/keep");
    let sent = |sources: &[&str]| listed(&fixture.sent(sources));
    assert_eq!(sent(&[]), "");
    assert_eq!(sent(&["./"]), "a.json app app/[id] app/[id]/p docs docs/keep src src/x");
    assert_eq!(sent(&["*"]), sent(&["."]));
    assert_eq!(sent(&["*.json", "../src/"]), "a.json src src/x");
    assert_eq!(sent(&["app/[id]"]), "app app/[id] app/[id]/p");
    assert_eq!(sent(&["./forkspec/t", "/.git"]), ".git .git/HEAD forkspec forkspec/t");
    fixture.write("forkspec/unnamed", "");
    assert!(sent(&[".", "forkspec/t"]).ends_with("forkspec forkspec/t src src/x"));
    fs::remove_file(fixture.real("forkspec/unnamed")).unwrap();

    let project = fixture.freeze();
    let inside_suite = project.build_context(&build("forkspec")).unwrap().select(&[".".into()]);
    assert_eq!(listed(&inside_suite.unwrap()), "t");
}

#[test]
fn an_ignore_file_may_have_any_line_ends() {
    let fixture = Fixture::with(&["app", "secret.env"]);
    for end in ["\n", "\r\n", "\r"] {
        fixture.write(".dockerignore", format!("\u{feff}secret.env{end}.dockerignore{end}"));
        assert_eq!(listed(&fixture.sent(&["."])), "app");
    }
}

#[test]
fn a_digest_follows_names_modes_and_contents_but_not_times() {
    let fixture = Fixture::with(&["a"]);
    let digest = || fixture.sent(&["."]).digest();
    let mut seen = vec![digest()];
    fixture.write("a", "a");
    assert_eq!(digest(), seen[0]);
    let changes: [&dyn Fn(); 4] = [
        &|| fixture.write("a", "b"),
        &|| fs::set_permissions(fixture.real("a"), Permissions::from_mode(0o700)).unwrap(),
        &|| fs::rename(fixture.real("a"), fixture.real("b")).unwrap(),
        &|| fs::create_dir(fixture.real("empty")).unwrap(),
    ];
    for change in changes {
        change();
        assert!(!seen.contains(&digest()));
        seen.push(digest());
    }
}

#[test]
fn a_bad_context_is_named() {
    let fixture = Fixture::with(&["file"]);
    fixture.write("utf16/.dockerignore", b"\xff\xfea\0\n\0");
    let project = fixture.freeze();
    let excluding = Build { exclude: vec!["[".into()], ..build(".") };
    let messages = [build("file"), build(".."), build("utf16"), excluding]
        .map(|build| project.build_context(&build).err().unwrap().to_string());
    insta::assert_snapshot!(messages.join("\n\n"));
}
