//! Go's reports, and the JVM's classes and reports.

use std::io::{Cursor, Write};

use forkspec_coverage::go::{self, Meta, counters};
use forkspec_coverage::jvm::report::Report;
use forkspec_coverage::{Artifact, FileCoverage, Origins, jvm};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zip::write::SimpleFileOptions;

const GO: &str = "package main\n\nfunc a() { a() }\n\nfunc b() {\n\tb()\n}\n";
const JAVA: &str = "package p;\nclass A {\n  void a() {\n    a();\n  }\n\n}\n";

fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Origins) {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(root.path().join(name), text).unwrap());
    let origins = Origins::new(root.path());
    (root, origins)
}

fn ran<'a>(text: &'a str, files: &[FileCoverage]) -> Vec<&'a str> {
    let spans = files.iter().flat_map(|file| &file.ran);
    spans.map(|&(start, end)| &text[start as usize..end as usize]).collect()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Of [`GO`], in the module `m`.
fn meta() -> Vec<u8> {
    let texts = b"\x05\0\x01m\x06m/a.go\x01a\x01b";
    let first = 52 + texts.len() as u32;
    let package = [
        &words(&[0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 2, first, first + 9])[..],
        texts,
        &[1, 3, 2, 3, 10, 3, 17, 1, 0],
        &[1, 4, 2, 5, 10, 7, 2, 1, 0],
    ]
    .concat();
    let header =
        words(&[1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0x101, 0, 72, 0, package.len() as u32, 0]);
    [&b"\0cvm"[..], &header, &package].concat()
}

/// It says that `b` ran 300 times.
fn counter_file() -> Vec<u8> {
    let header = words(&[1, 0, 0, 0, 0, 2, 0, 1, 0, 0, 0]);
    [&b"\0cwm"[..], &header, &[1, 0, 1, 0xac, 2], b"\0cwm", &words(&[0, 1, 0])].concat()
}

#[test]
fn go_counters_lead_to_the_projects_file_only_if_it_fits() {
    let read = |files: &[(&str, &str)]| {
        let (_root, origins) = project(files);
        go::Sources::new(Meta::read(&meta()).unwrap(), &origins)
    };
    let sources = read(&[("go.mod", "module m\n"), ("a.go", GO)]);
    let counts = counters::in_file(&counter_file(), &sources.meta).unwrap();
    let files = sources.cover(&counts);
    assert_eq!(
        (&files[0].ran, &files[0].lines),
        (&vec![(41, 42)], &vec![(5, 300), (6, 300), (7, 300)])
    );

    let memory = words(&[0, 1, 1, 0, 0, 0, 1, 1, 1, 300]);
    let (live, set) = counters::in_memory(&memory, &sources.meta).unwrap();
    assert_eq!((&live, set.first()), (&counts, Some(&(36..40))));
    // The function's first words were read before it was entered.
    assert_eq!(counters::in_memory(&words(&[0, 0, 0, 1, 0, 0, 0, 0]), &sources.meta), None);

    assert_eq!(read(&[("a.go", GO)]).cover(&counts), files);
    let moved = format!("\n{GO}");
    assert!(read(&[("go.mod", "module m\n"), ("a.go", &moved)]).cover(&counts)[0].whole);
    assert_eq!(read(&[("go.mod", "module m\n")]).generated.as_deref(), Some("m/a.go"));
}

#[test]
fn a_method_counts_by_its_lines_and_a_class_that_does_not_fit_counts_whole() {
    let (_root, origins) = project(&[("A.java", JAVA), ("K.kt", "package p\nclass K\n")]);
    let sources = jvm::Sources::new(&origins);
    let cover = |list: &str, hits: &[u8]| Report::read(list).unwrap().cover(hits, &sources);
    let found = cover("1\tp/A\tA.java\t<init>:2\ta:4,5\n4\tp/unfinis", &[0, 0, 0, 1]);
    assert_eq!(ran(JAVA, &found.files), ["a();", "}"]);
    for class in ["p/A\tA.java\ta:6", "p/A\tA.java\ta:", "p/A\tA.java\t?", "p/K\tK.kt\t<init>:2"] {
        assert!(cover(&format!("1\t{class}\n"), &[0, 1, 0]).files[0].whole, "{class}");
    }
    assert_eq!(cover("1\tp/A$1\t\n", &[0, 1]).stripped.as_deref(), Some("p.A$1"));
    assert!(Report::read("damaged\n").is_none());
}

