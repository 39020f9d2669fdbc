use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

type Build<'a> = &'a [(&'a str, &'a str)];

/// Each file's key and content, as they are compared.
fn compared(files: Build, by_hand: &str) -> Vec<(Vec<u8>, Digest)> {
    let built = Vec::from_iter(files.iter().map(|(path, text)| Built {
        path: path.as_ref(),
        content: Digest::of(text),
        read: Box::new(move || Some(text.as_bytes().into())),
    }));
    let names = HashedNames::find(&built, [by_hand.into()].into_iter());
    built.iter().map(|file| (names.key(file.path), names.content(file.content))).collect()
}

/// The new files that are added (`+`) or differ (`~`), once `edits` are made to the old ones.
fn changes(old: Build, edits: &[(&str, &str)], by_hand: &str) -> String {
    let edit =
        |text: &str| edits.iter().fold(text.to_owned(), |it, (from, to)| it.replace(from, to));
    let new = Vec::from_iter(old.iter().map(|(path, text)| (edit(path), edit(text))));
    let new = Vec::from_iter(new.iter().map(|(path, text)| (&**path, &**text)));
    let old = HashMap::<_, _>::from_iter(compared(old, by_hand));
    let change = |((key, content), (path, _)): ((_, _), &(&str, &str))| match old.get(&key) {
        None => Some(format!("+{path}")),
        Some(old) => (*old != content).then(|| format!("~{path}")),
    };
    Vec::from_iter(compared(&new, by_hand).into_iter().zip(&new).filter_map(change)).join(" ")
}

#[test]
fn finds_the_hash_in_each_bundlers_names() {
    for (name, hash) in [
        ("Availability--nTMz-3J.css", "-nTMz-3J"),
        ("index-RPIwx_o1.js.map", "RPIwx_o1"),
        ("TabPanel.js", ""),
        ("144.f655e8ebee9b8db6c33c.js", "f655e8ebee9b8db6c33c"),
        ("1234.0123abcd.js", "0123abcd"),
        ("main.0123abcd.chunk.js", "0123abcd"),
        ("page-0123456789abcdef.js", "0123456789abcdef"),
        ("32gx9jov6-a-s.js", "32gx9jov6-a-s"),
        ("turbopack-3rh6aw8qaij42.js", "3rh6aw8qaij42"),
        ("api-poravjnr.js", "poravjnr"),
        ("react-dom.js", ""),
        ("20240101120000_users.sql", ""),
        ("é.js", ""),
    ] {
        let found = names::hash_in(&Path::new("/dist").join(name)).unwrap_or_default();
        assert_eq!(found.0, hash, "{name}");
    }
}

const SPLIT: Build = &[
    ("/d/index.html", "<script src=index-AAAAAAA1.js>"),
    ("/d/index-AAAAAAA1.js", "cart: index-BBBBBBB1.js, help: index-CCCCCCC1.js"),
    ("/d/index-BBBBBBB1.js", "import index-AAAAAAA1.js; total"),
    ("/d/index-CCCCCCC1.js", "import index-AAAAAAA1.js; advice"),
    ("/d/manifest.json", "index-CCCCCCC1.js index-AAAAAAA1.js"),
];

#[test]
fn only_the_edited_chunk_differs_though_all_are_renamed() {
    let edits = [("AAAAAAA1", "ZAAAAAA2"), ("B1", "B2"), ("C1", "C2"), ("total", "sum")];
    assert_eq!(changes(SPLIT, &edits, ""), "~/d/index-BBBBBBB2.js");
}

#[test]
fn a_reference_that_goes_elsewhere_or_stays_behind_differs() {
    let other = [("cart: index-BBBBBBB1", "cart: index-CCCCCCC1")];
    assert!(changes(SPLIT, &other, "").contains("~/d/index-AAAAAAA1.js"));
    let stale = [("/d/index-AAAAAAA1", "/d/index-AAAAAAA2")];
    assert!(changes(SPLIT, &stale, "").contains("~/d/index.html"));
}

#[test]
fn a_hash_that_the_project_names_is_kept() {
    let changed = changes(SPLIT, &[("C1", "C2")], "get('/index-CCCCCCC1.js')");
    assert_eq!(changed, "~/d/index-AAAAAAA1.js +/d/index-CCCCCCC2.js ~/d/manifest.json");
}

#[test]
fn what_next_draws_at_random_makes_no_difference() {
    let action = "40c78348b7b6d9810bb0f6fcbd3334223238545b15";
    let actions = format!(
        r#"{{"node":{{"{action}":{{"filename":"a.js","exportedName":"save"}}}},"encryptionKey":"bONA+RANDOM/="}}"#
    );
    let page = format!("id-RANDOM-9D 1xewexec4vys3.js {action} About");
    let build = [
        ("/.next/BUILD_ID", "id-RANDOM-9D"),
        (
            "/.next/prerender-manifest.json",
            r#"{"routes":{"/":{"htmlSize":600}},"preview":{"previewModeId":"e2RANDOM"}}"#,
        ),
        ("/.next/server/app/about.html", &page),
        ("/.next/server/server-reference-manifest.json", &actions),
        ("/.next/static/id-RANDOM-9D/_buildManifest.js", "self"),
        ("/.next/static/chunks/1xewexec4vys3.js", action),
    ];
    let rebuilt = [("RANDOM", "CHANCE"), ("c783", "7a60"), ("1xewexe", "31hict-")];
    assert_eq!(changes(&build, &rebuilt, ""), "");
    let edited = [&rebuilt[..], &[("About", "About us"), ("600", "603")]].concat();
    assert_eq!(changes(&build, &edited, ""), "~/.next/server/app/about.html");
}

proptest! {
    #[test]
    fn no_two_files_get_one_key(
        files in prop::collection::btree_map("/a-[A1é.]{0,2}AAAAAAA\\.(js|json)", "([A1]AAAAAAA ){0,3}", 0..8),
    ) {
        let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
        let keys = BTreeSet::from_iter(compared(&files, "").into_iter().map(|(key, _)| key));
        prop_assert_eq!(keys.len(), files.len());
    }
}
