//! The page of `forkspec debug`, as `build.rs` bundled it.

const HTML: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>forkspec debug</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="debug.css">
<div id="debug"></div>
<script src="debug.js"></script>
</html>
"#;

/// Each file's path below the page's own, its media type and its text.
pub const DEBUG_PAGE: &[(&str, &str, &str)] = &[
    ("", "text/html", HTML),
    ("debug.css", "text/css", include_str!(concat!(env!("OUT_DIR"), "/viewer/debug.css"))),
    ("debug.js", "text/javascript", include_str!(concat!(env!("OUT_DIR"), "/viewer/debug.js"))),
];
