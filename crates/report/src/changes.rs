//! What `forkspec diff` prints.

use anstyle::Style;
use forkspec_model::changes::{
    Change, Changes, FileChange, KeyChange, KeyState, RowChange, StoreChanges, StoreKind,
    TableChanges,
};
use forkspec_model::event::Failure;

use crate::line::{self, BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW};
use crate::stream::{self, Sink};
use crate::units;

/// `--json` has more of a longer value.
const VALUE_WIDTH: usize = 200;

/// Writes to standard output. `age_ms` is that of a failure from an earlier run.
pub fn print_changes(name: &str, error: Option<&Failure>, age_ms: Option<u64>, changes: &Changes) {
    let mut heading = vec![match error {
        None => Line::new(GREEN, "✓ ").add(BOLD, name),
        Some(error) => {
            let message = error.message.lines().next().unwrap_or_default();
            Line::new(RED, "x ").add(BOLD, name).add(RED, format!("  {message}"))
        }
    }];
    let past = age_ms.map(|age| format!("It failed {} ago. --again runs it now.", units::age(age)));
    heading.extend(past.map(|words| Line::new(DIM, words)));
    heading.extend(changes.caveat.iter().map(|words| Line::new(YELLOW, words)));

    let is_quiet = |store: &&StoreChanges| !store.has_changes() && store.unread.is_empty();
    let (quiet, others): (Vec<_>, Vec<_>) = changes.stores.iter().partition(is_quiet);
    let last = match &Vec::from_iter(quiet.into_iter().map(title))[..] {
        [] if others.is_empty() => vec![Line::new(DIM, "The environment has no service.")],
        [] => Vec::new(),
        titles => vec![Line::new(DIM, format!("No changes in {}.", titles.join(", ")))],
    };
    let blocks = [heading].into_iter().chain(others.into_iter().map(store)).chain([last]);
    stream::stdout().print(&line::paragraphs(blocks));
}

fn title(StoreChanges { service, kind, name, .. }: &StoreChanges) -> String {
    let kind = match kind {
        StoreKind::Postgres => "Postgres",
        StoreKind::Mysql => "MySQL",
        StoreKind::Sqlite => "SQLite",
        StoreKind::Redis => "Redis",
        StoreKind::Other => "database",
        StoreKind::Files => "files",
    };
    format!("{service}: {kind} {name}").trim_end().into()
}

fn store(store: &StoreChanges) -> Vec<Line> {
    let mut lines = Vec::from_iter(store.tables.iter().flat_map(table));
    lines.extend(store.keys.iter().flat_map(key));
    lines.extend(store.files.iter().flat_map(file));
    lines.extend(more(store.omitted));
    lines
        .extend(store.unread.iter().map(|why| Line::new(YELLOW, format!("! not compared: {why}"))));
    let heading = Line::new(BOLD, title(store)).add(DIM, fate(store.change));
    [vec![heading], line::indent(lines, 2)].concat()
}

fn fate(change: Option<Change>) -> &'static str {
    match change {
        Some(Change::Inserted) => "  created",
        Some(Change::Deleted) => "  dropped",
        _ => "",
    }
}

fn sign(change: Change) -> Line {
    match change {
        Change::Inserted => Line::new(GREEN, "+ "),
        Change::Updated => Line::new(YELLOW, "~ "),
        Change::Deleted => Line::new(RED, "- "),
    }
}

fn more(count: usize) -> Option<Line> {
    (count > 0).then(|| Line::new(DIM, format!("… {count} more")))
}

/// Either side may be missing.
fn transition(before: Option<Line>, after: Option<Line>) -> Line {
    match (before, after) {
        (Some(before), Some(after)) if before != after => before.add(DIM, " → ").join(after),
        (before, after) => after.or(before).unwrap_or_default(),
    }
}

fn plain(style: Style, text: &Option<String>) -> Option<Line> {
    text.as_ref().map(|text| Line::new(style, text))
}

