//! `merge` where git can't vouch for the shards' files.

use crate::stack::stack;

#[test]
fn shards_that_ran_other_files_are_refused_outside_git() {
    let project = stack(
        r#"export const env = defineEnvironment({ name: "files", services: {
          app: { ...idle, volumes: [{ source: "app", target: "/app" }] } } });
        for (const name of ["one", "two"]) env.test(name, (ctx) => ctx.readFile("fixture.txt"));"#,
    )
    .file("app/main.js", "old")
    .file("fixture.txt", "old");
    // The records lie in a volume, as they do under `COPY . .`.
    let shard = |index: u8| {
        let (part, file) = (format!("{index}/2"), format!("app/{index}.json"));
        project.run(&["test", "--no-check", "--shard", &part, "--json", &file]).exits(0);
    };
    let merge = || project.run(&["merge", "app/1.json", "app/2.json"]);
    shard(1);
    shard(2);
    merge().exits(0);
    for path in ["fixture.txt", "app/main.js", "app/added.js"] {
        project.write(path, "new");
        shard(2);
        let refusal = merge().exits(2).output();
        assert!(refusal.contains(&format!("different versions of {path}")), "{refusal}");
        project.write(path, "old");
    }
}
