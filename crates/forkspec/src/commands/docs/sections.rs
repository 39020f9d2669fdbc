//! The parts of a page of Markdown.

use std::collections::HashMap;

/// From a heading up to the next, of any level.
pub struct Section<'a> {
    /// 0 for what comes before the first heading.
    level: usize,
    /// What links call it.
    pub anchor: String,
    pub text: &'a str,
}

pub fn sections(page: &str) -> Vec<Section<'_>> {
    let (mut found, mut uses) = (Vec::new(), HashMap::<String, usize>::new());
    let (mut level, mut anchor) = (0, String::new());
    let (mut start, mut end, mut is_code) = (0, 0, false);
    for line in page.split_inclusive('\n') {
        is_code ^= line.trim_start().starts_with("```");
        let marks = line.len() - line.trim_start_matches('#').len();
        if let Some(title) = line[marks..].strip_prefix(' ').filter(|_| marks > 0 && !is_code) {
            found.push(Section { level, anchor, text: &page[start..end] });
            (level, anchor, start) = (marks, as_anchor(title), end);
            let earlier = *uses.entry(anchor.clone()).and_modify(|count| *count += 1).or_default();
            anchor.extend((earlier > 0).then(|| format!("-{earlier}")));
        }
        end += line.len();
    }
    found.push(Section { level, anchor, text: &page[start..] });
    found.retain(|section| !section.text.is_empty());
    found
}

/// One section, with those below it.
pub fn chapter(page: &str, anchor: &str) -> Option<String> {
    let mut rest = sections(page).into_iter().skip_while(|section| section.anchor != anchor);
    let first = rest.next()?;
    let below = rest.take_while(|section| section.level > first.level).map(|it| it.text);
    Some([first.text].into_iter().chain(below).collect())
}

/// As GitHub makes them.
pub fn as_anchor(title: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " _-".contains(*c);
    title.trim().to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chapter_ends_at_its_peer_and_not_at_a_comment_in_code() {
        let page = "# A\n## `test --watch`\n```sh\n# no heading\n```\n### A\nx\n## Next\n";
        let anchors = Vec::from_iter(sections(page).into_iter().map(|section| section.anchor));
        assert_eq!(anchors, ["a", "test---watch", "a-1", "next"]);
        let wanted = "## `test --watch`\n```sh\n# no heading\n```\n### A\nx\n";
        assert_eq!(chapter(page, "test---watch").as_deref(), Some(wanted));
    }

    proptest::proptest! {
        #[test]
        fn sections_add_up_to_their_page(page in "(#|# |```|\n|\r\n| |é|a){0,40}") {
            assert_eq!(String::from_iter(sections(&page).iter().map(|it| it.text)), page);
        }
    }
}