fn table(table: &TableChanges) -> Vec<Line> {
    let counts =
        [(table.inserted, "inserted"), (table.updated, "updated"), (table.deleted, "deleted")];
    let words = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{count} {word}"));
    let mut heading = Line::new(CYAN, &table.name).add(DIM, fate(table.change));
    heading = heading.add(DIM, format!("  {}", Vec::from_iter(words).join(", ")));
    if table.key.is_empty() && table.inserted > 0 && table.deleted > 0 {
        heading = heading.add(DIM, " (no primary key, so an update is both)");
    }
    let schema = table.schema.iter().filter_map(|part| {
        let definition = transition(plain(DIM, &part.before), plain(DIM, &part.after));
        let sign = sign(Change::between(&part.before, &part.after)?);
        Some(sign.add(PLAIN, format!("{}  ", part.name)).join(definition))
    });
    let mut lines = Vec::from_iter(schema.chain(table.rows.iter().map(|it| row(it, table))));
    lines
        .extend(more(counts.iter().map(|it| it.0).sum::<usize>().saturating_sub(table.rows.len())));
    [vec![heading], line::indent(lines, 2)].concat()
}

fn row(RowChange { change, before, after }: &RowChange, table: &TableChanges) -> Line {
    let is_shown = |column: &&String| {
        *change != Change::Updated || before.contains_key(*column) || table.key.contains(column)
    };
    let cell = |line: Line, column: &String| {
        let [old, new] = [before, after].map(|row| row.get(column).map(|it| value(it.as_deref())));
        // Two values may differ only where they are cut or masked.
        let hidden = if old.is_some() && old == new { " (changed)" } else { "" };
        line.add(DIM, format!("{column}="))
            .join(transition(old, new))
            .add(DIM, hidden)
            .add(PLAIN, "  ")
    };
    table.columns.iter().filter(is_shown).fold(sign(*change), cell)
}

/// In quotes, unless it is one word that can't be taken for NULL.
fn value(text: Option<&str>) -> Line {
    let is_bare =
        |text: &str| !text.is_empty() && text != "NULL" && !text.contains(char::is_whitespace);
    match text {
        None => Line::new(DIM, "NULL"),
        Some(text) if is_bare(text) => Line::new(PLAIN, text).clip(VALUE_WIDTH),
        Some(text) => Line::new(PLAIN, format!("'{text}'")).clip(VALUE_WIDTH),
    }
}

fn key(KeyChange { change, key, before, after }: &KeyChange) -> Vec<Line> {
    let part = |show: fn(&KeyState) -> Line| {
        transition(before.as_ref().map(show), after.as_ref().map(show))
    };
    let mut heading =
        sign(*change).add(CYAN, key).add(PLAIN, "  ").join(part(|it| Line::new(DIM, &it.kind)));
    if before.iter().chain(after).any(|state| state.expires_in_ms.is_some()) {
        let life = |state: &KeyState| state.expires_in_ms.map_or("none".into(), units::age);
        let [old, new] = [before, after].map(|state| plain(DIM, &state.as_ref().map(life)));
        heading = heading.add(DIM, ", time to live ").join(transition(old, new));
    }
    let values = [(Change::Deleted, before), (Change::Inserted, after)].map(|(change, state)| {
        let KeyState { value: shown, omitted, .. } = state.as_ref()?;
        let text = match (shown.as_str(), shown.to_string()) {
            (Some(text), _) => value(Some(text)),
            (None, json) if ["[]", "{}", "null"].contains(&&*json) => return None,
            (None, json) => Line::new(PLAIN, json),
        };
        Some(sign(change).join(text).add(PLAIN, " ").join(more(*omitted).unwrap_or_default()))
    });
    [vec![heading], line::indent(values.into_iter().flatten().collect(), 2)].concat()
}

fn file(FileChange { change, path, before, after, lines, note }: &FileChange) -> Vec<Line> {
    let facts = transition(plain(DIM, before), plain(DIM, after));
    let heading = sign(*change).add(CYAN, path).add(PLAIN, "  ").join(facts);
    let heading =
        heading.add(DIM, note.as_ref().map_or(String::new(), |note| format!(" ({note})")));
    let lines = lines.iter().map(|line| {
        let text = line.text.replace('\t', "    ");
        Line::new(DIM, format!("{:>4} ", line.number)).join(sign(line.change)).add(PLAIN, text)
    });
    [heading].into_iter().chain(lines).collect()
}
