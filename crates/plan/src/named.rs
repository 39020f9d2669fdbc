//! A test that is named on the command line.

use forkspec_model::problem::closest;
use forkspec_model::tree::Tree;
use forkspec_model::{Result, problem};

/// By id or by name.
pub fn find_test(tree: &Tree, wanted: &str) -> Result<usize> {
    let tests = tree.tests();
    let found: Vec<_> = (0..tests.len())
        .filter(|&index| tests[index].name == wanted || tree.id(index) == wanted)
        .collect();
    match found[..] {
        [index] => Ok(index),
        [] => Err(problem!("there is no test {wanted:?}").help(
            match closest(wanted, tests.iter().map(|test| test.name.as_str())) {
                Some(name) => format!("did you mean {name:?}?"),
                None => "`forkspec list` shows their names".into(),
            },
        )),
        _ => Err(problem!("{} tests are named {wanted:?}", found.len())
            .details(found.iter().map(|&index| {
                format!("{} in {:?}", tree.id(index), tests[index].group.join(" > "))
            }))
            .help("give the id of one")),
    }
}
