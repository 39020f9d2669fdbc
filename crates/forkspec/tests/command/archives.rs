//! Images from `docker save` and OCI archives.

use std::process::Command;

use insta::assert_snapshot;

use crate::project::Project;
use crate::stack::stack;

/// `image WORD` lays out an image with only a shell and `/word`, as Docker 25 does: with both its
/// own list and OCI's. `pack` makes the archive of all that is left.
const TOOLS: &str = r#"cd "$WORK"; arch=$(dpkg --print-architecture); kind=application/vnd.oci.image
    blob() {
        sum=$(sha256sum < file | cut -c -64); size=$(wc -c < file); mv file out/blobs/sha256/$sum
        entry="\"mediaType\": \"$kind.$1\", \"digest\": \"sha256:$sum\", \"size\": $size"
    }
    image() {
        mkdir -p root out/blobs/sha256; echo "$1" > root/word; echo "$PROJECT" > root/unique
        cp --parents -L /bin/sh /bin/sleep $(ldd /bin/sh | grep -o '/[^ ]*') root
        tar -C root -cf file .; blob layer.v1.tar; layer=$entry layer_sum=$sum
        echo "{ \"os\": \"linux\", \"architecture\": \"$arch\", \"history\": [{}],
            \"config\": { \"Cmd\": [\"/bin/sleep\", \"infinity\"], \"Env\": [\"FROM=archive\"] },
            \"rootfs\": { \"type\": \"layers\", \"diff_ids\": [\"sha256:$sum\"] } }" > file
        blob config.v1+json
        docker="{ \"Config\": \"blobs/sha256/$sum\", \"RepoTags\": [\"$1:1\", \"$1:latest\"],
            \"Layers\": [\"blobs/sha256/$layer_sum\"] }${docker:+, $docker}"
        echo "{ \"schemaVersion\": 2, \"mediaType\": \"$kind.manifest.v1+json\",
            \"config\": { $entry }, \"layers\": [{ $layer }] }" > file
        blob manifest.v1+json
        for tag in latest 1; do
            oci="{ $entry, \"annotations\": { \"org.opencontainers.image.ref.name\": \"$1:$tag\" } }${oci:+, $oci}"
        done
        echo "[$docker]" > out/manifest.json
        echo "{ \"schemaVersion\": 2, \"manifests\": [$oci] }" > out/index.json
        echo '{ "imageLayoutVersion": "1.0.0" }' > out/oci-layout
    }
    archive="$PROJECT/my app:1.tar"
    pack() { tar -C out "$@" -c . > "$archive"; }
"#;

fn project() -> Project {
    stack(
        r#"
        const app = { image: { type: "archive", path: "my app:1.tar" } };
        export const env = defineEnvironment({ name: "archive", services: { app } });
        env.test("reads", (ctx) => sh(ctx, "app", "read word < /word; echo $word $FROM"));"#,
    )
}

fn save(project: &Project, script: &str) {
    let work = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{TOOLS}{script}")]);
    assert!(
        shell.env("WORK", work.path()).env("PROJECT", project.path()).status().unwrap().success()
    );
}

#[test]
fn an_archive_s_content_decides_the_image_the_boot_and_the_selection() {
    let project = project();
    let seen = || {
        let run = project.test(&["--affected"]).passes(1);
        run.test("reads")["events"][0]["stdout"]["text"].as_str().unwrap().to_owned()
    };
    save(&project, "image docker; pack");
    assert_eq!(seen(), "docker archive\n");

    save(&project, r#"touch "$archive""#);
    assert_eq!(project.test(&["--affected"]).statuses(), [("reads", "unaffected")]);

    save(&project, "image oci; rm out/manifest.json; pack --gzip");
    let listed = project.run(&["list", "--affected"]).exits(0).stdout;
    assert!(listed.contains("my app:1.tar changed"), "{listed}");
    assert_eq!(seen(), "oci archive\n");
}

#[test]
fn an_archive_of_no_use_is_named() {
    let project = project();
    let scripts = [
        "true",
        r#"image cut; pack; truncate --size=20000 "$archive""#,
        "image files; rm out/*.json; pack",
        "image one; image two; pack",
        "image one; image two; rm out/manifest.json; pack",
        "arch=s390x; image foreign; pack",
        "image altered; echo more >> out/blobs/sha256/$layer_sum; pack",
    ];
    let refusals = scripts.map(|script| {
        save(&project, script);
        project.test(&[]).refusal()
    });
    let varying = regex::Regex::new("[0-9a-f]{64}|amd64|arm64").unwrap();
    assert_snapshot!(varying.replace_all(&refusals.join("\n"), "..."));
}
