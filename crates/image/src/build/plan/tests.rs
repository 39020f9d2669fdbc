use std::cell::RefCell;

use forkspec_context::DockerfileText;
use proptest::prelude::*;

use super::*;
use crate::image::{Image, ImageConfig};

/// The plan, and the images that it asked for.
fn plan(
    text: &str,
    args: &[(&str, &str)],
    target: Option<&str>,
) -> Result<(BuildPlan, Vec<String>)> {
    let asked = RefCell::new(Vec::new());
    let image = |name: &str| {
        asked.borrow_mut().push(name.to_owned());
        let config = ImageConfig { env: vec![("DIR".into(), "lib".into())], ..Default::default() };
        let image = Image { id: format!("id-of-{name}"), config };
        Ok(StoredImage { image, shell: Vec::new(), has_triggers: name == "onbuild" })
    };
    let lookups = PlanLookups {
        image: &image,
        has_match: &|source| Ok(!source.starts_with("none")),
        secrets: &["token"],
    };
    let source = DockerfileText { file: Some("Dockerfile".into()), text: text.into() };
    let args = args.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let plan = BuildPlan::new(&ParsedDockerfile::parse(&source)?, &args, target, &lookups)?;
    Ok((plan, asked.take()))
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
    assert_eq!(plan(text, &[], None).unwrap().0.steps[0].iter().flatten().count(), 3);
}

#[test]
fn the_sources_are_what_the_build_reads_from_the_context() {
    assert_eq!(sources("RUN true\nCOPY --from=other /a /b\nADD https://a.test/x /x"), [""; 0]);
    assert_eq!(sources("COPY a b* /x/\nADD [\"c d\", \"/x\"]"), ["a", "b*", "c d"]);
    assert_eq!(sources("ARG GIVEN=api\nENV SUB src\nCOPY $GIVEN/${SUB}/$DIR /x"), ["web/src/lib"]);
    assert_eq!(sources("COPY ${DIR/l/b} /x"), ["."]);
    assert_eq!(sources("RUN --mount=src=a,dst=/a --mount=type=cache,target=/c true"), ["a"]);
    assert_eq!(sources("RUN --mount=type=bind,target=/all true"), ["."]);
    assert_eq!(plan("FROM onbuild", &[], None).unwrap().0.sources, ["."]);
}

#[test]
fn line_ends_a_byte_order_mark_and_comments_change_nothing() {
    let clean = "FROM base\nRUN a \\\n b\nRUN <<EOF\nc\nEOF\nCOPY <<EOF /d\nd\nEOF\n";
    let saved = format!("\u{feff}# syntax=docker/dockerfile:1\n{}", clean.replace('\n', "\r\n"));
    assert_eq!(plan(&saved, &[], None).unwrap().0.text, plan(clean, &[], None).unwrap().0.text);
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
    ];
    let messages = cases.map(|(text, target)| plan(text, &[], target).unwrap_err().to_string());
    insta::assert_snapshot!(messages.join("\n\n"));
}

proptest! {
    #[test]
    fn any_text_gives_an_error_or_a_plan_whose_steps_match_its_text(
        lines in prop::collection::vec(
            "(FROM|COPY|RUN|ARG|ENV|ADD|E|#)( (a|é|AS|E|/|<<E|<<-'E'|--from=0|--mount=from=a|\\$a|\\$\\{a%|\\}|a=b|\"|\\\\)){0,4}",
            0..6,
        ),
    ) {
        if let Ok((plan, _)) = plan(&format!("FROM base\n{}", lines.join("\n")), &[], None) {
            // The first line is the escape directive.
            prop_assert_eq!(plan.text.lines().count() - 1, plan.steps.concat().len());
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
    let given = text("token");
    assert!(given.contains("\nLABEL forkspec.secrets="), "{given}");
    assert!(given.ends_with("RUN --mount=type=secret,id=token,target=/keys/token make\n"));
}
