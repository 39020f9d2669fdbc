//! Files that are not a plan, or not a tidy one.

use std::fs::{self, File};
use std::process::Command;
use std::sync::LazyLock;

use insta::assert_snapshot;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::pulumi::{clean_import, digest, events, lines};
use crate::tofu::{IMPORT, Workspace};
use crate::{ADOPT, kept_secrets, verify};

/// A passing plan in each format.
static PLANS: LazyLock<[String; 3]> = LazyLock::new(|| {
    let tofu = Workspace::new("tofu", &IMPORT.replace("token", "jeton_é")).plan(&[]);
    [tofu, format!("{:#}", digest(&clean_import(), &[])), lines(&events(&clean_import(), &[]))]
});

fn messages<'a>(inputs: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> String {
    let message = |(name, input)| {
        let run = verify(input, &[]);
        assert_eq!((run.exit, run.stdout.as_str()), (2, ""), "{name}");
        format!("=== {name}\n{}\n", run.stderr)
    };
    inputs.into_iter().map(message).collect()
}

#[test]
fn the_wrong_file_gets_the_command_that_makes_the_right_one() {
    let workspace = Workspace::new("tofu", IMPORT);
    workspace.plan(&[]);
    let read = |file: &str| fs::read(workspace.folder.path().join(file)).unwrap();
    let printed = |args: &[&str]| workspace.run(args).stdout.into_bytes();
    let mut inputs = vec![
        ("a binary plan", read("tfplan")),
        ("the plan as text", printed(&["show", "tfplan"])),
        ("the log stream", printed(&["plan", "-json"])),
        ("an empty state, shown", printed(&["show", "-json"])),
    ];
    workspace.apply();
    inputs.extend([
        ("a state file", read("terraform.tfstate")),
        ("a state, shown", printed(&["show", "-json"])),
        ("validate -json", printed(&["validate", "-json"])),
        ("a Pulumi export", br#"{"version":3,"deployment":{"secret":"CANARY"}}"#.to_vec()),
    ]);
    assert_snapshot!(messages(inputs));
}

#[test]
fn a_damaged_file_gets_its_cause_and_is_never_quoted() {
    let [tofu, digest, events] = &*PLANS;
    let nested = |depth| format!(r#"{{"format_version":"1.2","x":{}"#, "[".repeat(depth));
    let (_, without_prelude) = events.split_once('\n').unwrap();
    let (without_summary, _) = events.trim_end().rsplit_once('\n').unwrap();
    let inputs = [
        ("empty", String::new()),
        ("blank", "\u{feff} \r\n".into()),
        ("cut short", tofu[..tofu.len() - 2].into()),
        ("text", "CANARY".into()),
        ("a list", r#"["CANARY"]"#.into()),
        ("an empty object", "{}".into()),
        ("another object", r#"{"CANARY":1}"#.into()),
        ("a package.json", r#"{"config":{"CANARY":1}}"#.into()),
        ("bad JSON", "{\n CANARY }".into()),
        ("two plans", format!("{tofu}{tofu}")),
        ("a mistyped field", r#"{"format_version":"1.2","resource_changes":"CANARY"}"#.into()),
        ("a repeated field", r#"{"format_version":"1.2","errored":true,"errored":false}"#.into()),
        ("a newer format", r#"{"format_version":"2.0-CANARY","resource_changes":{}}"#.into()),
        ("a newer minor format", tofu.replacen("1.2", "1.3", 1)),
        ("an unknown action", tofu.replace("no-op", "CANARY")),
        ("no action", tofu.replace(r#""no-op""#, "")),
        ("too deep", nested(100_000)),
        ("UTF-16 without a mark", tofu.chars().flat_map(|c| [c, '\0']).collect()),
        ("an unknown op", digest.replace(r#""op": "import""#, r#""op": "CANARY""#)),
        ("a bad URN", digest.replace("urn:pulumi:", "CANARY")),
        ("an unknown event", format!("{events}{}", json!({ "CANARYEvent": {} }))),
        ("no prelude", without_prelude.into()),
        ("no summary", without_summary.into()),
    ];
    assert_snapshot!(messages(inputs.map(|(name, text)| (name, text.into_bytes()))));
}

#[test]
fn a_file_that_cant_be_taken_is_named() {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("huge.json")).unwrap().set_len((2 << 30) + 1).unwrap();
    let adopt = |args: &[&str]| {
        kept_secrets(Command::new(ADOPT).current_dir(&folder).args(args), b"").text()
    };
    let runs = [
        adopt(&["--plan", "huge.json"]),
        adopt(&["--plan", "."]),
        adopt(&["--plan", "plan.json", "--json"]),
        adopt(&["--plan", "plan.json", "--project", "infra"]),
    ];
    assert_snapshot!(runs.join("\n"));
    assert!(adopt(&["--plan", "plan.json", "--stage", "prod"]).ends_with("exit 2\n"));
}

#[test]
fn a_report_that_cant_be_printed_is_not_a_pass() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plan.json"), &PLANS[0]).unwrap();
    let mut adopt = Command::new(ADOPT);
    adopt.args(["--plan", "plan.json", "--project"]).arg(folder.path());
    assert_eq!(adopt.output().unwrap().status.code(), Some(0));
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(adopt.stdout(full).output().unwrap().status.code(), Some(2));
}

#[test]
fn a_plan_saved_on_windows_reads_as_the_clean_one() {
    let sorted_and_indented = format!("{:#}", PLANS[0].parse::<Value>().unwrap());
    assert_eq!(verify(&sorted_and_indented, &[]).text(), verify(&PLANS[0], &[]).text());
    for plan in PLANS.iter().chain([&sorted_and_indented]) {
        let clean = verify(plan, &["--all"]);
        assert_eq!(clean.exit, 0);
        let crlf = plan.replace('\n', "\r\n");
        let marked = format!("\u{feff}{crlf}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for saved in [
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            marked.clone().into_bytes(),
            crlf.into_bytes(),
        ] {
            assert_eq!(verify(saved, &["--all"]).text(), clean.text());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn a_plan_cut_anywhere_is_exit_2(format in 0..3usize, at: prop::sample::Index) {
        let plan = PLANS[format].trim_end().as_bytes();
        prop_assert_eq!(verify(&plan[..at.index(plan.len())], &[]).exit, 2);
    }

    #[test]
    fn a_damaged_byte_neither_crashes_nor_hides_a_write(
        format in 0..3usize,
        at: prop::sample::Index,
        byte in prop::sample::select(b"\"{}[],:\\ 0x\xff".to_vec()),
    ) {
        let plan = PLANS[format].replace("no-op", "delete").replace("import", "update");
        let mut plan = plan.into_bytes();
        *at.get_mut(&mut plan) = byte;
        let run = verify(plan, &["--json"]);
        prop_assert!(run.exit != 0 && run.json().is_ok() && !run.stderr.contains("crashed"), "{}", run.text());
    }
}
