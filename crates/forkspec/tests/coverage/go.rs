use crate::{Project, hits, ran_and_failed, selected_by, suite};

const DOCKERFILE: &str = r#"FROM forkspec/debian AS go
RUN apt-get update && apt-get install -y --no-install-recommends golang-go
ENV CGO_ENABLED=0 GOFLAGS=-trimpath
RUN go build bufio embed net runtime/coverage
COPY app /src
RUN cd /src && go build -cover -ldflags "-s -w -X main.stamp=$(grep -c STAMPED shop/shop.go)" -o /out/ . ./cmd/...
FROM scratch
COPY --from=go /out /
USER 1234
"#;

const MAIN: &str = r#"package main

import (
	"bufio"
	"embed"
	"fmt"
	"net"
	"strings"

	"example.com/app/shop"
)

//go:embed page.txt
var pages embed.FS
var stamp string

// Forks share this with their donor.
var ballast = strings.Repeat("x", 16<<20)

func main() {
	routes := map[string]func() bool{
		"/price": func() bool { return shop.Price() == 4 },
		"/rate":  func() bool { return shop.Rate() == 2 },
		"/stamp": func() bool { return stamp == "0" && len(ballast) > 0 },
		"/page": func() bool {
			page, _ := pages.ReadFile("page.txt")
			return string(page) != "in route" && strings.Contains(string(page), "Hello")
		},
	}
	listener, _ := net.Listen("tcp", ":8000")
	for {
		client, _ := listener.Accept()
		lines, path, status := bufio.NewScanner(client), "", 200
		for lines.Scan() && lines.Text() != "" {
			fmt.Sscanf(lines.Text(), "GET %s", &path)
		}
		if route := routes[path]; route != nil && !route() {
			status = 500
		}
		fmt.Fprintf(client, "HTTP/1.1 %d X\r\nConnection: close\r\n\r\n", status)
		client.Close()
	}
}
"#;

const SHOP: &str = r#"package shop

const base = 2

var rate int

func note(string) {}

func Price() int {
	note("in price é")
	return base + 2
}

func Rate() int {
	if rate == 0 {
		rate = slowRate()
	}
	return rate
}

func slowRate() int {
	note("in rate")
	return 1 + 1
}

func Idle() {
	note("in idle")
}
"#;

const TOOL: &str = r#"package main

import (
	"os"
	"syscall"

	"example.com/app/shop"
)

func main() {
	switch os.Args[1] {
	case "price":
		os.Exit(shop.Price())
	case "panic":
		panic("as asked")
	case "again":
		syscall.Exec("/tool", []string{"tool", "price"}, os.Environ())
	}
}
"#;

fn project(dockerfile: &str) -> Project {
    suite(
        r#"export const env = defineEnvironment({ name: "go", services: { app: {
            image: { type: "dockerfile", path: "Dockerfile" },
            command: ["/app"], readyCheck: { type: "http", port: 8000 }, coverage: go(),
        } } });
        for (const name of ["price", "page", "stamp"]) env.test(name, get(`http://app:8000/${name}`));
        const parent = env.test("rate", get("http://app:8000/rate"));
        env.test("memoised", { dependsOn: parent }, get("http://app:8000/rate"));
        const run = (verb, exitCode) => async (ctx) => { expect(await ctx.exec("app", ["/tool", verb])).toMatchObject({ exitCode }); };
        env.test("tool", run("price", 4));
        env.test("panic", run("panic", 2));
        env.test("again", run("again", 4));"#,
    )
    .file("Dockerfile", dockerfile)
    .file("app/go.mod", "module example.com/app\n\ngo 1.20\n")
    .file("app/main.go", MAIN)
    .file("app/main_test.go", "package main\n")
    .file("app/page.txt", "Hello\n")
    .file("app/shop/shop.go", SHOP)
    .file("app/cmd/tool/main.go", TOOL)
    .file("app/cmd/unused/main.go", TOOL)
}

#[test]
fn stress_a_stripped_go_program_in_an_empty_image_selects_by_function() {
    let project = project(DOCKERFILE);
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(8);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    assert!(run.output().contains("a Go process panicked"), "{}", run.output());
    let (shop, lines) = ("app/shop/shop.go", ["in price", "in rate", "in idle"]);
    assert_eq!(lines.map(|line| hits(&project, shop, line)), [3, 1, 0].map(Some));
    assert_eq!(selected_by(&project, shop, "in rate"), "again memoised panic rate");
    assert_eq!(selected_by(&project, "app/main.go", "in route"), "again page panic");

    // They come with each of these edits.
    project.write("app/shop/shop_test.go", "package shop\n");
    project.write("app/main_test.go", "package main\n\nvar edited bool\n");
    let all = "again memoised page panic price rate stamp tool";
    for (file, from, to, expected) in [
        (shop, "base + 2", "base + 3", ["again panic price tool", "again price tool"]),
        (shop, "in idle", "STAMPED", [all, "stamp"]),
        ("app/page.txt", "Hello", "Bye", [all, "page"]),
    ] {
        assert_eq!(ran_and_failed(&project, file, from, to), expected, "{from}");
    }
    // It has no function, and yet it runs.
    project.write("app/shop/early.go", "package shop\n\nvar _ = Price()\n");
    assert_eq!(ran_and_failed(&project, shop, "in idle", "unused")[0], all);
}

#[test]
fn stress_a_go_program_without_counters_gets_advice() {
    let run = project(&DOCKERFILE.replace("-cover ", "")).test(&[]).passes(8);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    assert!(
        run.output().contains("add -cover to the `go build` that makes /app"),
        "{}",
        run.output()
    );
}
