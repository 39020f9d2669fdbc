use forkspec_model::run::PlannedTest;
use forkspec_model::suite::TestDefinition;
use forkspec_model::tree::{Tree, test_id};
use forkspec_plan::{Criteria, Filter, Filtered, Plan};
use proptest::prelude::*;

fn test(name: &str, parent: Option<usize>) -> TestDefinition {
    TestDefinition { name: name.into(), parent, ..TestDefinition::default() }
}

fn plan(tree: &Tree, filter: Option<&str>) -> forkspec_model::Result<Vec<PlannedTest>> {
    plan_tagged(tree, filter, &[])
}

fn plan_tagged(
    tree: &Tree,
    pattern: Option<&str>,
    tags: &[&str],
) -> forkspec_model::Result<Vec<PlannedTest>> {
    let tags = tags.iter().map(|&tag| tag.into()).collect();
    let filter = Filter { pattern: pattern.map(String::from), tags };
    Ok(Plan::new(tree, &Filtered::new(tree, &filter)?, Criteria::default()).tests())
}

fn tagged(name: &str, parent: Option<usize>, tag: &str) -> TestDefinition {
    TestDefinition { tags: vec![tag.into()], ..test(name, parent) }
}

fn running(tests: Vec<TestDefinition>, filter: Option<&str>) -> Vec<String> {
    let plan = plan(&Tree::new(tests).unwrap(), filter).unwrap();
    plan.into_iter().filter(|test| test.skip.is_none()).map(|test| test.name).collect()
}

#[test]
fn an_id_is_stable_and_tells_groups_apart() {
    assert_eq!(test_id(&[], "signs in"), "5dd2f37ba3a0");
    assert_ne!(test_id(&["a".into()], "bc"), test_id(&["ab".into()], "c"));
}

#[test]
fn a_filter_matches_groups_in_any_case_and_adds_ancestors_only() {
    let grouped = TestDefinition { group: vec!["Billing".into()], ..test("pays", Some(0)) };
    let tests = vec![test("root", None), grouped, test("child", Some(1)), test("other", Some(0))];
    assert_eq!(running(tests, Some("ILLIN")), ["root", "pays"]);
}

#[test]
fn only_keeps_ancestors_and_skip_takes_descendants() {
    let only = TestDefinition { only: true, ..test("b", Some(0)) };
    assert_eq!(running(vec![test("a", None), only, test("c", None)], None), ["a", "b"]);
    let skip = TestDefinition { skip: true, ..test("a", None) };
    assert_eq!(running(vec![skip, test("b", Some(0)), test("c", None)], None), ["c"]);
}

#[test]
fn a_test_is_left_out_by_the_first_thing_that_does_not_want_it() {
    let only = TestDefinition { only: true, ..test("hit only", None) };
    let tree = Tree::new(vec![test("root", None), test("hit", Some(0)), only]).unwrap();
    let skips: Vec<_> = plan(&tree, Some("hit")).unwrap().into_iter().map(|it| it.skip).collect();
    let expected = [Some("left out by --filter"), Some("another test is marked only"), None];
    assert_eq!(skips, expected.map(|skip| skip.map(String::from)));
}

#[test]
fn a_test_needs_one_of_the_tags_and_a_matching_name() {
    let mut tests = vec![
        test("signs in", None),
        tagged("pays", Some(0), "smoke"),
        test("pays back", Some(1)),
        tagged("exports", Some(0), "slow"),
    ];
    let reasons = |tests: &[TestDefinition], pattern, tags: &[&str]| {
        let plan = plan_tagged(&Tree::new(tests.into()).unwrap(), pattern, tags).unwrap();
        let runs = |test: &PlannedTest| if test.prerequisite { "needed" } else { "runs" };
        Vec::from_iter(plan.iter().map(|test| test.skip.clone().unwrap_or(runs(test).into())))
    };
    let (tag, filter) = ("left out by --tag", "left out by --filter");
    assert_eq!(reasons(&tests, None, &["smoke"]), ["needed", "runs", tag, tag]);
    assert_eq!(reasons(&tests, None, &["smoke", "slow"]), ["needed", "runs", tag, "runs"]);
    assert_eq!(reasons(&tests, Some("pays"), &["smoke", "slow"]), ["needed", "runs", tag, filter]);
    tests[3].only = true;
    assert_eq!(reasons(&tests, None, &["smoke"]), ["needed", "runs", tag, tag]);
    let only = "another test is marked only";
    assert_eq!(reasons(&tests, None, &["smoke", "slow"]), ["needed", only, tag, "runs"]);
}

#[test]
fn tags_that_select_nothing_are_refused() {
    let tree = Tree::new(vec![tagged("a", None, "smoke"), tagged("b", Some(0), "slow")]).unwrap();
    let refusal = |tree, pattern, tags: &[&str]| {
        let problem = plan_tagged(tree, pattern, tags).unwrap_err();
        format!("{}: {}", problem.message, problem.help.clone().unwrap())
    };
    let misspelt = refusal(&tree, None, &["slow", "#smoke"]);
    assert_eq!(misspelt, r##"no test has the tag "#smoke": did you mean "smoke"?"##);
    assert!(refusal(&tree, None, &["nightly"]).ends_with("the suite's tags are slow, smoke"));
    assert!(refusal(&tree, None, &["slow,smoke"]).ends_with("give --tag once for each tag"));
    // `a` has the tag, and would run for `b`, but doesn't match.
    assert!(refusal(&tree, Some("b"), &["smoke"]).starts_with("no test that matches --filter"));
    let bare = Tree::new(vec![test("a", None)]).unwrap();
    assert!(refusal(&bare, None, &["smoke"]).ends_with(r#"{ tags: ["smoke"] }"#));
}

#[test]
fn a_name_may_repeat_only_in_another_group() {
    let grouped = TestDefinition { group: vec!["g".into()], ..test("a", None) };
    assert!(Tree::new(vec![test("a", None), grouped]).is_ok());
    let problem = Tree::new(vec![test("a", None), test("a", Some(0))]).unwrap_err();
    assert_eq!(problem.message, r#"two tests are named "a""#);
}

proptest! {
    #[test]
    fn a_filter_selects_exactly_its_matches_and_their_ancestors(
        shape in prop::collection::vec((any::<usize>(), any::<bool>()), 1..40),
    ) {
        let name = |index: usize| format!("{}{index}", if shape[index].1 { "hit" } else { "t" });
        let parent = |index: usize| (shape[index].0 % (index + 1)).checked_sub(1);
        let tree = Tree::new((0..shape.len()).map(|i| test(&name(i), parent(i))).collect()).unwrap();
        let mut expected = std::collections::BTreeSet::new();
        for hit in (0..shape.len()).filter(|&index| shape[index].1) {
            expected.extend(std::iter::successors(Some(hit), |&index| parent(index)).map(name));
        }
        let Ok(plan) = plan(&tree, Some("hit")) else {
            prop_assert!(expected.is_empty());
            return Ok(());
        };
        let selected = plan.iter().filter(|test| test.selected).map(|test| test.name.clone());
        prop_assert_eq!(selected.collect::<std::collections::BTreeSet<_>>(), expected);
        for index in 0..shape.len() {
            let planned = plan.iter().find(|test| test.name == name(index)).unwrap();
            let below = (0..shape.len()).filter(|&other| tree.ancestors(other).any(|up| up == index));
            prop_assert!(tree.descendants(index).eq(below));
            prop_assert_eq!(&planned.parent, &parent(index).map(|up| test_id(&[], &name(up))));
        }
    }
}
