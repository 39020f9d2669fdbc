//! Checks the readers against other tools' reports, in `<data folder>/coverage`.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use forkspec_coverage::{FileCoverage, LineMap, Origins, Script, lcov, path_of_url, v8};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> ExitCode {
    let Some(data) = env::args_os().nth(1) else {
        eprintln!("usage: coverage_conformance <data folder>");
        return ExitCode::from(2);
    };
    let data = Path::new(&data).join("coverage");
    let outcomes = [
        ("c8", traced(&data, "c8.lcov", 4)),
        ("nyc", traced(&data, "nyc.lcov", 4)),
        ("node --test", traced(&data, "node-test.lcov", 4)),
        ("coverage.py", traced(&data, "coveragepy.lcov", 3)),
        ("gcovr", traced(&data, "gcovr.lcov", 3)),
        ("grcov, empty line", grcov(&data, "grcov-spidermonkey-empty-line.lcov")),
        ("grcov, commas", grcov(&data, "grcov-spidermonkey-fn-commas.lcov")),
        ("V8, take 1", taken(&data, "v8/take-1.json", [true, false], (4, false))),
        ("V8, take 2", taken(&data, "v8/take-2.json", [true, false], (4, true))),
        ("V8, take 3", taken(&data, "v8/take-3.json", [false, true], (9, true))),
    ];
    let failed =
        outcomes.iter().filter_map(|(name, outcome)| Some((name, outcome.as_ref().err()?)));
    let failed = failed.inspect(|(name, error)| eprintln!("{name}: {error}")).count();
    println!("coverage: {} of {} reports read right", outcomes.len() - failed, outcomes.len());
    ExitCode::from(u8::from(failed > 0))
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, wanted: T) -> Outcome {
    if found == wanted { Ok(()) } else { Err(format!("{what}: {found:?}, not {wanted:?}").into()) }
}

/// Whether a change in `price`, and one in `unused`, would count.
fn uses(file: &FileCoverage, source: &str) -> [bool; 2] {
    ["price(", "unused("].map(|name| {
        let start = source.find(name).unwrap_or(0);
        let body = start + source[start..].find('\n').unwrap_or(0);
        let next = ["\n}", "\n\n"].iter().filter_map(|end| source[body..].find(end)).min();
        file.uses(&[(body as u32, (body + next.unwrap_or(0)) as u32)])
    })
}

/// `price(1)` ran. The line `branch` and `unused` did not.
fn traced(data: &Path, name: &str, branch: u32) -> Outcome {
    let record = lcov::read(&fs::read(data.join(name))?)?.into_iter().next().ok_or("no record")?;
    let function = |name| record.functions.iter().find(|function| function.name == name);
    same(
        "hits",
        ["price", "unused"].map(|name| function(name).map(|f| f.hits)),
        [Some(1), Some(0)],
    )?;
    same("the branch", record.lines.get(&branch), Some(&0))?;
    if name == "coveragepy.lcov" {
        same("price", function("price").map(|price| (price.line, price.end)), Some((2, Some(4))))?;
    }
    let file_name = record.path.file_name().ok_or("no name")?;
    let source = fs::read_to_string(data.join("src").join(file_name))?;
    let map =
        LineMap::new(&record.path, Some(source.clone().into()), &Origins::new(&data.join("src")));
    let files = map.cover(&record, true);
    same("used", files.iter().map(|file| uses(file, &source)).collect(), vec![[true, false]])
}

fn grcov(data: &Path, name: &str) -> Outcome {
    let record = lcov::read(&fs::read(data.join(name))?)?.into_iter().next().ok_or("no record")?;
    let last = record.functions.last().map(|last| (&*last.name, last.line, last.end, last.hits));
    same("the last function", last, Some(("cubic-bezier(0.0, 0.0, 1.0, 1.0)", 95, None, 3)))?;
    same("functions", record.functions.len(), 7)?;
    let hits = [12, 22, 68, 99].map(|line| record.lines.get(&line).copied());
    same("lines", (hits, record.doubtful), ([Some(2), Some(0), Some(2), Some(1)], false))
}

fn taken(data: &Path, name: &str, used: [bool; 2], (line, ran): (u32, bool)) -> Outcome {
    let report = v8::read(&fs::read(data.join(name))?)?.into_iter().next().ok_or("no script")?;
    let source = fs::read_to_string(data.join("src/app.js"))?;
    let origins = Origins::new(&data.join("src"));
    let script = Script::new(&path_of_url(&report.url), source.as_bytes(), &origins, &|_| None);
    let files = script.cover(&report.functions, false);
    same("used", files.iter().map(|file| uses(file, &source)).collect(), vec![used])?;
    same("a line", files[0].lines.iter().any(|&(at, hits)| at == line && hits > 0), ran)
}
