use std::cell::RefCell;

use forkspec_context::DockerfileText;
use forkspec_model::environment::{BuildSecret, Dockerfile, NamedContext};
use proptest::prelude::*;

use super::*;
use crate::image::{Image, ImageConfig};

/// The plan, and the images that it asked for.
fn plan_of(build: &Build) -> Result<(BuildPlan, Vec<String>)> {
    let asked = RefCell::new(Vec::new());
    let image = |name: &str, _: Option<&ImageSource>| {
        asked.borrow_mut().push(name.to_owned());
        let config = ImageConfig { env: vec![("DIR".into(), "lib".into())], ..Default::default() };
        let image = Image { id: format!("id-of-{name}"), config };
        let triggers = Vec::from_iter((name == "onbuild").then(|| "COPY $DIR /".into()));
        Ok(StoredImage { image, triggers, ..StoredImage::default() })
    };
    let lookups =
        PlanLookups { image: &image, has_match: &|source| Ok(!source.starts_with("none")) };
    let Dockerfile::Content(text) = build.dockerfile.clone() else { panic!("it has no text") };
    let source = DockerfileText { file: Some("Dockerfile".into()), text };
    Ok((BuildPlan::new(&ParsedDockerfile::parse(&source)?, build, &lookups)?, asked.take()))
}

fn plan(
    text: &str,
    args: &[(&str, &str)],
    target: Option<&str>,
) -> Result<(BuildPlan, Vec<String>)> {
    plan_of(&Build {
        args: args.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        target: target.map(String::from),
        secrets: [("token".into(), BuildSecret::Env("TOKEN".into()))].into(),
        contexts: [("shared".into(), NamedContext::Folder("lib".into()))].into(),
        ..Build::of_text(text)
    })
}

fn sources(instructions: &str) -> Vec<String> {
    plan(&format!("FROM base\n{instructions}"), &[("GIVEN", "web")], None).unwrap().0.sources
}

#[test]
fn only_the_images_that_the_target_needs_are_asked_for() {
    let text = "ARG V=1.2.3\nFROM unused\nFROM tools:${V%.*} AS Tools\nFROM zero\n\
        FROM base:${OTHER:-$V} AS app\nCOPY --from=tools /a /a\nCOPY --from=2 /b /b\n\
        RUN --mount=from=mounted,target=/m true\nFROM later";
    let (_, asked) = plan(text, &[("V", "4.5.6")], Some("APP")).unwrap();
    assert_eq!(asked, ["base:4.5.6", "tools:4.5", "zero", "mounted"]);
}

#[test]
fn a_from_inside_a_heredoc_or_a_continued_line_is_no_stage() {
    let text =
        "FROM base\nRUN psql <<SQL\nSELECT 1\nFROM users\nSQL\nRUN echo \\\n# note\n\nFROM x";
    assert_eq!(plan(text, &[], None).unwrap().1, ["base"]);
}

#[test]
fn a_shift_or_quoted_text_is_no_heredoc() {
    let text = "FROM base\nRUN echo $((1<<4)) \"<<EOF\" <<<word\nRUN [\"echo\", \" <<EOF\"]";
    assert_eq!(plan(text, &[], None).unwrap().0.origin(3).unwrap().line, 3);
}

#[test]
fn the_sources_are_what_the_build_reads_from_the_context() {
    assert_eq!(sources("RUN true\nCOPY --from=other /a /b\nADD https://a.test/x /x"), [""; 0]);
    assert_eq!(sources("COPY a b* /x/\nADD [\"c d\", \"/x\"]"), ["a", "b*", "c d"]);
    assert_eq!(sources("ARG GIVEN=api\nENV SUB src\nCOPY $GIVEN/${SUB}/$DIR /x"), ["web/src/lib"]);
    assert_eq!(sources("COPY ${DIR/l/b} /x"), ["bib"]);
    assert_eq!(sources("ARG A=a B=$A\nENV A=b C=$A\nARG A=c\nCOPY $A$B$C /x"), ["caa"]);
    assert_eq!(sources("RUN --mount=src=a,dst=/a --mount=type=cache,target=/c true"), ["a"]);
    assert_eq!(sources("RUN --mount=type=bind,target=/all true"), ["."]);
    assert_eq!(plan("FROM onbuild", &[], None).unwrap().0.sources, ["lib"]);
    let inherited = "FROM base AS a\nARG X=mint\nONBUILD COPY $X /\nFROM a\nCOPY $X.txt /";
    assert_eq!(plan(inherited, &[], None).unwrap().0.sources, ["mint", "mint.txt"]);
}

