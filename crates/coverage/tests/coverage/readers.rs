use std::fs;
use std::path::Path;

use forkspec_coverage::v8::{Function, Range};
use forkspec_coverage::{
    Coverage, FileCoverage, FunctionHits, LineMap, Origins, Script, ServiceCoverage, lcov,
    path_of_url, v8,
};
use proptest::prelude::*;

fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Origins) {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let origins = Origins::new(folder.path());
    (folder, origins)
}

fn function(start: u32, end: u32, count: u64) -> Function {
    Function { name: String::new(), ranges: vec![Range { start, end, count }] }
}

#[test]
fn odd_entries_cost_only_themselves() {
    let report = "TN:\r\nSF:odd name\né.py\nVER:1\nFNDA:3,price\nFN:2,4,price\nFN:-1,made\nFNL:0,7,9\n\
        FNA:0,1,a, b\nDA:-4,1\nDA:2,1,sum\nDA:3,0\nDA:4,-7\nDA:5,1e2\nBRDA:2,0,jump to 3,-\nend_of_record";
    let [record] = &lcov::read(report.as_bytes()).unwrap()[..] else { panic!("one record") };
    assert_eq!(record.path, Path::new("odd name\né.py"));
    assert_eq!(record.lines, [(2, 1), (3, 0), (4, 7), (5, 100)].into());
    let functions: Vec<_> =
        record.functions.iter().map(|f| (&*f.name, f.line, f.end, f.hits)).collect();
    assert_eq!(functions, [("price", 2, Some(4), 3), ("a, b", 7, Some(9), 1)]);
    assert!(!record.doubtful);
}

