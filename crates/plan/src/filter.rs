//! `--filter`, and the marks `only` and `skip`.

use forkspec_model::suite::TestDefinition;
use forkspec_model::tree::Tree;
use forkspec_model::{Result, problem};
use regex::RegexBuilder;

use crate::choice::{Choice, Skip, narrow};

/// The tests that the user asks for. Every plan starts from these.
pub struct Filtered(pub(crate) Vec<Choice>);

impl Filtered {
    pub fn new(tree: &Tree, filter: Option<&str>) -> Result<Self> {
        let tests = tree.tests();
        let all = Choice { selected: true, skip: None, prerequisite: false, because: None };
        let mut choices = vec![all; tests.len()];
        if let Some(filter) = filter {
            let matches = matches(tests, filter)?;
            narrow(tree, &mut choices, &Skip::Filter, |test| matches[test]);
        }
        if tests.iter().zip(&choices).any(|(test, choice)| test.only && choice.is_wanted()) {
            let was_wanted: Vec<_> = choices.iter().map(Choice::is_wanted).collect();
            narrow(tree, &mut choices, &Skip::Only, |test| tests[test].only);
            let unmatched =
                choices.iter_mut().zip(was_wanted).filter(|(it, was)| !was && !it.runs());
            unmatched.for_each(|(choice, _)| choice.skip = Some(Skip::Filter));
        }
        for (test, choice) in choices.iter_mut().enumerate().filter(|(_, choice)| choice.runs()) {
            let above = tree.ancestors(test).find(|&above| tests[above].skip);
            let inherited = above.map(|above| Skip::Ancestor(tree.name(above).into()));
            choice.skip = tests[test].skip.then_some(Skip::Marked).or(inherited);
        }
        Ok(Self(choices))
    }

    pub fn runs(&self, test: usize) -> bool {
        self.0[test].runs()
    }
}

fn matches(tests: &[TestDefinition], filter: &str) -> Result<Vec<bool>> {
    let regex = RegexBuilder::new(filter).case_insensitive(true).build().map_err(|error| {
        problem!("--filter {filter:?} is not a regular expression")
            .detail(error.to_string())
            .help("put a backslash before a character that is meant literally")
    })?;
    let is_match = |test: &TestDefinition| {
        test.group.iter().chain([&test.name]).any(|name| regex.is_match(name))
    };
    let matches: Vec<_> = tests.iter().map(is_match).collect();
    if !matches.contains(&true) {
        return Err(problem!("no test or group matches --filter {filter:?}")
            .help("`forkspec list` shows their names"));
    }
    Ok(matches)
}

/// An `only` that reached CI would silently leave the other tests out.
pub fn refuse_only(tree: &Tree) -> Result<()> {
    let Some(test) = tree.tests().iter().find(|test| test.only) else { return Ok(()) };
    Err(problem!("test {:?} is marked only, and CI is set", test.name)
        .at(test.location.clone())
        .help("remove `only`, so that CI runs every test"))
}
