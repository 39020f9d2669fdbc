//! Plans made by real OpenTofu and Terraform.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{self, Run, offline, tool};
use crate::verify;

/// The imported string is a secret, and so is its import id.
pub const IMPORT: &str = r#"
import {
  to = random_string.token
  id = "CANARY"
}
resource "random_string" "token" {
  length = 6
}
"#;

pub struct Workspace {
    program: &'static str,
    pub folder: TempDir,
}

impl Workspace {
    pub fn new(program: &'static str, main: &str) -> Self {
        let workspace = Self { program, folder: tempfile::tempdir().unwrap() };
        workspace.write("main.tf", main);
        workspace
    }

    fn applied(program: &'static str, main: &str) -> Self {
        let workspace = Self::new(program, main);
        workspace.plan(&[]);
        workspace.apply();
        workspace
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let folder = self.folder.path();
        command::run(offline(tool("tofu/bin").join(self.program), folder, folder).args(args), b"")
    }

    fn succeed(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.exit, 0, "{}", run.text());
        run.stdout
    }

    /// Leaves the binary plan in `tfplan`, and returns its JSON.
    pub fn plan(&self, flags: &[&str]) -> String {
        self.succeed(&["init", "-plugin-dir", tool("tofu/plugins").to_str().unwrap()]);
        let planned = self.run(&[&["plan", "-out=tfplan"], flags].concat());
        assert!(self.folder.path().join("tfplan").exists(), "{}", planned.text());
        self.succeed(&["show", "-json", "tfplan"])
    }

    pub fn apply(&self) -> String {
        self.succeed(&["apply", "-no-color", "tfplan"])
    }
}

