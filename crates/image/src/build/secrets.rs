//! The values of a build's secrets. They are read only for a build that runs, and stay in memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use forkspec_context::Project;
use forkspec_host::settings::Setting;
use forkspec_model::environment::BuildSecret;
use forkspec_model::{Annotate, Result, problem};
use forkspec_secret::replace::Replacer;
use forkspec_toolbox::Enclosure;

const HIDDEN: &str = "[secret]";
/// Linux takes no variable of more than 128 KiB.
const LONGEST_KIB: usize = 120;
/// A word of a secret that is this long is taken to be secret by itself, as an .npmrc's token is.
const TELLING_WORD: usize = 12;
/// How far apart the pieces of a long word begin.
const PIECE_STEP: usize = 4;

pub struct BuildSecrets {
    values: BTreeMap<String, Vec<u8>>,
    hider: Replacer,
    /// Finds what is left of a word that was cut, as `base64` and `xxd` cut their lines.
    pieces: Replacer,
}

impl BuildSecrets {
    pub fn none() -> Self {
        Self::new(BTreeMap::new())
    }

    pub fn read<'a>(
        sources: impl Iterator<Item = (&'a String, &'a BuildSecret)>,
        project: &Project,
    ) -> Result<Self> {
        let values = sources.map(|(id, source)| {
            let value = read(source, project).within(format!("secret \"{id}\""))?;
            Ok((id.clone(), value))
        });
        values.collect::<Result<_>>().map(Self::new)
    }

    fn new(values: BTreeMap<String, Vec<u8>>) -> Self {
        // Output comes a line at a time.
        let texts: Vec<_> = values.values().map(|value| String::from_utf8_lossy(value)).collect();
        let lines = texts.iter().flat_map(|text| text.split(['\n', '\r']));
        let words = lines.clone().flat_map(|line| line.split(|c| " \t=:@,;\"'<>".contains(c)));
        let words = words.filter(|word| word.len() >= TELLING_WORD);
        let pieces = Replacer::new(words.clone().flat_map(pieces).map(|piece| (piece, HIDDEN)));
        let parts = lines.chain(words);
        // The mark itself must not be found again.
        let parts = parts.filter(|part| !HIDDEN.contains(&part.trim().to_lowercase()));
        let hider = Replacer::new(parts.map(|part| (part, HIDDEN)));
        Self { values, hider, pieces }
    }

    pub fn flags(&self) -> impl Iterator<Item = String> {
        let ids = self.values.keys().enumerate();
        ids.map(|(index, id)| format!("--secret=id={id},env={}", variable(index)))
    }

    /// To BuildKit's client, which hands them on through the daemon's socket.
    pub fn give(&self, enclosure: Enclosure) -> Enclosure {
        self.values.values().enumerate().fold(enclosure, |enclosure, (index, value)| {
            enclosure.env(&variable(index), OsString::from_vec(value.clone()))
        })
    }

    /// A line of a step's output, as it may be shown.
    pub fn hide(&self, line: &str) -> String {
        let hidden = self.hider.replace(line.as_bytes()).ok();
        let hidden = hidden.filter(|rest| !self.pieces.finds(rest));
        hidden.map_or(HIDDEN.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn pieces(word: &str) -> impl Iterator<Item = &str> {
    let last = word.len() - TELLING_WORD;
    let starts = (0..last).step_by(PIECE_STEP).chain([last]);
    starts.filter_map(|start| word.get(start..start + TELLING_WORD))
}

fn variable(index: usize) -> String {
    format!("FORKSPEC_SECRET_{index}")
}

fn read(source: &BuildSecret, project: &Project) -> Result<Vec<u8>> {
    let value = match source {
        BuildSecret::File(file) => project.read_secret(file)?,
        // CI systems give a secret that a job may not have as an empty variable.
        BuildSecret::Env(name) => Setting(name).get().map(OsString::into_vec).ok_or_else(|| {
            problem!("the variable {name} is not set, or is empty").help(
                "export it, and start forkspec without sudo, which drops variables: \
                 it asks for root itself",
            )
        })?,
    };
    if value.contains(&0) || value.len() > LONGEST_KIB << 10 {
        return Err(problem!("it is not text of at most {LONGEST_KIB} KiB")
            .help("give binary data in base64, and decode it in the step"));
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_and_each_long_word_is_hidden() {
        let file = "secret\r\n//host.test/:_authToken=npm_0123456789\r\nshort line\r\n";
        let secrets = BuildSecrets::new([("npmrc".into(), file.into())].into());
        assert_eq!(secrets.hide("> short line <"), "> [secret] <");
        assert_eq!(secrets.hide("Bearer npm_0123456789!"), "Bearer [secret]!");
        assert!(!secrets.hide("bnBtXzAxMjM0NTY3ODk=").contains("AxMjM0NTY3"));
        assert_eq!(secrets.hide("a short one"), "a short one");
    }

    #[test]
    fn a_long_word_is_hidden_wherever_a_line_cuts_it() {
        let token: String = (100..131).map(|number| number.to_string()).collect();
        let secrets = BuildSecrets::new([("token".into(), token.clone().into())].into());
        for part in token.as_bytes().windows(15) {
            let hex: String = part.iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(secrets.hide(&hex), HIDDEN);
            assert_eq!(secrets.hide(&String::from_utf8_lossy(part)), HIDDEN);
        }
        assert_eq!(secrets.hide(&format!("is {token}.")), "is [secret].");
    }
}
