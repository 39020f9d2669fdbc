use crate::project::Project;

#[test]
fn what_docker_would_refuse_is_refused_with_its_place() {
    let project = Project::empty();
    let refusal = |(services, more): (&str, &str)| {
        let source = format!(
            r#"import {{ defineEnvironment, defineFake }} from "forkspec";
const service = (more) => ({{ image: {{ type: "registry", reference: "forkspec/debian" }}, ...more }});
const fakes = {{ pay: defineFake({{ name: "f", hostnames: ["pay.test"], handler: () => new Response() }}) }};
export const env = defineEnvironment({{ name: "e", services: {{ {services} }}, {more} }});
export default env.project();"#
        );
        project.write("forkspec/index.ts", &source);
        let error = project.run(&["list"]).exits(2).stderr;
        let lines = error[error.find("x ").unwrap()..].lines();
        Vec::from_iter(lines.filter(|it| it.starts_with("x ") || it.contains("help:"))).join("\n")
    };
    let on = |network: &str| format!("service({{ networks: {{ {network} }} }})");
    let twins = format!("a: {0}, b: {0}", on("n: { address: '10.1.0.2' }"));
    let outside = format!("a: {}", on("n: { address: '10.2.0.2', subnet: '10.1.0.0/24' }"));
    let overlap =
        format!("a: {}", on("m: { subnet: '10.1.0.0/16' }, n: { subnet: '10.1.2.0/24' }"));
    let refusals = [
        (
            "a: service({ publish: [80] }), b: service({ publish: [{ port: 80, address: '127.0.0.1' }] })",
            "",
        ),
        ("a: service({ replicas: 3, publish: [{ port: [80, 81], target: 80 }] })", ""),
        ("a: service({ publish: [7999] })", "fakes"),
        (&twins, ""),
        (&outside, ""),
        (&overlap, ""),
        ("a: service({ links: { db: 'b' } })", ""),
        ("", "fakes, allowedHosts: ['pay.test']"),
    ];
    insta::assert_snapshot!(refusals.map(refusal).join("\n"));
}
