//! Reading an image's configuration.

use std::time::SystemTime;

use forkspec_model::lifecycle::HealthTimes;
use serde::Deserialize;
use serde_json::{Map, Result, Value};

use crate::image::{Image, ImageConfig, StoredImage, in_shell};

pub fn parse(id: &str, json: &[u8]) -> Result<StoredImage> {
    let whole: Value = serde_json::from_slice(json)?;
    // Any field may be missing, null or empty.
    let given = &whole["config"];
    let list =
        |field: &Value| Option::<Vec<String>>::deserialize(field).map(Option::unwrap_or_default);
    let text = |field: &Value| {
        Option::<String>::deserialize(field).map(|it| it.filter(|it| !it.is_empty()))
    };
    let pair =
        |entry: &String| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));

    let number = |name: &str| given["Healthcheck"][name].as_u64().filter(|&value| value > 0);
    let milliseconds = |name: &str| number(name).map(|nanoseconds| nanoseconds / 1_000_000);
    let keys = |name: &str| given[name].as_object().into_iter().flat_map(Map::keys);
    let mut exposed_ports: Vec<u16> = keys("ExposedPorts")
        .filter_map(|port| port.trim_end_matches("/tcp").parse().ok())
        .collect();
    exposed_ports.sort_unstable();

    let shell = list(&given["Shell"])?;
    let config = ImageConfig {
        entrypoint: list(&given["Entrypoint"])?,
        cmd: list(&given["Cmd"])?,
        env: list(&given["Env"])?.iter().filter_map(pair).collect(),
        user: text(&given["User"])?,
        workdir: text(&given["WorkingDir"])?,
        healthcheck: match list(&given["Healthcheck"]["Test"])?.split_first() {
            Some((kind, argv)) if kind == "CMD" => Some(argv.to_vec()),
            Some((kind, line)) if kind == "CMD-SHELL" => Some(in_shell(&shell, line.join(" "))),
            _ => None,
        },
        health_times: HealthTimes {
            interval_ms: milliseconds("Interval"),
            timeout_ms: milliseconds("Timeout"),
            start_period_ms: milliseconds("StartPeriod"),
            start_interval_ms: milliseconds("StartInterval"),
            retries: number("Retries"),
        },
        exposed_ports,
        volumes: keys("Volumes").cloned().collect(),
        stop_signal: text(&given["StopSignal"])?,
    };
    Ok(StoredImage {
        image: Image { id: id.into(), config },
        architecture: text(&whole["architecture"])?.unwrap_or_default(),
        triggers: list(&given["OnBuild"])?,
        made: Some(SystemTime::now()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inspect(config: Value) -> Result<StoredImage> {
        parse("1", json!({ "config": config }).to_string().as_bytes())
    }

    #[test]
    fn each_field_is_read() {
        let stored = inspect(json!({
            "Entrypoint": ["run"], "Cmd": ["app"], "Env": ["A=b=c"], "User": "ada",
            "WorkingDir": "/app", "StopSignal": "SIGINT", "Shell": ["bash", "-c"],
            "Healthcheck": { "Test": ["CMD-SHELL", "true"], "Interval": 2_000_000, "Retries": 0 },
            "OnBuild": ["COPY . ."], "ExposedPorts": { "443/tcp": {}, "53/udp": {}, "80": {} },
            "Volumes": { "/data": {} },
        }));
        let StoredImage { image, triggers, .. } = stored.unwrap();
        let expected = json!({
            "entrypoint": ["run"], "cmd": ["app"], "env": [["A", "b=c"]], "user": "ada",
            "workdir": "/app", "stop_signal": "SIGINT", "healthcheck": ["bash", "-c", "true"],
            "health_times": HealthTimes { interval_ms: Some(2), ..HealthTimes::default() },
            "exposed_ports": [80, 443], "volumes": ["/data"],
        });
        assert_eq!((json!(image.config), triggers), (expected, vec!["COPY . .".into()]));
    }

    #[test]
    fn a_field_may_be_absent_but_not_of_another_type() {
        for config in [json!(null), json!({ "Cmd": null, "User": "", "OnBuild": [] })] {
            let StoredImage { image, triggers, .. } = inspect(config).unwrap();
            assert_eq!((image.config, triggers), (ImageConfig::default(), vec![]));
        }
        assert!(inspect(json!({ "Cmd": "app" })).is_err());
    }
}
