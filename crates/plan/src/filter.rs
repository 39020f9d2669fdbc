//! `--filter`, `--tag`, and the marks `only` and `skip`.

use std::collections::BTreeSet;

use forkspec_model::problem::closest;
use forkspec_model::suite::TestDefinition;
use forkspec_model::tree::Tree;
use forkspec_model::{Result, problem};
use regex::RegexBuilder;

use crate::choice::{Choice, Skip, narrow};

/// A test must pass both parts.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// For its name, or that of one of its groups.
    pub pattern: Option<String>,
    /// It must have one of these, if there are any.
    pub tags: Vec<String>,
}

/// The tests that the user asks for. Every plan starts from these.
pub struct Filtered(pub(crate) Vec<Choice>);

impl Filtered {
    pub fn new(tree: &Tree, filter: &Filter) -> Result<Self> {
        let tests = tree.tests();
        let all = Choice { selected: true, skip: None, prerequisite: false, because: None };
        let mut choices = vec![all; tests.len()];
        let mut left_out = vec![None; tests.len()];
        let named = filter.pattern.as_ref().map(|pattern| matches(tests, pattern)).transpose()?;
        for (why, matches) in [(Skip::Filter, named), (Skip::Tag, tagged(tests, &filter.tags)?)] {
            let Some(matches) = matches else { continue };
            narrow(tree, &mut choices, &why, |test| matches[test]);
            for test in (0..tests.len()).filter(|&test| !matches[test]) {
                left_out[test].get_or_insert(why.clone());
            }
        }
        if let Some(pattern) = &filter.pattern
            && !choices.iter().any(Choice::is_wanted)
        {
            let tags =
                Vec::from_iter(filter.tags.iter().map(|tag| format!("{tag:?}"))).join(" or ");
            return Err(problem!("no test that matches --filter {pattern:?} has the tag {tags}")
                .help("a test must pass both flags; `forkspec list` shows names and tags"));
        }
        if tests.iter().zip(&choices).any(|(test, choice)| test.only && choice.is_wanted()) {
            narrow(tree, &mut choices, &Skip::Only, |test| tests[test].only);
            let unmatched =
                choices.iter_mut().zip(left_out).filter(|(it, why)| why.is_some() && !it.runs());
            unmatched.for_each(|(choice, why)| choice.skip = why);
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

/// Each tag must be in use: beside a sound one, a misspelt tag would silently leave its tests out.
fn tagged(tests: &[TestDefinition], tags: &[String]) -> Result<Option<Vec<bool>>> {
    let known: BTreeSet<_> = tests.iter().flat_map(|test| &test.tags).map(String::as_str).collect();
    if let Some(tag) = tags.iter().find(|tag| !known.contains(tag.as_str())) {
        let is_list = tag.split(',').all(|part| known.contains(part.trim()));
        let help = match closest(tag, known.iter().copied()) {
            _ if known.is_empty() => format!("give a test the option {{ tags: [{tag:?}] }}"),
            _ if is_list && tag.contains(',') => "give --tag once for each tag".into(),
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("the suite's tags are {}", Vec::from_iter(known).join(", ")),
        };
        return Err(problem!("no test has the tag {tag:?}").help(help));
    }
    let has_one = |test: &TestDefinition| test.tags.iter().any(|tag| tags.contains(tag));
    Ok((!tags.is_empty()).then(|| tests.iter().map(has_one).collect()))
}

/// An `only` that reached CI would silently leave the other tests out.
pub fn refuse_only(tree: &Tree) -> Result<()> {
    let Some(test) = tree.tests().iter().find(|test| test.only) else { return Ok(()) };
    Err(problem!("test {:?} is marked only, and CI is set", test.name)
        .at(test.location.clone())
        .help("remove `only`, so that CI runs every test"))
}