#[test]
fn an_unreadable_report_says_why() {
    let why =
        ["SF:a\nDA:1,1\n", "<html>", "DA:1,1"].map(|text| lcov::read(text.as_bytes()).unwrap_err());
    insta::assert_snapshot!(format!("{}\n{}", why.join("\n"), v8::read(b"{}").unwrap_err()), @r"
    it is cut short: its last record has no end_of_record
    line 1 is neither lcov nor V8's JSON
    line 1 has hits, but no SF line names their file
    it is JSON, but not V8's coverage: missing field `result` at line 1 column 2
    ");
}

#[test]
fn any_doubt_means_the_whole_file() {
    let (_folder, origins) = project(&[("api/a.py", "x = 1\ny = 2\n"), ("other/a.py", "z = 3\n")]);
    let cover = |path: &str, content: Option<&str>, hits: &str| {
        let record = &lcov::read(format!("SF:a\n{hits}\nend_of_record").as_bytes()).unwrap()[0];
        let files =
            LineMap::new(path.as_ref(), content.map(Into::into), &origins).cover(record, true);
        files
            .into_iter()
            .map(|file| (file.path.display().to_string(), file.whole))
            .collect::<Vec<_>>()
    };
    let same = Some("x = 1\ny = 2\n");
    assert_eq!(cover("/renamed.py", same, "DA:1,1"), [("api/a.py".into(), false)]);
    assert_eq!(cover("/a.py", same, "DA:9,1"), [("api/a.py".into(), true)]);
    assert_eq!(cover("/a.py", same, "DA:1,1\nDA:two,1"), [("api/a.py".into(), true)]);
    assert_eq!(cover("/srv/api/a.py", Some("edited"), "DA:1,1"), [("api/a.py".into(), true)]);
    assert_eq!(
        cover("a.py", None, "DA:1,1"),
        [("api/a.py".into(), true), ("other/a.py".into(), true)]
    );
    assert_eq!(cover("/usr/lib/a.py", None, "DA:1,1"), []);
}

#[test]
fn only_a_report_that_has_grown_is_cumulative() {
    let read =
        |a, b| lcov::read(format!("SF:a\nDA:1,{a}\nDA:2,{b}\nend_of_record").as_bytes()).unwrap();
    let (mut grown, mut delta) = (read(1, 5), read(0, 5));
    assert!(lcov::subtract(&mut grown, &read(1, 2)));
    assert_eq!(grown[0].lines, [(2, 3)].into());
    assert!(!lcov::subtract(&mut delta, &read(1, 2)));
    assert_eq!(delta, read(0, 5));
}

#[test]
fn urls_give_paths() {
    assert_eq!(path_of_url("file:///a%20b/%C3%A9%0A.js?v=1"), Path::new("/a b/é\n.js"));
    assert_eq!(path_of_url("/100%20?.js"), Path::new("/100%20?.js"));
}

#[test]
fn types_that_node_has_stripped_keep_their_places() {
    let typed = "function a(n: number) { return n; }\nfunction b() { return 2; }\n";
    let ran = format!("{}\n\n//# sourceURL=/a.ts", typed.replace(": number", "        "));
    let (_folder, origins) = project(&[("a.ts", typed)]);
    let script = Script::new("/a.ts".as_ref(), ran.as_bytes(), &origins, &|_| Some(typed.into()));
    let functions = [function(0, ran.len() as u32, 1), function(0, 35, 0), function(36, 62, 1)];
    let [file] = &script.cover(&functions, false)[..] else { panic!("one file") };
    assert_eq!([file.uses(&[(22, 35)]), file.uses(&[(49, 62)])], [false, true]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn what_is_written_reads_back(
        lines in prop::collection::btree_map(1..500_u32, 0..9_u32, 1..20),
        name in "[a-z0-9, :é]{0,12}[a-z]",
    ) {
        let (&line, &hits) = lines.first_key_value().unwrap();
        let file = FileCoverage {
            path: "a b/é.ts".into(),
            lines: lines.clone().into_iter().collect(),
            functions: vec![FunctionHits { name, line, hits }],
            ..Default::default()
        };
        let service = ServiceCoverage { files: vec![file], ..Default::default() };
        let take = Coverage { services: [("app".into(), service)].into() };
        let record = lcov::read(lcov::write([&take, &take]).as_bytes()).unwrap().remove(0);
        prop_assert_eq!(record.lines, lines.iter().map(|(&line, &hits)| (line, u64::from(hits) * 2)).collect());
        let function = &record.functions[0];
        prop_assert_eq!((function.line, function.end, function.hits), (line, None, u64::from(hits) * 2));
    }

    #[test]
    fn no_entry_spoils_its_neighbours(noise in "((FN|FNDA|FNL|FNA|DA|BRDA|XY):[-0-9a-z,. é]{0,12}\n){0,12}") {
        let records = lcov::read(format!("SF:a\n{noise}DA:7,1\nend_of_record\n").as_bytes()).unwrap();
        prop_assert!(records[0].lines[&7] > 0);
    }

    #[test]
    fn offsets_are_utf16_units(before in "[a😀é€\n]{0,20}", inside in "[a😀é€]{1,9}") {
        let text = format!("{before}{inside};");
        let (_folder, origins) = project(&[("a.js", &text)]);
        let script = Script::new("/a.js".as_ref(), text.as_bytes(), &origins, &|_| None);
        let [start, length] = [&before, &inside].map(|part| part.encode_utf16().count() as u32);
        let files = script.cover(&[function(start, start + length, 1)], false);
        prop_assert_eq!(&files[0].ran, &[(before.len() as u32, text.len() as u32 - 1)]);
    }

    #[test]
    fn a_wild_map_or_range_never_loses_the_file(
        mappings in "[A-Za-z0-9+/,;]{0,30}",
        ranges in prop::collection::vec((0..40_u32, 0..40_u32, 0..2_u64), 0..6),
    ) {
        let (source, text) = ("const é = () => 1;\n", "var a=()=>1;\n");
        let (_folder, origins) = project(&[("src/a.ts", source)]);
        let map = serde_json::json!({ "sources": ["src/a.ts"], "sourcesContent": [source], "mappings": mappings });
        let read = |path: &Path| (path == Path::new("/out.js.map")).then(|| map.to_string().into());
        let script = Script::new("/out.js".as_ref(), text.as_bytes(), &origins, &read);
        let functions: Vec<_> = ranges.into_iter().map(|(start, end, count)| function(start, end, count)).collect();
        let files = script.cover(&[vec![function(0, 13, 1)], functions].concat(), false);
        // Either it is told of, or its script is an output that nothing maps back.
        prop_assert_eq!(files.is_empty(), script.outputs().is_empty());
    }
}
