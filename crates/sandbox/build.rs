//! Builds the agent and the gateway as static programs, and CRIU's preloads, for the library to embed.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var(name).expect("Cargo sets this for build scripts");
    let target = variable("TARGET");
    // OUT_DIR is <target folder>/<profile>/build/<package>/out. All profiles share one build.
    let out = PathBuf::from(variable("OUT_DIR"));
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("static");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package=forkspec-agent", "--package=forkspec-gateway", "--bins"])
        .args(["--features=forkspec-gateway/program", "--profile=agent"])
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be run");
    assert!(status.success(), "the agent did not build: it needs a static libc (libc6-dev)");
    for name in ["agent", "gateway"] {
        std::fs::copy(folder.join(&target).join(format!("agent/forkspec-{name}")), out.join(name))
            .expect("the program was just built");
        println!("cargo::rerun-if-changed=../{name}");
    }

    // Cargo names the linker when one is configured for the target, as in a cross build.
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    for name in ["donor", "dump", "restore"] {
        let status = Command::new(variable("RUSTC"))
            .args(&linker)
            .args(["--edition=2024", "--crate-type=cdylib", "--target", &target])
            .args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-Clink-arg=-nostdlib"])
            .args([&format!("--cfg=library={name:?}"), "src/criu/preloads/library.rs", "-o"])
            .arg(out.join(format!("{name}.so")))
            .status()
            .expect("rustc can be run");
        assert!(status.success(), "CRIU's preload {name} did not build");
    }
    println!("cargo::rerun-if-changed=src/criu/preloads");
}
