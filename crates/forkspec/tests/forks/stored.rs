use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use forkspec_host::Home;

use crate::project::Project;

type Damage<'a> = &'a dyn Fn(&Path);

/// The folders of the stored snapshots that have this service.
fn entries(service: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(Home::location().join("states/entries")).unwrap();
    let all = all.map(|entry| entry.unwrap().path());
    all.filter(|entry| entry.join("memory").join(service).exists()).collect()
}

fn root(entry: &Path, service: &str) -> PathBuf {
    let disks = Home::location().join("disk/states").join(entry.file_name().unwrap());
    disks.join(service).join("root")
}

#[test]
fn a_damaged_snapshot_is_made_again_with_a_note() {
    let service = format!("app{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_micros());
    let project = Project::suite(&format!(
        r#"
        export const env = defineEnvironment({{
          name: "stored",
          services: {{ {service}: {{ image: {{ type: "registry", reference: "forkspec/node" }}, command: ["sleep", "600"] }} }},
          setup: async (ctx) => void (await ctx.exec("{service}", "for n in $(seq 30); do /bin/true; done")),
        }});
        // The next process id is of the state that is stored beside CRIU's.
        env.test("runs", async (ctx) => expect((await ctx.exec("{service}", "test $$ -gt 30")).exitCode).toBe(0));
        "#
    ));
    let run = || project.test(&["--engine", "criu"]).passes(1);
    assert_eq!([run().count("boot"), run().count("boot")], [1, 0]);

    let flip_memory = |entry: &Path| {
        let path = entry.join("memory").join(&service).join("pages-1.img");
        let byte = !fs::read(&path).unwrap()[100];
        File::options().write(true).open(path).unwrap().write_all_at(&[byte], 100).unwrap();
    };
    let swap_root = |entry: &Path| {
        let (own, other) = (root(entry, &service), root(entry, "forkspec-harness"));
        let refused = fs::write(own.join("etc/hostname"), "").unwrap_err();
        assert_eq!(refused.kind(), std::io::ErrorKind::ReadOnlyFilesystem);
        fs::rename(own.parent().unwrap(), own.parent().unwrap().with_extension("old")).unwrap();
        fs::rename(other.parent().unwrap(), own.parent().unwrap()).unwrap();
    };
    let damages: [(Damage, &str); 2] =
        [(&flip_memory, "pages-1.img fails its checksum"), (&swap_root, "are changed or missing")];
    for (damage, note) in damages {
        let before = entries(&service);
        before.iter().for_each(|entry| damage(entry));
        let again = run();
        assert_eq!(again.count("boot"), 1);
        assert!(again.output().contains(note), "{}", again.output());
        assert!(before.iter().all(|entry| !entry.exists()));
    }
}
