//! Keeps `http://app:3000` on HTTP in Chromium.
//!
//! Chromium carries a list of names that it reaches only by HTTPS, and whole top-level domains such
//! as `app`, `dev` and `page` are on it. The headless shell has no switch against that list, and
//! reads no policies; the full browser's policy exempts only names without a dot. The list is
//! Huffman-coded, so we make its code table spell capitals, which no host name has. That changes
//! 26 bytes of data, in the same way on every processor and at any date.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use forkspec_model::{Annotate, Context, Problem, Result};
use regex::bytes::Regex;

use crate::enclosure::Enclosure;

/// A code table has two bytes for each node. One with this bit is a character, and any other is the
/// number of a node.
const LEAF: u8 = 0x80;
/// Those of host names, and the list's two marks.
const CHARACTERS: &[u8] = b"\0-.0123456789abcdefghijklmnopqrstuvwxyz\x7f";

/// Asks Chromium for each address, and expects the answer of a plain HTTP server on loopback.
const TRIAL: &str = r#"
    const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("by HTTP") });
    for (const address of ["http://app:3000/", "http://shop.dev/"]) {
        const rules = `--host-resolver-rules=MAP * 127.0.0.1:${server.port}`;
        const flags = ["--no-sandbox", "--no-zygote", "--disable-gpu", "--no-proxy-server", rules];
        const browser = Bun.spawn([process.argv[1], ...flags, "--dump-dom", address], { timeout: 600_000 });
        if (!(await browser.stdout.text()).includes("by HTTP")) {
            console.log(`${address} did not load`);
            process.exit(1);
        }
    }
    process.exit(0);"#;

const HELP: &str = "this is a fault of forkspec's or of this machine's: report it with this output";

pub fn disable_list(program: &Path) -> Result<()> {
    let failed = || format!("can't change {}", program.display());
    let bytes = fs::read(program).with_context(failed)?;
    let [(offset, table)] = &tables_in_capitals(&bytes)[..] else {
        return Err(Problem::new("can't find Chromium's list of HTTPS-only names").help(HELP));
    };
    let file = fs::File::options().write(true).open(program).with_context(failed)?;
    file.write_all_at(table, *offset as u64).with_context(failed)
}

/// `program` is a path inside `root`, which also has Bun.
pub fn check(root: &Path, program: &str) -> Result<()> {
    Enclosure::new(root)
        .run(&["bun", "--eval", TRIAL, program], |_| ())?
        .or_fail("Chromium can't reach a service by plain HTTP")
        .help(HELP)
}

/// Each code table's offset, and what to write there.
fn tables_in_capitals(program: &[u8]) -> Vec<(usize, Vec<u8>)> {
    // Each character is in a table once, and so is each node but the root.
    let nodes = 0..CHARACTERS.len() as u8 - 2;
    let sorted: Vec<_> = nodes.chain(CHARACTERS.iter().map(|byte| byte | LEAF)).collect();
    let class: String = sorted.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    let runs = Regex::new(&format!("(?-u)[{class}]{{{},}}", sorted.len())).expect("it is valid");
    let is_table = |bytes: &[u8]| sorted.iter().rev().all(|byte| bytes.contains(byte));
    let capital = |&byte: &u8| (byte & LEAF) | (byte & !LEAF).to_ascii_uppercase();
    let mut found = Vec::new();
    for run in runs.find_iter(program) {
        let windows = (run.start()..).zip(run.as_bytes().windows(sorted.len()));
        let mut tables = windows.filter(|(_, bytes)| is_table(bytes));
        // Padding beside a table can make it seem to start a byte earlier or later.
        let first = tables.next();
        found.extend(first.map(|(offset, bytes)| (offset, bytes.iter().map(capital).collect())));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(characters: &[u8]) -> Vec<u8> {
        let table = characters.iter().map(|byte| byte | LEAF).chain(0..38);
        [&b"\xe1\xe2 code, then \0\0"[..], &Vec::from_iter(table), b"\0\0\0 more"].concat()
    }

    #[test]
    fn only_the_letters_of_the_table_change() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, program(CHARACTERS)).unwrap();
        disable_list(file.path()).unwrap();
        assert_eq!(fs::read(&file).unwrap(), program(&CHARACTERS.to_ascii_uppercase()));
    }

    #[test]
    fn a_program_without_exactly_one_table_is_an_error() {
        for bytes in [program(&CHARACTERS[1..]), program(CHARACTERS).repeat(2)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, &bytes).unwrap();
            assert!(disable_list(file.path()).unwrap_err().message.starts_with("can't find"));
            assert_eq!(fs::read(&file).unwrap(), bytes);
        }
    }
}
