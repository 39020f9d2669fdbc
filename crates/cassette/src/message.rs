//! Requests and responses as plain data. Some hold secrets, so none can be printed.

/// Names are in lower case.
pub type Headers = Vec<(String, Vec<u8>)>;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    /// Without its first slash.
    pub fn path(&self) -> &str {
        let place = self.url.split('?').next().unwrap_or_default();
        place.splitn(4, '/').nth(3).unwrap_or_default()
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        values(&self.headers).chain([self.url.as_bytes(), &self.body])
    }
}

impl Response {
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        values(&self.headers).chain([&self.body[..]])
    }
}

fn values(headers: &Headers) -> impl Iterator<Item = &[u8]> {
    headers.iter().map(|(_, value)| &value[..])
}

/// Every value of one header, joined as HTTP joins them.
pub fn header(headers: &Headers, name: &str) -> Option<String> {
    let found = headers.iter().filter(|(other, _)| other == name);
    let values: Vec<_> = found.map(|(_, value)| to_text(value)).collect();
    (!values.is_empty()).then(|| values.join(", "))
}

/// JavaScript holds a header's bytes as one character each.
pub fn to_text(value: &[u8]) -> String {
    value.iter().copied().map(char::from).collect()
}

pub fn from_text(value: &str) -> Vec<u8> {
    let bytes: Option<_> = value.chars().map(|char| u8::try_from(char).ok()).collect();
    bytes.unwrap_or_else(|| value.into())
}
