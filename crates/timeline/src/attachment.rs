//! Reads the files that a record names.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

const MIB: u64 = 1 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Attachment {
    pub content: Option<Vec<u8>>,
    /// Why there is no content, or only its beginning.
    pub note: Option<String>,
}

pub fn load(project_root: &Path, kind: &str, path: &str) -> Attachment {
    let is_whole = matches!(kind, "screenshot" | "comparison" | "attached");
    let limit = if is_whole || matches!(kind, "replay" | "cast") { 32 } else { 1 };
    let mut content = match read(project_root, path, limit * MIB + 1) {
        Ok(content) => content,
        Err(why) => return Attachment { content: None, note: Some(format!("{path} {why}.")) },
    };
    if content.len() as u64 <= limit * MIB {
        return Attachment { content: Some(content), note: None };
    }
    if is_whole {
        let note = format!("{path} is left out: it is over {limit} MiB.");
        return Attachment { content: None, note: Some(note) };
    }
    let whole_lines = content.iter().rposition(|&byte| byte == b'\n');
    content.truncate(whole_lines.unwrap_or(content.len() - 1));
    Attachment {
        content: Some(content),
        note: Some(format!("Cut at {limit} MiB. All is in {path}.")),
    }
}

/// A record may come from anywhere and a timeline is passed on, so only a run's own files go in.
fn read(project_root: &Path, path: &str, most: u64) -> Result<Vec<u8>, String> {
    let explain = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => "was not there when this timeline was made".to_owned(),
        _ => format!("could not be read: {error}"),
    };
    let file = project_root.join(path).canonicalize().map_err(explain)?;
    let own = project_root.join(".forkspec").canonicalize();
    if !own.is_ok_and(|own| file.starts_with(own)) || !file.is_file() {
        return Err("is left out: it is not a file under .forkspec/".into());
    }
    let mut content = Vec::new();
    File::open(file).and_then(|file| file.take(most).read_to_end(&mut content)).map_err(explain)?;
    Ok(content)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn project() -> tempfile::TempDir {
        let project = tempfile::tempdir().unwrap();
        fs::create_dir(project.path().join(".forkspec")).unwrap();
        project
    }

    #[test]
    fn takes_only_files_of_runs() {
        let project = project();
        let root = project.path();
        fs::write(root.join(".env"), "KEY=1").unwrap();
        fs::write(root.join(".forkspec/own"), "own").unwrap();
        std::os::unix::fs::symlink("../.env", root.join(".forkspec/link")).unwrap();
        assert_eq!(load(root, "console", ".forkspec/own").content.unwrap(), b"own");

        let absolute = root.join(".env").display().to_string();
        for path in [".env", ".forkspec/../.env", ".forkspec/link", ".forkspec", &absolute] {
            let note = format!("{path} is left out: it is not a file under .forkspec/.");
            assert_eq!(load(root, "console", path), Attachment { content: None, note: Some(note) });
        }
        insta::assert_snapshot!(
            load(root, "replay", ".forkspec/gone").note.unwrap(),
            @".forkspec/gone was not there when this timeline was made."
        );
    }

    #[test]
    fn cuts_a_long_file_after_a_line_and_says_so() {
        let project = project();
        fs::write(project.path().join(".forkspec/long"), "123456\n".repeat(200_000)).unwrap();
        let Attachment { content, note } = load(project.path(), "console", ".forkspec/long");
        let content = content.unwrap();
        assert!(content.len() as u64 <= MIB && content.ends_with(b"\n123456"));
        insta::assert_snapshot!(note.unwrap(), @"Cut at 1 MiB. All is in .forkspec/long.");
    }
}