fn data(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

fn report(plan: &str, exit: i32) -> String {
    let run = verify(plan, &[]);
    assert_eq!(run.exit, exit, "{}", run.text());
    run.text()
}

#[test]
fn a_clean_import_passes_and_its_apply_changes_nothing() {
    for program in ["tofu", "terraform"] {
        let output = "output \"token\" { value = random_string.token.result }";
        let workspace = Workspace::new(program, &format!("{IMPORT}{output}"));
        let plan = workspace.plan(&[]);
        assert!(plan.contains("CANARY"));
        assert_snapshot!("clean", report(&plan, 0) + &verify(&plan, &["--json"]).text());
        assert!(workspace.apply().contains("1 imported, 0 added, 0 changed, 0 destroyed"));
        let spent = workspace.plan(&[]);
        assert_snapshot!("spent", report(&spent, 0) + &verify(&spent, &["--all"]).text());
    }
}

#[test]
fn every_kind_of_write_is_listed_by_top_level_field() {
    let secret =
        |value| data("updated", &format!(r#"input = {{ CANARY_key = "CANARY-{value}" }}"#));
    let workspace = Workspace::applied("tofu", &(secret("old") + &data("deleted", "")));
    let replaced = IMPORT.replace("length = 6", "length = 6\n special = false");
    workspace.write("main.tf", &(secret("new") + &data("created", "") + &replaced));
    assert_snapshot!(report(&workspace.plan(&[]), 1));
}

#[test]
fn moving_forgetting_and_zero_counts_are_no_writes() {
    let workspace = Workspace::applied("tofu", &(data("old", "") + &data("forgotten", "")));
    let rest = r#"
        moved {
          from = terraform_data.old
          to   = terraform_data.new
        }
        removed {
          from = terraform_data.forgotten
        }
        ephemeral "random_password" "opened" { length = 8 }
        module "none" {
          source = "./part"
          count  = 0
        }"#;
    let zeros = data("no_count", "count = 0") + &data("no_keys", "for_each = {}");
    workspace.write("part/main.tf", &data("inner", ""));
    workspace.write("main.tf", &(data("new", "") + &zeros + rest));
    assert_snapshot!(report(&workspace.plan(&[]), 0));
    assert!(workspace.apply().contains("0 added, 0 changed, 0 destroyed"));
}

#[test]
fn a_computed_count_of_zero_passes_only_where_the_plan_says_that_it_is_complete() {
    let optional = data("optional", "count = var.on ? 1 : 0");
    let main = format!("{IMPORT}{optional}variable \"on\" {{ default = false }}");
    report(&Workspace::new("tofu", &main).plan(&[]), 2);
    let terraform = Workspace::new("terraform", &main);
    report(&terraform.plan(&[]), 0);
    terraform.write("main.tf", &main.replace(IMPORT, ""));
    report(&terraform.plan(&["-refresh-only", "-var=on=true"]), 2);
}

#[test]
fn a_plan_that_leaves_something_out_is_a_doubt() {
    let module = |keys| format!("module \"part\" {{\nsource = \"./part\"\nfor_each = {keys}\n}}\n");
    let mut reports = String::new();
    for program in ["tofu", "terraform"] {
        let first = module(r#"{ "a.b" = 1 }"#) + &data("dropped", "");
        let workspace = Workspace::new(program, &first);
        workspace.write("part/main.tf", &data("inner", "")).plan(&[]);
        workspace.apply();
        workspace.write("main.tf", &(module(r#"{ "a.b" = 1, c = 2 }"#) + &data("new", "")));
        reports += &report(&workspace.plan(&[r#"-target=module.part["a.b"]"#]), 2);
        report(&workspace.plan(&["-refresh-only"]), 2);
    }
    assert_snapshot!(reports);
}

#[test]
fn an_errored_plan_is_a_doubt_unless_it_shows_a_write() {
    let failing = r#"
        output "checked" {
          value = 1
          precondition {
            condition     = random_string.token.length == 0
            error_message = "CANARY"
          }
        }"#;
    let workspace = Workspace::new("tofu", &format!("{IMPORT}{failing}"));
    assert_snapshot!(report(&workspace.plan(&[]), 2));
    let replaced = IMPORT.replace("length = 6", "length = 7");
    report(&workspace.write("main.tf", &format!("{replaced}{failing}")).plan(&[]), 1);
}

#[test]
fn a_difference_only_in_unknown_values_is_a_doubt() {
    let workspace = Workspace::applied("tofu", &data("stamp", r#"input = "CANARY""#));
    workspace.write("main.tf", &data("stamp", "input = timestamp()"));
    assert_snapshot!(report(&workspace.plan(&[]), 2));
}

#[test]
fn a_difference_only_in_sensitivity_is_no_write() {
    let marked = IMPORT.replace("length = 6", "length = sensitive(6)");
    let plan = Workspace::new("terraform", &marked).plan(&[]);
    assert_snapshot!(report(&plan, 0));

    // With nothing at all to explain it, an update is taken at its word.
    let mut plan: Value = plan.parse().unwrap();
    let change = &mut plan["resource_changes"][0]["change"];
    change["after_sensitive"] = json!({ "keepers": {} });
    report(&plan.to_string(), 1);
    let change = &mut plan["resource_changes"][0]["change"];
    (change["actions"], change["after"]["length"]) = (json!(["no-op"]), json!(7));
    report(&plan.to_string(), 2);
}

#[test]
fn two_addresses_of_one_object_are_named() {
    let twice = format!("{IMPORT}{}", IMPORT.replace("token", "again"));
    let warned = report(&Workspace::new("tofu", &twice).plan(&[]), 0);
    let workspace = Workspace::applied("tofu", IMPORT);
    workspace.write("main.tf", &IMPORT.replace("token", "renamed"));
    assert_snapshot!(warned + &report(&workspace.plan(&[]), 1));
}

#[test]
fn an_action_invocation_is_a_write() {
    let main = r#"
        terraform {
          required_providers {
            local = { source = "hashicorp/local" }
          }
        }
        action "local_command" "greet" {
          config {
            command   = "true"
            arguments = ["CANARY"]
          }
        }"#;
    let plan = Workspace::new("terraform", main).plan(&["-invoke=action.local_command.greet"]);
    assert_snapshot!(report(&plan, 1));
}

#[test]
fn a_plan_without_its_configuration_is_a_doubt() {
    let text = report(r#"{"format_version":"1.2","resource_changes":[]}"#, 2);
    assert!(text.contains("the plan has no configuration"), "{text}");
}

#[test]
fn a_name_cant_forge_a_line_of_the_report() {
    let address = "t.a\nPASS: no difference.\u{1b}[8m";
    let change = json!({ "address": address, "type": "t", "change": { "actions": ["delete"] } });
    let plan = json!({ "format_version": "1.2", "resource_changes": [change] });
    assert_snapshot!(report(&plan.to_string(), 1));
}
