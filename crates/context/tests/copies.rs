//! Which files the cache gets, and what an edit during a run does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_context::{Project, Read, Rule};
use tempfile::TempDir;

struct Fixture(TempDir);

impl Fixture {
    /// Each file holds "content of" and its path.
    fn with(files: &[&str]) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|file| fixture.write(file, &format!("content of {file}")));
        fixture
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.at("project").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Too large to be held in memory.
    fn write_large(&self, path: &str, start: &str) {
        self.write(path, start);
        let file = File::options().write(true).open(self.at("project").join(path)).unwrap();
        file.set_len(5 << 20).unwrap();
    }

    fn freeze(&self) -> Project {
        let project = Project::freeze(&self.at("project"), "forkspec", &self.at("cache")).unwrap();
        project.confirm().unwrap();
        project
    }

    fn cached(&self) -> String {
        let mut found = contents(&self.at("cache"));
        found.sort();
        found.join(" ")
    }
}

fn contents(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path).unwrap_or_default();
            Vec::from_iter(text.strip_prefix("content of ").map(String::from))
        }
    }
}

#[test]
fn a_copy_is_made_for_a_reader_and_lasts_while_runs_read_it() {
    let fixture = Fixture::with(&[".env", "data/a", "opened", ".git/HEAD", ".git/config"]);
    // Until then, no file's stat is trusted.
    std::thread::sleep(Duration::from_millis(3100));
    let project = fixture.freeze();
    project.digest_of(&Read::Everything);
    project.reach(&Rule::Volume("no such folder".into())).unwrap();
    project.hasher()(Path::new(".env")).unwrap();
    assert_eq!(fixture.cached(), "");

    project.volume("data").unwrap();
    project.volume(".git/HEAD").unwrap();
    let filler = project.fill_on_open().unwrap();
    assert_eq!(fs::read_to_string(project.files().join("opened")).unwrap(), "content of opened");
    drop(filler);
    project.close().unwrap();
    assert_eq!(fixture.cached(), ".git/HEAD data/a opened");

    // As `forkspec list`, which builds nothing.
    fixture.freeze().close().unwrap();
    assert_eq!(fixture.cached(), ".git/HEAD data/a opened");

    let project = fixture.freeze();
    project.volume("data").unwrap();
    project.note_built();
    project.close().unwrap();
    assert_eq!(fixture.cached(), "data/a");

    // As a run that is killed.
    fixture.freeze().volume(".env").unwrap();
    assert_eq!(fixture.freeze().bytes(Path::new("opened")).unwrap(), b"content of opened");
    assert_eq!(fixture.cached(), "data/a opened");
}

#[test]
fn the_full_copy_of_an_earlier_version_is_removed() {
    let fixture = Fixture::with(&[".env"]);
    fixture.write("../cache/files/.env", "content of .env");
    fixture.write("../cache/late/0a", "content of .git/config");
    fixture.write("../cache/index", "");
    assert!(Project::is_provisional(&fixture.at("cache")), "so that any command removes it");
    fixture.freeze();
    assert_eq!(fixture.cached(), "");
}

#[test]
fn an_edit_before_the_first_read_is_not_seen_or_is_an_error() {
    let fixture = Fixture::with(&["small", "deleted"]);
    fixture.write_large("large", "one");
    let project = fixture.freeze();
    let read = Read::File("small".into());
    fixture.write("small", "edited");
    fixture.write_large("large", "two");
    fs::remove_file(fixture.at("project/deleted")).unwrap();

    let filler = project.fill_on_open().unwrap();
    let open = |file| fs::read_to_string(project.files().join(file));
    assert_eq!(open("small").unwrap(), "content of small");
    assert_eq!(open("deleted").unwrap(), "content of deleted");
    let digest = project.digest_of(&read);
    project.check_opens().unwrap();
    open("large").unwrap_err();
    let message = project.check_opens().unwrap_err().message;
    assert_eq!(message, "large changed during the run, before it was read");
    assert_eq!(project.volume("large").unwrap_err().message, message);
    assert_ne!(project.digest_of(&read), digest, "nothing of this run is reused");
    drop(filler);
    project.close().unwrap();

    let project = fixture.freeze();
    fixture.write_large("large", "three");
    assert!(project.bytes(Path::new("large")).unwrap().starts_with(b"two"));
}

#[test]
fn a_hash_is_never_of_other_content_than_was_frozen() {
    let fixture = Fixture::with(&[]);
    let digest = |project: &Project| project.digest_of(&Read::Everything);
    fixture.write_large("large", "one");
    let project = fixture.freeze();
    fixture.write_large("large", "two");
    let during = digest(&project);

    let project = fixture.freeze();
    assert_ne!(digest(&project), during);
    fixture.write_large("large", "two");
    project.volume("large").expect("it was only written again");
}
