//! Rebuilds without the builder, each compared with what the builder makes from nothing.

use std::path::Path;
use std::process::Command;

use forkspec_image::{Image, Images};
use forkspec_model::environment::ImageSource;

use crate::fixture::*;

const FILES: &str = "mkdir -p src/old/deep static conf; ln -s main.js src/link
    for file in lock.json a.txt b.txt conf/main src/main.js src/gone.js src/twice src/old/deep/x static/page
    do echo 1 > $file; done";

const STEPS: &str = r#"WORKDIR /app
    COPY lock.json ./
    RUN cat lock.json > installed; echo base > b.txt; echo base > c.txt; echo base > kept
    ARG TO=site
    COPY --chmod=750 static ${TO}/
    COPY conf/main /etc/app.conf
    COPY *.txt ./
    COPY src/twice src/
    COPY --chown=5:6 src src
    CMD ["run"]"#;

/// With the files' times, but not with those that a step makes up.
fn describe(root: &Path) -> String {
    let script = r"find . -mindepth 1 -printf '%p %y %m %U:%G %l\n' | sort
        find . -type f -exec sha256sum {} + | sort -k2
        find . -type f -path './app/src/*' -printf '%p %Ts\n' | sort";
    stdout(Command::new("sh").args(["-ec", script]).current_dir(root))
}

fn edit(fixture: &Fixture, script: &str) {
    stdout(Command::new("sh").args(["-ec", script]).current_dir(fixture.path("project")));
}

/// Builds after an edit, and says whether the builder ran.
fn rebuild(fixture: &Fixture, dockerfile: &str, script: &str) -> (Image, bool) {
    edit(fixture, script);
    let image = fixture.build(dockerfile).unwrap();
    (image, !fixture.progress().is_empty())
}

/// Says whether the builder ran.
#[track_caller]
fn agrees(fixture: &Fixture, dockerfile: &str, script: &str) -> bool {
    let (image, has_built) = rebuild(fixture, dockerfile, script);
    let seen = |images: &Images, image: &Image| {
        let written = images.written(&image.id, &[]).unwrap();
        let written = written.into_iter().map(|(path, it)| (path, it.hash, it.mode, it.owner));
        (describe(&fixture.unpack(image)), Vec::from_iter(written), image.config.clone())
    };
    let ours = seen(&fixture.images, &image);
    let mut uncached = inline(dockerfile);
    uncached.steps.no_cache = Some(Vec::new());
    let theirs = seen(&fixture.images, &fixture.get(&uncached.into()).unwrap());
    assert_eq!(ours.0, theirs.0, "after {script}");
    assert!(ours == theirs, "selection sees another image after {script}");
    has_built
}

#[test]
fn an_edit_to_what_the_last_steps_copy_needs_no_builder() {
    let (fixture, dockerfile) = (Fixture::new(), format!("{SHELL}{STEPS}"));
    assert!(rebuild(&fixture, &dockerfile, FILES).1);
    let (first, has_built) = rebuild(&fixture, &dockerfile, "echo 2 > src/main.js");
    assert!(!has_built && fixture.read(&first, "app/src/main.js") == "2\n");
    let edits = "echo 3 | tee a.txt c.txt conf/main src/twice static/page static/new
        mkdir -p src/new/empty static/inner; echo 3 > src/new/file; chmod 755 src/new/file
        touch -d 2001-01-01 src/main.js; chmod 600 b.txt; rm -r src/gone.js src/old";
    assert!(!agrees(&fixture, &dockerfile, edits));

    // A patch outlasts pruning, and no other build starts from it.
    fixture.images.prune().unwrap();
    assert_eq!(fixture.read(&first, "app/src/old/deep/x"), "1\n");
    let mut outer = inline("FROM base\nRUN cat a.txt > seen");
    outer.tagged.insert("base".into(), inline(&dockerfile).into());
    assert_eq!(fixture.read(&fixture.get(&ImageSource::from(outer)).unwrap(), "app/seen"), "3\n");
}

#[test]
fn an_edit_that_a_step_may_notice_takes_the_builder() {
    let (fixture, dockerfile) = (Fixture::new(), format!("{SHELL}{STEPS}"));
    rebuild(&fixture, &dockerfile, FILES);
    let edits = ["echo 2 > lock.json", "rm b.txt", "ln -sf gone.js src/link", "chmod 700 src/old"];
    for script in edits {
        assert!(rebuild(&fixture, &dockerfile, script).1, "{script}");
    }
    edit(&fixture, "rm conf/main");
    assert!(fixture.build(&dockerfile).is_err());
}

#[test]
fn stress_patches_agree_with_the_builder() {
    let fixture = Fixture::new();
    edit(&fixture, FILES);
    let cases = [
        ("COPY . /app", "echo 2 > src/main.js; mkdir new; rm -r static/page", false),
        ("COPY --link src /app/src/", "echo 3 > src/main.js; echo 3 > src/added", false),
        ("ADD src /app/src", "echo 4 > src/main.js", false),
        (
            "WORKDIR /app\nWORKDIR src\nCOPY a.txt /app\nCOPY b.txt ../c",
            "echo 5 | tee ?.txt",
            false,
        ),
        ("COPY src /app/src\nFROM shell\nENV A=1", "echo 6 > src/main.js", false),
        ("COPY conf /app\nCOPY src /app/src", "mkdir conf/src; echo 7 > conf/src/x", true),
        ("COPY src /app/src\nWORKDIR /app/src/old", "rm -r src/old", true),
        ("COPY src /app/src\nCOPY a.txt /app/src/link/", "echo 8 > a.txt", true),
        ("COPY --exclude=*.md src /app/src", "echo 9 > src/read.md; echo 9 > src/main.js", true),
        ("COPY a.txt /a\nFROM shell\nCOPY --from=shell /a /b", "echo 10 > a.txt", true),
        ("RUN --mount=target=/in cat /in/a.txt > /a\nCOPY . /app", "echo 11 > a.txt", true),
    ];
    for (steps, script, takes_builder) in cases {
        let link = if steps.contains("link/") { "ln -sfn /bin src/link" } else { "true" };
        let dockerfile = format!("{SHELL}{steps}");
        rebuild(&fixture, &dockerfile, link);
        assert_eq!(agrees(&fixture, &dockerfile, script), takes_builder, "{steps}");
    }
}
