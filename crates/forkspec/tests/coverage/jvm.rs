use crate::{Project, hits, ran_and_failed, selected_by, suite};

/// The shop is a jar inside a jar, as in Spring Boot. The tool is a folder of classes.
const DOCKERFILE: &str = r#"FROM forkspec/debian AS debian
RUN apt-get update && apt-get install -y --no-install-recommends default-jdk-headless
FROM debian AS build
COPY app /src
RUN cd /src && javac -d /all *.java */*.java && mkdir -p /fat/BOOT-INF/lib /out/tool \
 && grep -c STAMPED shop/Shop.java > /all/shop/stamp.txt; jar cf /fat/BOOT-INF/lib/shop.jar -C /all shop \
 && cp /all/Launcher*.class /fat && jar cf0e /out/app.jar Launcher -C /fat . && cp -r /all/tool /out/tool
FROM debian
COPY --from=build /out /app
USER nobody
"#;

/// Its loader sees nothing but `java.*`, as in OSGi, and doesn't name the classes that it defines.
const LAUNCHER: &str = r#"import java.util.*;
import java.util.zip.*;

public class Launcher {
  public static void main(String[] args) throws Exception {
    var entries = new HashMap<String, byte[]>();
    var nested = new ZipInputStream(Launcher.class.getResourceAsStream("/BOOT-INF/lib/shop.jar"));
    for (ZipEntry entry; (entry = nested.getNextEntry()) != null; ) entries.put(entry.getName(), nested.readAllBytes());
    System.setProperty("stamp", new String(entries.get("shop/stamp.txt")).trim());
    var loader = new ClassLoader(null) {
      public Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.startsWith("java.")) return Class.forName(name, false, null);
        var bytes = entries.get(name.replace('.', '/') + ".class");
        return findLoadedClass(name) != null ? findLoadedClass(name) : defineClass(null, bytes, 0, bytes.length);
      }
    };
    loader.loadClass("shop.Server").getMethod("serve").invoke(null);
  }
}
"#;

const SERVER: &str = r#"package shop;

import java.io.*;
import java.util.Map;
import java.util.function.BooleanSupplier;

public class Server {
  public static void serve() throws IOException {
    Map<String, BooleanSupplier> routes = Map.of(
        "/price", () -> {
          return Shop.price() == 4;
        },
        "/refusal", () -> {
          try {
            return Shop.refuse(null) < 0;
          } catch (NullPointerException expected) {
            return "in route" != null;
          }
        },
        "/limit", () -> Limits.MOST == 10,
        "/loads", () -> new Limits() != null,
        "/stamp", () -> System.getProperty("stamp").equals("0"));
    var listener = new java.net.ServerSocket(8000);
    while (true) {
      try (var client = listener.accept()) {
        var lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
        var route = routes.getOrDefault(lines.readLine().split(" ")[1], () -> true);
        while (!lines.readLine().isEmpty()) {}
        var status = new StringBuilder(route.getAsBoolean() ? "HTTP/1.1 200" : "HTTP/1.1 500");
        client.getOutputStream().write((status + " X\r\nConnection: close\r\n\r\n").getBytes());
      }
    }
  }
}
"#;

const SHOP: &str = r#"package shop;

class Shop {
  static int price() {
    int sum = 0;
    while (sum < 2) {
      switch (sum) {
        case 0, 1, 2 -> sum++;
        default -> throw new IllegalStateException("in price é");
      }
    }
    return sum + 2;
  }

  static int refuse(String text) {
    return text.length() + "in refuse".length();
  }

  static String idle() {
    return "in idle";
  }
}
"#;

const TOOL: &str = r#"package tool;

public class Tool {
  public static void main(String[] args) {
    if (args.length > 0) halt();
  }

  static void halt() {
    Runtime.getRuntime().halt("in halt".length());
  }
}
"#;

fn project(dockerfile: &str) -> Project {
    suite(
        r#"export const env = defineEnvironment({ name: "jvm", services: { app: {
            image: { type: "dockerfile", path: "Dockerfile" }, env: { JAVA_TOOL_OPTIONS: "-Xmx64m" },
            command: ["java", "-jar", "/app/app.jar"], readyCheck: { type: "http", port: 8000 }, coverage: jvm(),
        } } });
        for (const name of ["price", "refusal", "limit", "loads", "stamp"]) env.test(name, get(`http://app:8000/${name}`));
        const run = (command, exitCode) => async (ctx) => { expect(await ctx.exec("app", command)).toMatchObject({ exitCode }); };
        env.test("tool", run("java -cp /app/tool tool.Tool", 0));
        env.test("halt", run("java -cp /app/tool tool.Tool now", 7));
        env.test("unhooked", run("env -i java -cp /app/tool tool.Tool", 0));"#,
    )
    .file("Dockerfile", dockerfile)
    .file("app/Launcher.java", LAUNCHER)
    .file("app/shop/Server.java", SERVER)
    .file("app/shop/Shop.java", SHOP)
    .file("app/shop/Limits.java", "package shop;\nclass Limits { static final int MOST = 10; }\n")
    .file("app/shop/Unused.java", "package shop;\nclass Unused { int one() { return 1; } }\n")
    .file("app/tool/Tool.java", TOOL)
}

#[test]
fn stress_nested_jars_and_folders_of_classes_select_by_method() {
    let project = project(DOCKERFILE);
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(8);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    let shop = "app/shop/Shop.java";
    assert_eq!(["in refuse", "in idle"].map(|line| hits(&project, shop, line)), [1, 0].map(Some));
    for (file, marker, tests) in [
        (shop, "in refuse", "refusal"),
        ("app/shop/Server.java", "in route", "refusal"),
        ("app/tool/Tool.java", "in halt", "halt unhooked"),
    ] {
        assert_eq!(selected_by(&project, file, marker), tests, "{marker}");
    }

    // It comes with each of these edits, and is not compiled.
    project.write("app/test/unit/ShopTest.java", "class ShopTest {}\n");
    let all = "halt limit loads price refusal stamp tool unhooked";
    for (file, from, to, expected) in [
        (shop, "sum + 2", "((java.util.function.IntSupplier) () -> 5).getAsInt()", ["price"; 2]),
        ("app/tool/Tool.java", "in halt", "longer text", ["halt unhooked", "halt"]),
        ("app/shop/Unused.java", "1", "2", ["", ""]),
        (shop, "in idle", "STAMPED", [all, "stamp"]),
        ("app/shop/Limits.java", "10", "11", [all, "limit"]),
    ] {
        assert_eq!(ran_and_failed(&project, file, from, to), expected, "{from}");
    }
}

#[test]
fn stress_a_jvm_that_takes_no_agent_still_starts() {
    let dockerfile =
        DOCKERFILE.replace("USER", "RUN rm /usr/lib/jvm/default-java/lib/libinstrument.so\nUSER");
    let run = project(&dockerfile).test(&[]).passes(8);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
    assert!(
        run.output().contains("lacks a JVM with the module java.instrument"),
        "{}",
        run.output()
    );
}
