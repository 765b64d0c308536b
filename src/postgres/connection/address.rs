//! Where a store is: on which servers, and in which schema.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::hosts::Hosts;
use super::parameters::{self, Parameters};
use crate::base::{ErrorKind, Result, Text};
use crate::model::ConnectOptions;

const DEFAULT_SCHEMA: &str = "pi_sessions";
const MAX_SCHEMA_BYTES: usize = 63;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub(crate) struct Address {
    pub(super) hosts: Arc<Hosts>,
    pub schema: String,
    /// Whether the schema is likely the program's own: Prisma's URLs end in `?schema=public`.
    pub is_borrowed: bool,
    /// The URL without its password and settings.
    database: String,
}

impl Address {
    pub fn new(url: &str, options: &ConnectOptions, is_read_only: bool) -> Result<Self> {
        let mut parameters = parameters::read(url)?;
        let in_url = parameters.remove("schema").unwrap_or_else(|| DEFAULT_SCHEMA.to_owned());
        let is_borrowed = options.schema.is_none() && in_url == "public";
        let schema = options.schema.as_ref().map_or(in_url, Text::to_string);
        if !(1..=MAX_SCHEMA_BYTES).contains(&schema.len())
            || schema.contains('\0')
            || schema == "$user"
            || schema.starts_with("pg_")
        {
            return Err(ErrorKind::InvalidArgument
                .because("`schema` must be a name of 1 to 63 bytes that the server does not reserve"));
        }
        let database = url_of(&parameters);
        let hosts = Arc::new(Hosts::new(parameters, &options.root_certificates, is_read_only)?);
        Ok(Self { hosts, schema, is_borrowed, database })
    }

    pub fn in_default_schema(&self) -> Self {
        Self { schema: DEFAULT_SCHEMA.to_owned(), is_borrowed: false, ..self.clone() }
    }

    /// A URL of the store that has no password and no other setting.
    pub fn name(&self) -> String {
        if self.schema == DEFAULT_SCHEMA {
            return self.database.clone();
        }
        format!("{}?schema={}", self.database, encoded(&self.schema))
    }

    pub fn quoted_schema(&self) -> String {
        format!("\"{}\"", self.schema.replace('"', "\"\""))
    }
}

fn url_of(parameters: &Parameters) -> String {
    let get = |key| parameters.get(key).map_or("", String::as_str);
    let server = |(host, port): (&str, &str)| {
        let host = if host.contains(':') { format!("[{host}]") } else { encoded(host) };
        if port.is_empty() { host } else { format!("{host}:{port}") }
    };
    let servers: Vec<String> =
        get("host").split(',').zip(get("port").split(',').cycle()).map(server).collect();
    let login = if get("user").is_empty() { String::new() } else { encoded(get("user")) + "@" };
    format!("postgres://{login}{}/{}", servers.join(","), encoded(get("dbname")))
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
