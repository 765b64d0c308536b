//! The parameters of a URL and the `PG*` variables, under libpq's names. No message repeats a value from either,
//! since a mistyped URL can have its password anywhere.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::base::{Error, ErrorKind, Result};

pub(super) type Parameters = BTreeMap<String, String>;

/// Each parameter that is honoured, its variable, and our default. The system's own keepalive would take two hours.
const HONOURED: [(&str, &str, &str); 24] = [
    ("host", "PGHOST", "localhost"),
    ("hostaddr", "PGHOSTADDR", ""),
    ("port", "PGPORT", "5432"),
    ("user", "PGUSER", ""),
    ("password", "PGPASSWORD", ""),
    ("dbname", "PGDATABASE", ""),
    ("options", "PGOPTIONS", ""),
    ("application_name", "PGAPPNAME", "pi-session-sqlite"),
    ("connect_timeout", "PGCONNECT_TIMEOUT", "10"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", ""),
    ("channel_binding", "PGCHANNELBINDING", ""),
    ("sslmode", "PGSSLMODE", "prefer"),
    ("sslrootcert", "PGSSLROOTCERT", ""),
    ("sslcert", "PGSSLCERT", ""),
    ("sslkey", "PGSSLKEY", ""),
    ("sslnegotiation", "PGSSLNEGOTIATION", ""),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", ""),
    ("keepalives", "", ""),
    ("keepalives_idle", "", "10"),
    ("keepalives_interval", "", "5"),
    ("keepalives_retries", "", "3"),
    ("tcp_user_timeout", "", "25000"),
    ("schema", "", ""),
];

/// Ignoring one of these would reach another server, or leave out a check that was asked for.
const UNSUPPORTED: [&str; 5] = ["service", "sslcrl", "sslcrldir", "require_auth", "requirepeer"];

/// Ignoring a near miss of one of these would do the same. Each has how many slips make a near miss.
const EASY_TO_MISSPELL: [(&str, usize); 3] = [("sslmode", 2), ("sslrootcert", 2), ("schema", 1)];

const AMBIGUOUS: &str =
    "its parts cannot be told apart. In a password, write / as %2F, ? as %3F and % as %25";

/// Those that are honoured and have a value.
pub(super) fn read(url: &str) -> Result<Parameters> {
    let mut parameters = parse(url.trim())?;
    for (key, variable, default) in HONOURED {
        let from_variable = (!variable.is_empty()).then(|| std::env::var(variable).ok()).flatten();
        let fallback = from_variable.filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned());
        parameters.entry(key.to_owned()).or_insert(fallback);
    }
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

fn parse(url: &str) -> Result<Parameters> {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| malformed("it must start with postgres:// or postgresql://"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<&str>, Vec<&str>) = servers
        .split(',')
        .map(|server| server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "")))
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    if database.contains('@') || !ports.iter().all(|port| port.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(malformed(AMBIGUOUS));
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let given =
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let mut parameters = Parameters::new();
    for (key, value) in given.into_iter().filter(|(_, value)| !value.is_empty()) {
        parameters.insert(key.to_owned(), decoded(value)?);
    }
    for setting in query.split('&').filter(|setting| !setting.is_empty()) {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        if let Some(mode) = implied_sslmode(key, value)? {
            parameters.entry("sslmode".to_owned()).or_insert_with(|| mode.to_owned());
        } else if key == "keepalives_count" {
            parameters.insert("keepalives_retries".to_owned(), decoded(value)?);
        } else if HONOURED.iter().any(|(name, ..)| *name == key) {
            parameters.insert(key.to_owned(), decoded(value)?);
        } else {
            require_harmless(key, value)?;
        }
    }
    Ok(parameters)
}

/// How node-postgres, Prisma and an older libpq spell it. An `sslmode` beside it wins.
fn implied_sslmode(key: &str, value: &str) -> Result<Option<&'static str>> {
    Ok(match (key, value) {
        ("ssl", "true" | "1" | "require" | "no-verify") | ("requiressl", "1") => Some("require"),
        ("ssl", "false" | "0") => Some("disable"),
        ("ssl", _) => return Err(malformed("`ssl` must be true or false. For more, use `sslmode`")),
        ("sslaccept", "strict") => Some("verify-full"),
        _ => None,
    })
}

/// For a parameter that is meant for some other client.
fn require_harmless(key: &str, value: &str) -> Result<()> {
    let lower = key.to_lowercase();
    let is_near =
        |(name, slips): &&(&str, usize)| lower.len() < 64 && strsim::osa_distance(name, &lower) <= *slips;
    if key.contains('@') || value.contains('@') {
        Err(malformed(AMBIGUOUS))
    } else if UNSUPPORTED.contains(&key) || (key, value) == ("gssencmode", "require") {
        Err(malformed(&format!("`{key}` is not supported, and ignoring it would not be safe")))
    } else if let Some((name, _)) = EASY_TO_MISSPELL.iter().find(is_near) {
        Err(malformed(&format!("`{key}` is unknown. Did you mean `{name}`?")))
    } else {
        Ok(())
    }
}

fn decoded(value: &str) -> Result<String> {
    let text = percent_decode_str(value).decode_utf8();
    Ok(text.map_err(|_| malformed("it is not UTF-8 once decoded. Write % as %25"))?.into_owned())
}

pub(super) fn malformed(why: &str) -> Error {
    ErrorKind::InvalidArgument.because(format!("Invalid PostgreSQL URL: {why}"))
}
