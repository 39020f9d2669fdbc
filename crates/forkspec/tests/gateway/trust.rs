use crate::project::Project;

const GO: &str = r#"
package main
import ("io"; "net/http"; "os")
func main() {
    response, err := http.Get(os.Args[1])
    if err != nil { panic(err) }
    io.Copy(os.Stdout, response.Body)
}
"#;

const JAVA: &str = r#"
import java.net.http.*;
public class Get {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(java.net.URI.create(args[0])).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"#;

/// Alpine's programs read /etc/ssl/cert.pem, and newer JDKs keep their own PKCS #12 store.
const DOCKERFILE: &str = r#"
FROM forkspec/debian AS go
RUN apt-get update && apt-get install -y --no-install-recommends golang-go
COPY get.go /
RUN go build -o /get /get.go

FROM forkspec/debian AS debian
RUN apt-get update && apt-get install -y --no-install-recommends default-jdk-headless
RUN apt-get install -y --no-install-recommends ca-certificates curl openssl python3-requests
COPY --from=go /get /usr/local/bin/go-get
COPY Get.java /
RUN javac /Get.java && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=own -keyout /own.key -out /own.pem

FROM debian AS alpine
RUN mv /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem && cd /usr/lib/jvm/default-java/lib/security && rm cacerts \
 && keytool -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE \
      -importcert -noprompt -alias own -file /own.pem -storetype PKCS12 -storepass changeit -keystore cacerts \
 && rm -r /etc/ssl/certs && cp /own.pem /bundle.pem
"#;

#[test]
fn common_clients_accept_the_ca_and_the_host_does_not_get_it() {
    let project = Project::suite(
        r#"
        import { defineFake } from "forkspec";
        const idle = (image, more) => ({ image, command: ["sleep", "infinity"], ...more });
        const built = (target) => ({ type: "dockerfile", path: "Dockerfile", target });
        export const env = defineEnvironment({
          name: "trust",
          services: {
            debian: idle(built("debian"), { user: "nobody" }),
            alpine: idle(built("alpine"), { env: { REQUESTS_CA_BUNDLE: "/bundle.pem" } }),
            node: idle({ type: "registry", reference: "forkspec/node" }),
          },
          fakes: { api: defineFake({ name: "api", hostnames: ["api.example.test"], handler: () => new Response("faked") }) },
        });
        const url = "https://api.example.test/";
        const clients = {
          curl: `curl -sS ${url}`,
          "curl with a client certificate": `curl -sS --cert /own.pem --key /tmp/key ${url}`,
          requests: `python3 -c 'import requests; print(requests.get("${url}").text, end="")'`,
          urllib: `python3 -c 'from urllib.request import *; print(urlopen("${url}").read().decode(), end="")'`,
          go: `go-get ${url}`,
          "go with no variables": `env -i /usr/local/bin/go-get ${url}`,
          java: `java -cp / Get ${url}`,
        };
        const faked = { stdout: "faked", stderr: "", exitCode: 0 };
        for (const service of ["debian", "alpine"]) {
          env.test(service, async (ctx) => {
            await ctx.exec(service, "install -m 644 /own.key /tmp/key", { user: "root" });
            for (const [name, command] of Object.entries(clients)) expect(await ctx.exec(service, command), name).toEqual(faked);
            expect((await ctx.exec(service, `curl -sS --cacert /own.pem --capath /tmp ${url}`)).exitCode, "with another CA").toBe(60);
          });
        }
        env.test("what an image trusted stays", async (ctx) => {
          expect(await ctx.exec("alpine", `curl -sS --cacert /etc/ssl/cert.pem ${url}`)).toEqual(faked);
          expect((await ctx.exec("alpine", "openssl verify -CAfile /bundle.pem /own.pem")).exitCode).toBe(0);
          const listed = await ctx.exec("alpine", "keytool -list -v -cacerts -storepass changeit");
          expect(listed.stdout).toContain("Owner: CN=own");
          expect(listed.stdout).toContain("Owner: CN=forkspec environment CA");
        });
        env.test("node", async (ctx) => {
          const script = `fetch("${url}").then((r) => r.text()).then((text) => process.stdout.write(text))`;
          expect(await ctx.exec("node", ["node", "-e", script])).toEqual(faked);
        });
        "#,
    )
    .file("Dockerfile", DOCKERFILE)
    .file("get.go", GO)
    .file("Get.java", JAVA);
    let host_bundle = || std::fs::read("/etc/ssl/certs/ca-certificates.crt").unwrap();
    let before = host_bundle();
    project.test(&[]).passes(4);
    assert!(host_bundle() == before && !std::path::Path::new("/etc/forkspec").exists());
}
