use std::fs;
use std::path::Path;
use std::process::Command;

use crate::fixture::*;

#[test]
fn layers_make_the_same_root_as_unpacking_it_whole() {
    let fixture = Fixture::in_shared_home();
    let dockerfile = "FROM forkspec/debian
        WORKDIR /t
        RUN mkdir gone emptied to-file kept && touch gone/a emptied/a to-file/a kept/a kept/b to-folder \
         && echo 1 > linked && ln linked twin && ln -s kept to-real && chown 5:6 kept
        RUN rm -r gone emptied to-file to-folder to-real kept/b linked && mkdir emptied to-folder to-real \
         && touch emptied/b to-file to-real/c && echo 22 > linked && ln linked again && chmod 4750 linked
        RUN chmod 700 kept";
    let image = fixture.build(dockerfile).unwrap();
    let stacked = fixture.path("stacked");
    fs::create_dir(&stacked).unwrap();
    // The first is Debian's.
    for layer in &fixture.images.layers(&image).unwrap()[1..] {
        fixture.images.apply(layer, &stacked).unwrap();
    }
    let describe = |root: &Path| {
        let script = r"find t -type d -printf '%p %m %U:%G %T@\n' -o -printf '%p %y %m %U:%G %s %n %T@\n' | sort";
        stdout(Command::new("sh").args(["-ec", script]).current_dir(root))
    };
    assert_eq!(describe(&stacked), describe(&fixture.unpack(&image)));

    let written = fixture.images.written(&image.id, &["forkspec/debian".into()]).unwrap();
    let has = |path: &str| written.contains_key(path.as_bytes());
    assert!(has("/t/kept/a") && has("/t/emptied/b") && has("/t/to-real/c"));
    assert!(!has("/t/gone/a") && !has("/t/to-file/a") && !has("/usr/bin/ls"));
}
