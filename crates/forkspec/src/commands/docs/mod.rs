//! `forkspec docs`

mod sections;

use std::cmp::Reverse;

use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result, exit_code, problem};

use self::sections::{Section, as_anchor, chapter, sections};
use crate::output;

const README: &str = include_str!("../../../../../README.md");
/// Each page's name and text.
const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
const MOST_HITS: usize = 12;
const HIT_WIDTH: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// A page, or one of its sections as PAGE#HEADING [default: the index]
    page: Option<String>,
    /// List the sections that have all these words
    #[arg(long, value_name = "WORDS", conflicts_with = "page", allow_hyphen_values = true)]
    search: Option<String>,
}

pub fn run(args: &Args) -> Result<u8> {
    output::print(&match (&args.page, &args.search) {
        (Some(link), _) => follow(link)?,
        (None, Some(words)) => search(words)?,
        (None, None) => index(),
    });
    Ok(exit_code::OK)
}

fn pages() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGES.iter().copied().chain([("readme", README)])
}

/// The README's tables of pages, without their markup.
fn index() -> String {
    let manual = chapter(README, "manual").unwrap_or_default();
    let row = |line: &str| {
        let links = line.split("](docs/").skip(1);
        let names = Vec::from_iter(links.filter_map(|link| Some(link.split_once(".md")?.0)));
        let topic = line.strip_prefix('|')?.split('|').find(|cell| !cell.contains("](docs/"))?;
        (!names.is_empty()).then(|| format!("  {}: {}\n", topic.trim(), names.join(", ")))
    };
    format!(
        "The manual of forkspec {}\n\n  Start here: readme, tutorial, install\n{}\n\
         Read a page with `forkspec docs PAGE`, and a section with `forkspec docs PAGE#HEADING`.\n\
         `forkspec docs --search WORDS` finds sections.\n",
        env!("CARGO_PKG_VERSION"),
        String::from_iter(manual.lines().filter_map(row)),
    )
}

/// It also takes a link as the pages have them.
fn follow(link: &str) -> Result<String> {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let file = file.to_lowercase();
    let name = file.trim_start_matches("../").trim_start_matches("docs/").trim_end_matches(".md");
    let Some((_, page)) = pages().find(|(own, _)| *own == name) else {
        let help = match closest(name, pages().map(|(name, _)| name)) {
            Some(meant) => format!("did you mean {meant:?}? `forkspec docs` lists the pages"),
            None => "`forkspec docs` lists the pages, and --search looks for words".into(),
        };
        return Err(problem!("the manual has no page {name:?}").help(help));
    };
    if heading.is_empty() {
        return Ok(page.into());
    }
    chapter(page, &as_anchor(heading)).ok_or_else(|| {
        let anchors = Vec::from_iter(sections(page).into_iter().map(|section| section.anchor));
        problem!("the page {name:?} has no section {heading:?}")
            .help(format!("its sections are: {}", anchors.join(", ")))
    })
}

/// Sections with the words in their heading come first, and then those that have them most often.
fn search(query: &str) -> Result<String> {
    let words = Vec::from_iter(query.split_whitespace().map(str::to_lowercase));
    if words.is_empty() {
        return Err(Problem::new("--search needs a word"));
    }
    let found_in = |text: &str| {
        let text = text.to_lowercase();
        words.iter().filter(|word| text.contains(*word)).count()
    };
    let mut hits = Vec::new();
    for (name, page) in pages() {
        for Section { anchor, text, .. } in sections(page) {
            let link = format!("{name}#{anchor}");
            if found_in(&format!("{link} {text}")) == words.len() {
                let best = text.lines().skip(1).filter(|line| !line.is_empty());
                let best = best.min_by_key(|line| Reverse(found_in(line))).unwrap_or_default();
                let count = text.lines().map(found_in).sum::<usize>();
                hits.push((Reverse((found_in(&link), found_in(best), count)), link, best));
            }
        }
    }
    if hits.is_empty() {
        return Err(problem!("no section of the manual has {query:?}")
            .help("try fewer words, or `forkspec docs` for the index"));
    }
    hits.sort();
    let show = |(_, link, line): &(_, String, &str)| {
        let cut = if line.chars().count() > HIT_WIDTH { "…" } else { "" };
        format!("{link}\n  {}{cut}\n", String::from_iter(line.trim().chars().take(HIT_WIDTH)))
    };
    let mut text = String::from_iter(hits.iter().take(MOST_HITS).map(show));
    if hits.len() > MOST_HITS {
        text += &format!("… and {} more; add a word\n", hits.len() - MOST_HITS);
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_names_every_page() {
        let index = index();
        let listed = index.lines().filter_map(|line| line.rsplit_once(": "));
        let listed = Vec::from_iter(listed.flat_map(|(_, names)| names.split(", ")));
        let missing = Vec::from_iter(pages().map(|it| it.0).filter(|name| !listed.contains(name)));
        assert!(missing.is_empty() && PAGES.len() > 30, "{missing:?}");
    }

    #[test]
    fn every_link_between_pages_can_be_followed() {
        let link = regex::Regex::new(r"\]\(((?:docs/)?[a-z-]+\.md(?:#[^)]+)?)\)").unwrap();
        let links = Vec::from_iter(pages().flat_map(|(_, page)| link.captures_iter(page)));
        assert!(links.len() > 100);
        links.iter().for_each(|link| assert!(follow(&link[1]).is_ok(), "{}", &link[1]));
    }
}