#[test]
fn a_named_folder_takes_the_place_of_an_image_or_a_stage() {
    let read =
        |text| plan(text, &[], None).map(|(plan, asked)| (plan.folders["shared"].clone(), asked));
    let by_name =
        "FROM base\nCOPY --from=shared a /\nRUN --mount=from=shared:latest,src=b,dst=/b x";
    assert_eq!(read(by_name).unwrap(), (vec!["a".into(), "b".into()], vec!["base".into()]));
    assert_eq!(read("FROM shared").unwrap(), (vec![".".into()], vec![]));
    assert_eq!(
        read("FROM base AS shared\nFROM scratch\nCOPY --from=shared a /").unwrap().1,
        [""; 0]
    );
}

#[test]
fn only_a_checksum_or_a_commit_pins_what_is_added() {
    let commit = "0".repeat(40);
    let is_pinned = |source: &str| {
        !plan(&format!("FROM base\nADD {source} /x"), &[], None).unwrap().0.has_unpinned_source
    };
    assert!(is_pinned("--checksum=sha256:00 https://a.test/x") && is_pinned("x.tar"));
    assert!(is_pinned(&format!("https://a.test/x.git#{commit}:docs")));
    assert!(
        !is_pinned("https://a.test/x.git#main")
            && !is_pinned(&format!("https://a.test/x#{commit}"))
    );
}

#[test]
fn line_ends_a_byte_order_mark_and_the_syntax_line_change_nothing() {
    let clean = "FROM base\nRUN a \\\n b\nCOPY d /d\n";
    let saved = format!("\u{feff}# syntax=docker/dockerfile:1\n{}", clean.replace('\n', "\r\n"));
    assert_eq!(plan(&saved, &[], None).unwrap().0.text, plan(clean, &[], None).unwrap().0.text);
}

#[test]
fn a_heredoc_keeps_its_line_ends_as_in_docker() {
    let (plan, _) = plan("FROM base\r\nRUN <<EOF\r\nc\r\nEOF\r\n", &[], None).unwrap();
    assert_eq!(plan.text, "FROM base\nRUN <<EOF\nc\r\nEOF\r\n");
}

#[test]
fn the_escape_directive_is_honoured() {
    let (plan, _) = plan("# escape=`\nFROM base\nCOPY a `\n b /c/", &[], None).unwrap();
    assert_eq!(plan.sources, ["a", "b"]);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("", None),
        ("RUN true", None),
        ("FROM base\nCPY a b", None),
        ("FROM base\nRUN a\n  && b", None),
        ("FROM base build", None),
        ("FROM base\nENV A", None),
        ("FROM base\nCOPY a", None),
        ("FROM base\nRUN <<EOF\ntrue\n  EOF", None),
        ("ARG V\nFROM base:${V:?required}", None),
        ("FROM base AS a\nCOPY --from=b / /\nFROM a AS b", None),
        ("FROM base AS build", Some("biuld")),
        ("# syntax=example.test/earthly:1\nFROM base", None),
        ("FROM base\nRUN --security=insecure x", None),
        ("FROM base\nRUN --device=vendor.test/gpu x", None),
        ("FROM base\nRUN --mount=type=ssh,required x", None),
        ("FROM base\nADD git@a.test:x.git /x", None),
        ("FROM base\nCOPY --from=$A x /x", None),
        ("FROM base\nCOPY --parents none /x", None),
    ];
    let messages = cases.map(|(text, target)| plan(text, &[], target).unwrap_err().to_string());
    insta::assert_snapshot!(messages.join("\n\n"));
}

proptest! {
    #[test]
    fn any_text_gives_an_error_or_a_plan_that_places_each_line(
        lines in prop::collection::vec(
            "(FROM|COPY|RUN|ARG|ENV|ADD|E|#)( (a|é|AS|E|/|<<E|<<-'E'|--from=0|--parents|<<|--mount=from=a|\\$a|\\$\\{a%|\\}|a=b|\"|\\\\)){0,4}",
            0..6,
        ),
    ) {
        if let Ok((plan, _)) = plan(&format!("FROM base\n{}", lines.join("\n")), &[], None) {
            prop_assert_eq!(plan.text.lines().count(), plan.origins.len());
        }
    }
}

#[test]
fn a_step_is_not_taken_for_the_same_one_without_its_secret() {
    let text = |id: &str| {
        let dockerfile = format!("FROM base\nRUN --mount=type=secret,target=/keys/{id} make");
        plan(&dockerfile, &[], None).unwrap().0.text
    };
    assert!(!text("other").contains("secret"));
    assert!(text("token").ends_with("RUN --mount=type=secret,target=/keys/token make\n"));
}
