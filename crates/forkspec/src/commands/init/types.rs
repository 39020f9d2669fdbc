//! The SDK's types for an editor, in a folder that Git ignores. No run reads them.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use forkspec_host::{Caller, files, own_folder};
use forkspec_model::{Problem, Result};
use serde_json::{Value, json};

pub const FOLDER: &str = ".forkspec/types";

/// It extends no file of [`FOLDER`], which a fresh checkout lacks.
pub const TSCONFIG: &str = r#"// For the editor. After a checkout or an upgrade, `forkspec init --types` writes ../.forkspec/types again.
{
  "compilerOptions": {
    "target": "ESNext",
    "lib": ["ESNext", "DOM", "DOM.Iterable", "DOM.AsyncIterable"],
    "module": "Preserve",
    "moduleResolution": "bundler",
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true,
    "typeRoots": ["../.forkspec/types/node_modules/@types"],
    "types": ["bun"],
    "paths": {
      "forkspec": ["../.forkspec/types/src"],
      "forkspec/*": ["../.forkspec/types/src/*"],
      "@specific.dev/spectest": ["../.forkspec/types/src"],
      "@specific.dev/spectest/*": ["../.forkspec/types/src/*"]
    }
  }
}
"#;

const INSTALLERS: [(&str, &[&str]); 2] = [
    ("npm", &["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]),
    ("bun", &["install", "--ignore-scripts"]),
];

pub fn write(root: &Path) -> io::Result<()> {
    let (caller, folder) = (Caller::find(), root.join(FOLDER));
    own_folder(root, caller)?;
    files::remove(&folder.join("src"))?;
    let mut packages = serde_json::Map::new();
    for (path, content) in forkspec_runner::sdk_files() {
        if path.ends_with("package.json") {
            let manifest: Value = serde_json::from_slice(content)?;
            packages.extend(manifest["dependencies"].as_object().cloned().unwrap_or_default());
        } else {
            // The SDK is not to be judged by the suite's settings.
            let content = [b"// @ts-nocheck\n", content].concat();
            caller.write_file(&folder.join(path), content)?;
        }
    }
    // The editor brings its own.
    packages.remove("typescript");
    let manifest = json!({ "private": true, "type": "module", "dependencies": packages });
    writeln!(caller.create_file(&folder.join("package.json"))?, "{manifest:#}")
}

/// The types of Node, Bun and Playwright come from their packages.
pub fn install_packages(root: &Path) -> Result<()> {
    let problem = |why: String| {
        Problem::new("the editor has no types yet for Node, Bun and the browser").detail(why).help(
            format!("run `npm install` in {FOLDER}; `forkspec test` and `check` need neither"),
        )
    };
    for (program, args) in INSTALLERS {
        let mut command = Command::new(program);
        command.args(args).current_dir(root.join(FOLDER)).stdin(Stdio::null());
        match Caller::find().output(&mut command) {
            Ok(done) if done.status.success() => return Ok(()),
            Ok(done) => {
                let said = String::from_utf8_lossy(&done.stderr);
                let reason = said.lines().next().unwrap_or_default();
                return Err(problem(format!("`{program} install` failed: {reason}")));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(problem(format!("could not run {program}: {error}"))),
        }
    }
    Err(problem("neither npm nor Bun is installed".into()))
}
