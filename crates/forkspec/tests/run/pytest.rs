//! pytest's tests, unedited.

use crate::project::Project;
use crate::{list, run};

const IMPORTS: &str = "import os, pytest\nfrom conftest import Client, ask\n";

fn project(tests: &[(&str, &str)]) -> Project {
    let project = list().file("conftest.py", include_str!("pytest/conftest.py"));
    tests
        .iter()
        .fold(project, |project, (name, text)| project.file(name, &format!("{IMPORTS}{text}\n")))
}

#[test]
fn each_test_has_a_fork_with_what_its_fixtures_did() {
    let project = project(&[]).file("test_isolation.py", include_str!("pytest/test_isolation.py"));
    run(&project, "pytest", "--env WITH_DATABASE=1 -- pytest -n 2").exits(0).says("10 passed");
    run(&project, "pytest-oldest", "--env WITH_DATABASE=1 -- pytest").exits(0).says("10 passed");
}

#[test]
fn stress_a_connection_that_a_module_keeps_is_opened_anew_for_each_test() {
    let tests = "client = Client()\nclient.ask('add/module')\n\
        @pytest.mark.parametrize('word', 'ab')\n\
        def test_kept(word): assert client.ask(f'add/{word}') == f'module,session,{word}'\n\
        def test_skipped(): pytest.skip('not today')\n\
        @pytest.mark.flaky(reruns=1)\n\
        def test_flaky(): assert client.ask('add/try') == 'module,session,try'; assert os.path.exists('tried') or os.mkdir('tried')\n\
        def test_wrong(): assert client.ask('count') == '7'";
    let project = project(&[("test_module.py", tests)]);
    run(&project, "pytest", "-- pytest")
        .exits(1)
        .says("1 failed, 3 passed, 1 skipped, 1 rerun")
        .says("assert '2' == '7'");
}

#[test]
fn workers_inherit_a_setup_that_only_the_first_has_done_and_loadfile_keeps_a_file_together() {
    let once = "\n@pytest.fixture(scope='session', autouse=True)\ndef shared(seeded_once): pass\n";
    let conftest = include_str!("pytest/conftest.py").replace(", autouse=True", "")
        + "\n@pytest.fixture(scope='session')\ndef seeded_once(tmp_path_factory):\n    \
        from filelock import FileLock\n    done = tmp_path_factory.getbasetemp().parent / 'done'\n    \
        with FileLock(f'{done}.lock'):\n        done.exists() or done.write_text(ask('add/once'))\n"
        + once;
    let tests = "def test_adds(): assert ask('add/a') == 'once,a'\ndef test_finds(): assert ask('list') == 'once,a'";
    let project =
        project(&[("test_a.py", tests), ("test_b.py", tests)]).file("conftest.py", &conftest);
    run(&project, "pytest", "-- pytest -n 2 --dist loadfile").exits(0).says("4 passed");
    project.write(
        "test_a.py",
        &format!("{IMPORTS}pytestmark = pytest.mark.xdist_group('a')\n{tests}"),
    );
    run(&project, "pytest", "-- pytest -n 2 --dist loadgroup test_a.py").exits(0).says("2 passed");
}

#[test]
fn a_death_fails_its_test_and_a_retry_starts_clean() {
    let tests = "def test_late(): ask('crash/50')\n\
        @pytest.mark.xfail\ndef test_expected(): ask('crash/0'); assert False\n\
        tries = []\n@pytest.mark.flaky(reruns=1)\n\
        def test_flaky(): tries.append(ask('add/try')); assert tries == ['session,try'] * 2";
    let project = project(&[("test_a.py", tests)]);
    let ran = run(&project, "pytest", "-- pytest").exits(1).says("2 failed, 1 passed, 1 rerun");
    ran.says("service \"web\" exited with code 3").says("asked for crash/50");
    project.run(&["shell", "test_flaky", "web", "--", "true"]).exits(0).says("this is where");
}

#[test]
fn affected_follows_imports_though_pytest_loads_every_module() {
    let project = project(&[
        ("test_a.py", "from words import WORD\ndef test_a(): ask(f'add/{WORD}')"),
        ("test_b.py", "import words, other\ndef test_b(): ask('count')"),
        ("test_c.py", "def test_c(): os.path.exists('extra')"),
    ]);
    let project = project.file("words.py", "WORD = 'one'").file("other.py", "");
    let affected = || {
        let ran = run(&project, "pytest", "--affected -- pytest -v").exits(0);
        eprint!("{}", ran.stderr);
        let passed = ran.stdout.lines().filter(|line| line.contains(" PASSED"));
        passed.map(|line| &line[5..6]).collect::<String>()
    };
    assert_eq!(affected(), "abc");
    project.write("words.py", "WORD = 'three'");
    assert_eq!(affected(), "ab");
    project.write("other.py", "OTHER = 1");
    project.write("extra", "");
    assert_eq!(affected(), "bc");
    assert_eq!(affected(), "");
}

#[test]
fn a_shared_teardown_that_fails_is_not_forgotten_by_affected() {
    let tests = "@pytest.fixture(scope='module')\ndef audit(): yield; assert False\n\
        def test_a(audit): pass\ndef test_b(): pass";
    let project = project(&[("test_a.py", tests)]);
    for _ in 0..2 {
        run(&project, "pytest", "--affected -- pytest").exits(1).says("2 passed, 1 error");
    }
}

#[test]
fn a_pytest_without_the_plugin_is_refused() {
    let project = project(&[("test_a.py", "def test_a(): open('ran', 'w')")]);
    let supported = "forkspec supports pytest 7 or newer";
    run(&project, "pytest-too-old", "-- pytest").exits(2).says("pytest 6.2.5").says(supported);
    project.write("tests.sh", "PYTEST_PLUGINS= pytest; exit 0");
    run(&project, "pytest", "-- sh tests.sh").exits(2).says(supported);
    project.write("tests.sh", "PYTHONPATH=. pytest");
    run(&project, "pytest", "-- sh tests.sh").exits(2).says("let PYTEST_PLUGINS, PYTHONPATH and");
    assert!(!project.path().join("ran").exists());
}

#[test]
fn the_replay_engine_boots_for_each_test_and_repeats_its_fixtures() {
    let tests = "from urllib.request import urlopen\n@pytest.mark.parametrize('word', 'ab')\n\
        def test_a(word): assert urlopen(f'https://a.list.test/add/{word}').read().decode() == f'session,{word}'";
    run(&project(&[("test_a.py", tests)]), "pytest", "--engine replay -- pytest")
        .exits(0)
        .says("2 passed");
}
