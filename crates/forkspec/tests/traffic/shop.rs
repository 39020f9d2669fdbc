//! Three bugs in examples/shop, each of which the first screen of a failure explains.

use std::fs;
use std::process::Command;

use crate::failure;
use crate::project::Project;

const SCREEN_LINES: usize = 24;
const COUNTING: &str = r#"import { expect } from "forkspec";
import { env } from "../index";

env.test("lists products in few queries", async (ctx) => {
  const { counts } = await ctx.traffic(() => ctx.fetch("http://api:3000/api/products"));
  expect(counts.queries).toBeLessThanOrEqual(5);
});
"#;

fn first_screen(file: &str, edits: &[(&str, &str)], test: &str) -> String {
    let project = Project::empty();
    let shop = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/.");
    assert!(Command::new("cp").arg("-R").arg(shop).arg(project.path()).status().unwrap().success());
    project.write("forkspec/tests/counting.ts", COUNTING);
    let mut text = fs::read_to_string(project.path().join(file)).unwrap();
    for (right, wrong) in edits {
        assert!(text.contains(right), "{file} has no {right}");
        text = text.replacen(right, wrong, 1);
    }
    project.write(file, &text);
    let run = project.test(&["--filter", test]).exits(1);
    let screen = Vec::from_iter(failure(&run, "").lines().take(SCREEN_LINES)).join("\n");
    println!("{screen}");
    screen
}

#[test]
fn stress_a_swallowed_error() {
    let edits = [
        ("(customer_id, slug) do", "(slug) do"),
        ("quantity,\n  );", "quantity,\n  ).catch(() => {});"),
    ];
    let screen = first_screen("api/carts.ts", &edits, "adds to the cart");
    assert!(screen.contains("/api/cart/lines → 201"), "{screen}");
    assert!(screen.contains("no unique or exclusion constraint"), "{screen}");
}

#[test]
fn stress_a_wrong_call_between_services() {
    let screen = first_screen("api/shipping.ts", &[("\"/quote\"", "\"/quotes\"")], "checks out");
    assert!(screen.contains("api → shipping  POST http://shipping:8000/quotes → 404"), "{screen}");
}

#[test]
fn stress_a_query_in_a_loop() {
    let edits = [
        ("\"/\", (request", "\"/\", async (request"),
        ("  if (sort)", "  for (const product of found) await stockOf(product.slug);\n  if (sort)"),
    ];
    let screen = first_screen("api/routes/products.ts", &edits, "few queries");
    assert!(screen.contains("7 × api → db  select units from stock where slug = ?"), "{screen}");
}
