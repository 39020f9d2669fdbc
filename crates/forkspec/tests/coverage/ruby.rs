use crate::{hits, ran_and_failed, selected_by, suite};

const APP: &str = r#"require "bootsnap"
Bootsnap.setup(cache_dir: "/tmp/cache", development_mode: false)
require "erb"
require "socket"
require_relative "shop"
require_relative "rules"

def answer(path)
  case path
  when "/price" then Shop.price == 4
  when "/rate" then Thread.new { Shop.rate }.value == 2
  when "/page" then ERB.new(File.read("page.erb")).result.include?("Hello")
  when "/source" then File.read("rules.rb").include?("a comment")
  when "/twice" then 2.times { load "./twice.rb" }
  when "/forked" then Process.wait(fork { Shop.forked; exit! })
  when "/killed" then Process.wait(fork { Process.kill(:KILL, Process.pid) })
  else true
  end
end

server = TCPServer.new(8000)
fork do
  loop do
    client = server.accept
    path = client.gets.to_s.split[1]
    nil until client.gets.to_s.strip.empty?
    client.write("HTTP/1.1 #{answer(path) ? 200 : 500} X\r\nConnection: close\r\n\r\n")
    client.close
  end
end
sleep
"#;

const SHOP: &str = r#"module Shop
  def self.price
    note "in price é"
    2 + 2
  end

  def self.rate
    @rate ||= slow_rate
  end

  def self.slow_rate
    note "in rate"
    1 + 1
  end

  def self.forked
    note "in forked"
  end

  def self.idle
    note "in idle"
  end

  def self.note(text) = text

  at_exit do
    note "at exit"
  end
end
"#;

fn project() -> crate::Project {
    suite(
        r#"export const env = defineEnvironment({ name: "ruby", services: { app: {
            image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends ruby ruby-bootsnap\n" },
            volumes: [{ source: "app", target: "/app" }], workdir: "/app", user: "www-data",
            command: ["ruby", "app.rb"], readyCheck: { type: "http", port: 8000 }, coverage: ruby(),
        } } });
        for (const name of ["price", "page", "source", "twice", "forked", "killed"]) env.test(name, get(`http://app:8000/${name}`));
        const parent = env.test("rate", get("http://app:8000/rate"));
        env.test("memoised", { dependsOn: parent }, get("http://app:8000/rate"));
        const run = (...command) => async (ctx) => { expect(await ctx.exec("app", command)).toMatchObject({ exitCode: 0, stderr: "" }); };
        env.test("script", run("ruby", "-we", `require './shop'; exec 'ruby', '-e', 'require "./shop"; Shop.price'`));
        env.test("unhooked", run("env", "RUBYOPT=", "ruby", "rules.rb"));
        env.test("own", run("ruby", "-e", "Coverage.start; load './rules.rb'; exit Coverage.result.any?"));"#,
    )
    .file("app/app.rb", APP)
    .file("app/shop.rb", SHOP)
    .file("app/rules.rb", "# a comment\ndef rule\n  puts 'in rule'\nend\n")
    .file("app/twice.rb", "def twice\n  puts 'in twice'\nend\n")
    .file("app/page.erb", "Hello <%= 1 + 1 %>\n")
}

#[test]
fn forks_threads_templates_and_scripts_report_or_are_unknown() {
    let project = project();
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(11);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    for reason in ["was killed before it reported", "has taken over Ruby's Coverage"] {
        assert!(run.output().contains(reason), "{}", run.output());
    }
    let lines = ["in price", "in rate", "in forked", "in idle", "at exit"];
    assert_eq!(lines.map(|line| hits(&project, "app/shop.rb", line)), [2, 1, 1, 0, 1].map(Some));
    for (file, marker, tests) in [
        ("app/shop.rb", "in price", "killed own price script"),
        ("app/rules.rb", "in rule", "killed own source unhooked"),
        ("app/twice.rb", "in twice", "killed own twice"),
        ("app/page.erb", "Hello", "killed own page"),
    ] {
        assert_eq!(selected_by(&project, file, marker), tests, "{marker}");
    }
}

#[test]
fn stress_affected_runs_all_that_a_ruby_edit_breaks() {
    let project = project();
    project.test(&[]).passes(11);
    for (file, from, to, expected) in [
        ("app/shop.rb", "2 + 2", "2 + 3", ["killed own price script", "price"]),
        ("app/shop.rb", "1 + 1", "1 * 2", ["killed memoised own rate", ""]),
        ("app/shop.rb", "in idle", "unused", ["killed own", ""]),
        ("app/page.erb", "Hello", "Bye", ["killed own page", "page"]),
        ("app/rules.rb", "a comment", "more", ["killed own source unhooked", "source"]),
    ] {
        assert_eq!(ran_and_failed(&project, file, from, to), expected, "{from}");
    }
}

const SINATRA: &str = r#"require "sinatra"
get "/inline" do
  erb :note
end
get "/letter" do
  <<TEXT
#{status 200 + 0} in letter
TEXT
end
get "/plain" do
  <<~TEXT
    in plain
  TEXT
end
__END__
@@ note
<% status 200 %>
"#;

#[test]
fn stress_a_classic_sinatra_app_selects_by_route() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "sinatra", services: { app: {
            image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends ruby ruby-bootsnap\nRUN apt-get install -y --no-install-recommends ruby-sinatra ruby-rackup ruby-webrick\n" },
            volumes: [{ source: "app", target: "/app" }], workdir: "/app", env: { APP_ENV: "production" },
            command: ["ruby", "app.rb", "-p", "8000"], ports: [8000], coverage: ruby(),
        } } });
        for (const name of ["inline", "letter", "plain"]) env.test(name, get(`http://app:8000/${name}`));"#,
    )
    .file("app/app.rb", SINATRA);
    project.test(&[]).passes(3);
    for (from, to, expected) in [
        ("200 + 0", "200 + 300", ["letter"; 2]),
        ("in plain", "other words", ["plain", ""]),
        ("200 %>", "500 %>", ["inline letter plain", "inline"]),
    ] {
        assert_eq!(ran_and_failed(&project, "app/app.rb", from, to), expected, "{from}");
    }
}
