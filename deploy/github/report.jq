# What GitHub shows of a run's record. $project is the project's root, from the workspace.

def title: .group + [.name] | join(" / ");
def cut($most): if length > $most then .[:$most] + "…" else . end;
def explanation:
  [.message, (.details // [])[],
   (.expected // empty | "expected: \(.)"), (.actual // empty | "actual:   \(.)"),
   (.help // empty | "help: \(.)")]
  | map(cut(1000)) | join("\n") | cut(3000);

# Each with a `level`, a `title`, a `location` and a `text`, the gravest first.
def findings:
  (.preexisting // []) as $old
  | [(.error // empty | { level: "error", title: "The run could not be made", location, text: explanation }),
     (.tests[] | select(.status == "failed") | .id as $id | any($old[]; . == $id) as $is_old
      | { level: (if $is_old then "warning" else "error" end),
          title: (title + if $is_old then " (fails at the merge base too)" else "" end),
          location: (.error.location // .location),
          text: (.error // { message: "failed" } | explanation) }),
     (.tests[] | select(.status == "flaky")
      | { level: "warning", title: (title + " (flaky)"), location,
          text: (.earlierErrors[0] // { message: "passed on a retry" } | explanation) })]
  | sort_by(.level);

def data: gsub("%"; "%25") | gsub("\r"; "%0D") | gsub("\n"; "%0A");
def property: data | gsub(":"; "%3A") | gsub(","; "%2C");
def path: "\($project)/\(.file)" | ltrimstr("./");

# GitHub shows ten of a level for a step, and drops the others without a word.
def annotations:
  findings | group_by(.level)
  | (.[][:10][]
     | (.location | if . then "file=\(path | property),line=\(.line),col=\(.column)," else "" end) as $place
     | "::\(.level) \($place)title=\(.title | property)::\(.text | data)"),
    (map(.[10:][]) | select(. != [])
     | "::notice title=forkspec::The job's summary has \(length) more than GitHub annotates.");

# On one line, since a blank one would end the HTML and let Markdown begin.
def html: @html | split("\r\n") | join("\n") | split("\r") | join("\n") | split("\n") | join("&#10;");

def in_full($most):
  "<h3>\(.title | cut(300) | html)</h3>"
  + (.location | if . then "<code>\(path | html):\(.line)</code>" else "" end)
  + "<pre>\(.text | cut($most) | html)</pre>\n";
def by_name($most): "<p>\(.title | cut($most) | html)</p>";

# GitHub drops a summary of more than 1 MiB. Details shrink first, and names go last.
def fitted:
  def room: 1040000;
  def size: utf8bytelength + 1;
  length as $count
  | first(
      ((3000, 1000, 300, 100, 30) as $most | map(in_full($most))), ((300, 100) as $most | map(by_name($most)))
      | select((map(size) | add // 0) <= room)
    ) // (
      [foreach (.[] | by_name(100)) as $line (0; . + ($line | size); select(. <= room) | $line)]
      | . + ["<p>And \($count - length) more, in the timeline.</p>"]
    );

def summary:
  ({ "0": "passed", "1": "failed", "130": "was interrupted" }["\(.exitCode)"] // "could not be run") as $verdict
  | [.tests[] | select(.selected or .status == "unaffected") | .status] as $statuses
  | "<h2>forkspec: \(.environment // "the suite" | cut(300) | html) \($verdict)</h2>",
    "",
    ([("failed", "passed", "flaky", "blocked", "skipped", "reused", "unaffected") as $status
      | $statuses | map(select(. == $status)) | length | select(. > 0) | "\(.) \($status)"]
     | if . == [] then "No tests" else join(", ") end) + " in \(.durationMs / 100 | floor / 10) s.",
    "",
    (findings | fitted[]);

# For --shard-times. A cache is open to more readers than a log, so the tests' output is left out.
def times:
  del(.coverage, .reach) + { warnings: [], notes: [] }
  | .tests[] += { reason: null, error: null, earlierErrors: [], events: [], logs: [], lines: [], attachments: [] };
