//! A record that commit 217dc35 wrote, of a run with one shard, still opens.

use crate::project::Project;

#[test]
fn a_record_of_format_1_opens_in_report_and_merge() {
    let project = Project::empty().file("old.json", include_str!("record-217dc35.json"));
    project.run(&["report", "old.json"]).exits(0);
    assert!(project.path().join("old.html").is_file());

    let merged =
        project.record(project.command(&["merge", "old.json", "--junit", "j.xml"])).exits(1);
    let statuses = [("reads", "passed"), ("fails", "failed"), ("never runs", "blocked")];
    assert_eq!(merged.statuses(), statuses);
    for words in ["expected 500 to be 200", "GET http://app/broken → 500", "│ GET /broken"] {
        assert!(merged.stdout.contains(words), "{words}\n{}", merged.stdout);
    }
}
