use crate::{hits, ran_and_failed, selected_by, suite};

const INDEX: &str = r#"<?php
require __DIR__ . '/shop.php';
$routes = [
    '/price' => function () {
        return price() === 4 && defined('PREPENDED');
    },
    '/late' => function () {
        $GLOBALS['kept'] = $GLOBALS['twice'] = new Late();
        ob_start('filter');
        register_shutdown_function('after');
        return true;
    },
    '/fatal' => function () {
        register_shutdown_function(fn() => header('HTTP/1.1 200 OK'));
        fatal();
    },
    '/exhausted' => function () {
        register_shutdown_function(fn() => header('HTTP/1.1 200 OK'));
        str_repeat('in exhausted', 1 << 30);
    },
    '/cleared' => function () {
        price();
        function_exists('pcov\clear') && pcov\clear();
        return true;
    },
    '/killed' => function () {
        fastcgi_finish_request();
        posix_kill(getmypid(), 9);
    },
];
http_response_code(($routes[$_SERVER['REQUEST_URI']] ?? 'time')() ? 200 : 500);
"#;

const SHOP: &str = r#"<?php
function four() {
    return 4;
}
function price() {
    strlen('in price é');
    return four();
}
function after() {
    fastcgi_finish_request();
    usleep(100000);
    return 'in after';
}
function filter($text) {
    return $text . substr('in filter', 99);
}
function fatal() {
    throw new Exception('in fatal');
}
function idle() {
    return 'in idle';
}
class Late {
    function __destruct() {
        $this->note = 'in destructor';
    }
    public $note;
}
"#;

const FORKS: &str = "<?php require 'shop.php';
if (pcntl_fork()) pcntl_wait($status); else { echo price(); posix_kill(getmypid(), 9); }\n";

const FPM: &str =
    "[global]\nerror_log = /proc/self/fd/2\n[www]\nuser = www-data\nlisten = 127.0.0.1:9000
pm = static\npm.max_children = 1\n";

const NGINX: &str = "events {}\nhttp { server { listen 8000; location / {
    include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME /app/index.php;
    fastcgi_pass 127.0.0.1:9000; } } }\n";

fn project(prelude: &str) -> crate::Project {
    suite(&format!(
        r#"export const env = defineEnvironment({{ name: "php", services: {{ app: {{
            image: {{ type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends nginx php-fpm php-pcov\n" }},
            volumes: [{{ source: "app", target: "/app" }}], workdir: "/app",
            files: [{{ path: "/fpm.conf", content: {FPM:?} }}, {{ path: "/nginx.conf", content: {NGINX:?} }},
                {{ path: "/ini/own.ini", content: "auto_prepend_file=/app/first.php\nopcache.file_update_protection=0\n" }}],
            env: {{ PHP_INI_SCAN_DIR: ":/ini" }},
            command: "{prelude} nginx -c /nginx.conf; exec /usr/sbin/php-fpm* -F -y /fpm.conf",
            readyCheck: {{ type: "http", port: 8000 }}, coverage: php(),
        }} }} }});
        for (const name of ["price", "late", "fatal", "exhausted", "cleared", "killed"]) env.test(name, get(`http://app:8000/${{name}}`));
        env.test("script", async (ctx) => {{ expect((await ctx.exec("app", ["php", "job.php"])).stdout).toBe("4"); }});
        env.test("forks", async (ctx) => {{ expect((await ctx.exec("app", ["php", "forks.php"])).stdout).toBe("4"); }});
        env.test("unhooked", async (ctx) => {{ expect((await ctx.exec("app", ["php", "-n", "job.php"])).stdout).toBe("4"); }});"#
    ))
    .file("app/index.php", INDEX)
    .file("app/shop.php", SHOP)
    .file("app/first.php", "<?php const PREPENDED = 1;\n")
    .file("app/job.php", "<?php require 'shop.php'; echo four(); // No pcntl_fork().\n")
    .file("app/forks.php", FORKS)
}

#[test]
fn requests_report_to_their_very_end_or_are_unknown() {
    let project = project("");
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(9);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    assert!(run.output().contains("was killed before it reported"), "{}", run.output());
    let lines = ["return 4", "in after", "in filter", "in destructor", "in fatal", "in idle"];
    assert_eq!(
        lines.map(|line| hits(&project, "app/shop.php", line)),
        [2, 1, 1, 1, 1, 0].map(Some)
    );
    assert_eq!(
        selected_by(&project, "app/shop.php", "in price"),
        "cleared forks killed price unhooked"
    );
    assert_eq!(selected_by(&project, "app/shop.php", "in idle"), "cleared forks killed unhooked");
}

#[test]
fn stress_affected_runs_all_that_a_php_edit_breaks() {
    let project = project("");
    project.test(&[]).passes(9);
    for (file, from, to, expected) in [
        (
            "shop",
            "return 4",
            "return 5",
            ["cleared forks killed price script unhooked", "forks price script unhooked"],
        ),
        ("shop", "in filter", "filtered", ["cleared forks killed late unhooked", ""]),
        ("index", "=== 4", "=== 5", ["cleared killed price", "price"]),
    ] {
        assert_eq!(ran_and_failed(&project, &format!("app/{file}.php"), from, to), expected);
    }
}

#[test]
fn stress_many_requests_to_a_large_program_stay_under_the_cap() {
    let steps = "$step = 1;\n".repeat(60_000);
    let project =
        project("").file("app/first.php", &format!("<?php const PREPENDED = 1;\n{steps}"));
    let many = r#"env.test("many", async (ctx) => { for (let n = 0; n < 100; n++) await get("http://app:8000/price")(ctx); });"#;
    let suite = std::fs::read_to_string(project.path().join("forkspec/index.ts")).unwrap();
    project.write("forkspec/index.ts", &format!("{suite}\n{many}"));
    project.test(&["--coverage", ".forkspec/lcov"]).passes(10);
    assert_eq!(hits(&project, "app/shop.php", "return 4"), Some(102));
    assert_eq!(selected_by(&project, "app/shop.php", "in idle"), "cleared forks killed unhooked");
}

#[test]
fn stress_without_pcov_files_count_whole_and_the_run_says_so_once() {
    let project = project("phpdismod pcov;");
    let output = project.test(&[]).passes(9).output();
    assert_eq!(output.matches("lacks the PHP extension pcov").count(), 1, "{output}");
    assert_eq!(selected_by(&project, "app/shop.php", "in idle").split(' ').count(), 9);
    assert_eq!(selected_by(&project, "app/job.php", "echo"), "killed script unhooked");
}
