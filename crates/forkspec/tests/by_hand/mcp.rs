//! `forkspec mcp`, with the SDK's own client.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ServiceExt;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Value, json};

use crate::up::{Down, counter};

const KEY: &str = "k8Jq2LmZx7Vb4NcR9tYw";

fn text(result: &CallToolResult) -> String {
    result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect()
}

/// The colour in the middle of a screenshot.
fn middle(base64: &str) -> [u8; 3] {
    let png = std::io::Cursor::new(BASE64_STANDARD.decode(base64).unwrap());
    let mut reader = png::Decoder::new(png).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    let column = frame.width as usize / 2 * frame.color_type.samples();
    pixels[frame.height as usize / 2 * frame.line_size + column..][..3].try_into().unwrap()
}

#[tokio::test]
async fn an_agent_works_in_a_fork_and_sees_no_secret() {
    let project = counter("");
    let _down = Down(&project);
    let root = project.path().to_str().unwrap();
    let mut command = project.command(&["mcp", "--project", root, "--env", "KEY"]);
    command.current_dir("/").env("KEY", KEY).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = tokio::process::Command::from(command).spawn().unwrap();
    let streams = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
    let client = ().serve(streams).await.unwrap();
    let call = async |tool: &'static str, arguments: Value, succeeds: bool| {
        let arguments = arguments.as_object().unwrap().clone();
        let request = CallToolRequestParams::new(tool).with_arguments(arguments);
        let result = client.call_tool(request).await.unwrap();
        assert_eq!(result.is_error, Some(!succeeds), "{tool}: {}", text(&result));
        assert!(!text(&result).contains(KEY), "{}", text(&result));
        result
    };

    let tools = client.list_all_tools().await.unwrap();
    assert!(text(&call("docs", json!({ "page": "tests#poll" }), true).await).starts_with('#'));
    assert!(
        text(&call("eval", json!({ "cod": "1" }), false).await).contains("unknown field `cod`")
    );
    call("docs", json!({ "page": "--help" }), false).await;
    let failed = text(&call("test", json!({ "filter": "breaks" }), false).await);
    assert!(failed.starts_with("FAIL breaks") && !failed.contains("PASS"), "{failed}");

    call("up", json!({ "after": "first" }), true).await;
    // The page is red all over, but for what is painted over its one text.
    let show = |text: &str| {
        let page = format!(
            "<body style='background: red; color: red; margin: 0; font-size: 800px'>${{{text}}}"
        );
        format!("await (await ctx.browser()).setContent(`{page}`)")
    };
    let code = format!("await ctx.fetch('http://app/' + process.env.KEY); {}; -1", show("'plain'"));
    let plain = call("eval", json!({ "up": true, "code": code }), true).await;
    let json: Value = serde_json::from_str(&text(&plain)).unwrap();
    assert_eq!(
        (&json["value"], &json["logs"][0]["lines"]),
        (&json!(-1), &json!(["asked /[secret:KEY]"]))
    );
    assert_eq!(middle(&plain.content[1].as_image().unwrap().data), [255, 0, 0]);

    call("snapshot", json!({ "name": "plain" }), true).await;
    let secret = call("eval", json!({ "up": true, "code": show("process.env.KEY") }), true).await;
    assert_ne!(middle(&secret.content[1].as_image().unwrap().data), [255, 0, 0]);
    let grep = std::process::Command::new("grep").args(["-rq", KEY, root]).status().unwrap();
    assert_eq!(grep.code(), Some(1));
    call("rewind", json!({}), true).await;
    let code = "await (await ctx.browser()).locator('body').textContent()";
    let rewound = call("eval", json!({ "up": true, "code": code }), true).await;
    assert!(text(&rewound).contains(r#""value":"plain""#), "{}", text(&rewound));

    let long = call("shell", json!({ "up": true, "command": ["seq", "100000"] }), true).await;
    assert!(text(&long).len() < 41_000 && text(&long).ends_with("\n100000\n"));

    // Its fork ends with it.
    client.cancel().await.unwrap();
    assert!(server.wait().await.unwrap().success());
    while project.run(&["snapshot"]).code == Some(0) {}
    project.run(&["down"]).exits(0);

    assert_eq!(tools.len(), 10);
    for tool in tools {
        project.run(&[&tool.name, "--help"]).exits(0);
    }
}
