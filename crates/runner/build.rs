//! `include_dir` can't tell Cargo which folder it read.

fn main() {
    println!("cargo::rerun-if-changed=../../sdk/src");
    println!("cargo::rerun-if-changed=../../sdk/pytest/forkspec_pytest");
    println!("cargo::rerun-if-changed=../../sdk/package.json");
}
