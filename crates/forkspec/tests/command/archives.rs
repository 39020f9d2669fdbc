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
        blob config.v1+json; config_sum=$sum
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
fn each_layout_that_docker_writes_is_loaded() {
    let layouts = [
        // Before Docker 25: a folder for each layer, with a symlink for one that is repeated. An
        // image that is saved by its id has no tags.
        r#"mkdir out/one out/two; mv out/blobs/sha256/$layer_sum out/one/layer.tar
        ln -s ../one/layer.tar out/two/layer.tar
        sed 's/\[{}\]/[{}, {}]/; s/"sha256:[0-9a-f]*"/&, &/' out/blobs/sha256/$config_sum > file
        config=$(sha256sum < file | cut -c -64).json; mv file out/$config
        rm -r out/blobs out/index.json out/oci-layout
        echo "[{ \"Config\": \"$config\", \"RepoTags\": null,
            \"Layers\": [\"one/layer.tar\", \"two/layer.tar\"] }]" > out/manifest.json"#,
        // With containerd's image store, layers stay compressed.
        r#"gzip < out/blobs/sha256/$layer_sum > file; rm out/blobs/sha256/$layer_sum
        blob layer.v1.tar+gzip; sed -i s/$layer_sum/$sum/ out/manifest.json"#,
        // From buildx: an index within the index, with an attestation beside the image.
        r#"rm out/manifest.json; own=$entry; echo '{ "schemaVersion": 2 }' > file; blob manifest.v1+json
        on() { echo "\"platform\": { \"os\": \"$1\", \"architecture\": \"$2\" }"; }
        echo "{ \"schemaVersion\": 2, \"mediaType\": \"$kind.index.v1+json\", \"manifests\":
            [{ $entry, $(on unknown unknown) }, { $own, $(on linux $arch) }] }" > file
        blob index.v1+json
        echo "{ \"schemaVersion\": 2, \"manifests\": [{ $entry }] }" > out/index.json"#,
    ];
    let project = project();
    for (number, layout) in layouts.iter().enumerate() {
        save(
            &project,
            &format!("image layout{number}; {layout}\ntar -C out -cf \"$archive\" $(ls out)"),
        );
        let run = project.test(&[]).passes(1);
        let seen = &run.test("reads")["events"][0]["stdout"]["text"];
        assert_eq!(*seen, format!("layout{number} archive\n"));
    }
}

#[test]
fn stress_an_archive_of_no_use_is_named() {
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