/// `p/A`, with one constant, and one method whose code is a byte.
fn class(constant: u8, code: u8) -> Vec<u8> {
    let mut bytes = b"\xca\xfe\xba\xbe\0\0\0\xff\0\x08".to_vec();
    for text in ["p/A", "SourceFile", "A.java", "ConstantValue", "Code"] {
        bytes.extend([1, 0, text.len() as u8].iter().chain(text.as_bytes()));
    }
    bytes.extend([7, 0, 1, 3, 0, 0, 0, constant, 0, 0, 0, 6, 0, 0, 0, 0]);
    bytes.extend([0, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 4, 0, 0, 0, 2, 0, 7]);
    bytes.extend([0, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 5, 0, 0, 0, 1, code]);
    bytes.extend([0, 1, 0, 2, 0, 0, 0, 2, 0, 3]);
    bytes
}

fn jar(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_jars_code_is_told_from_its_constants_and_resources() {
    let (_root, origins) = project(&[("A.java", JAVA)]);
    let sources = jvm::Sources::new(&origins);
    let build = |class: &[u8], page: &[u8], time: &str| -> Artifact {
        let pom = format!("#{time}\nversion=1\n");
        let inner =
            jar(&[("p/A.class", class), ("META-INF/maven/g/a/pom.properties", pom.as_bytes())]);
        let outer = jar(&[("BOOT-INF/lib/a.jar", &inner), ("page.html", page)]);
        jvm::artifact("app.jar", Cursor::new([b"#!/bin/sh\n", &*outer].concat()), &sources).unwrap()
    };
    let first = build(&class(1, 1), b"a", "noon");
    let same = |other: Artifact| (other.code == first.code, other.rest == first.rest);
    assert_eq!(same(build(&class(1, 1), b"a", "night")), (true, true));
    assert_eq!(same(build(&class(1, 2), b"a", "noon")), (false, true));
    assert_eq!(same(build(&class(2, 1), b"a", "noon")), (false, false));
    assert_eq!(same(build(&class(1, 1), b"b", "noon")), (true, false));
    assert_eq!(jvm::artifact("a.jar", Cursor::new(jar(&[("page.html", b"a")])), &sources), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_never_panics_and_a_cut_report_is_refused(at: usize, byte: u8) {
        let (_root, origins) = project(&[("a.go", GO), ("A.java", JAVA)]);
        let damaged = |mut bytes: Vec<u8>| {
            let length = bytes.len();
            bytes[at % length] = byte;
            bytes
        };
        let (whole, file) = (Meta::read(&meta()).unwrap(), counter_file());
        prop_assert!(counters::in_file(&file[..at % file.len()], &whole).is_err());
        prop_assert!(Meta::read(&meta()[..at % meta().len()]).is_err());
        if let Ok(meta) = Meta::read(&damaged(meta())) {
            let sources = go::Sources::new(meta, &origins);
            sources.cover(&counters::in_file(&damaged(file), &sources.meta).unwrap_or_default());
            counters::in_memory(&damaged(words(&[1, 1, 0, 1])), &sources.meta);
        }
        let sources = jvm::Sources::new(&origins);
        jvm::artifact("p/A.class", Cursor::new(damaged(class(1, 1))), &sources);
        jvm::artifact("a.jar", Cursor::new(damaged(jar(&[("p/A.class", &class(1, 1))]))), &sources);
    }
}
