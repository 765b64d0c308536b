//! Choosing among a URL's hosts as libpq does, except that one which has failed is tried last from then on.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::{CancelToken, Client, Config};

use super::cancel;
use super::errors::Failure;
use super::parameters::{Parameters, malformed};
use super::tls::Tls;
use crate::base::Result;

/// However short the timeout is, a server that is working gets this long to answer.
pub(super) const MIN_ANSWER_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Hosts {
    list: Vec<Host>,
    /// It names no host.
    config: Config,
    tls: Tls,
    wanted: Wanted,
    is_shuffled: bool,
    failures: Mutex<HashMap<Target, Instant>>,
    /// When a server was last given up on.
    deserted: Mutex<Option<Instant>>,
}

struct Host {
    name: String,
    address: Option<IpAddr>,
    port: u16,
}

/// A host's place in the list, and one of its addresses.
pub(super) type Target = (usize, Option<IpAddr>);

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
    /// Our default for several hosts. While the primary is away, a standby's answers would look like lost writes.
    ReadWriteUnlessNoneIs,
}

impl Hosts {
    pub(super) fn new(mut parameters: Parameters, roots: &[String], is_read_only: bool) -> Result<Self> {
        let tls = Tls::new(&mut parameters, roots)?;
        let [names, addresses, ports, wanted, balance] =
            ["host", "hostaddr", "port", "target_session_attrs", "load_balance_hosts"]
                .map(|key| parameters.remove(key).unwrap_or_default());
        let hosts = list(&names, &addresses, &ports)?;
        let wanted = match wanted.as_str() {
            "" if hosts.len() > 1 && !is_read_only => Wanted::ReadWriteUnlessNoneIs,
            "" | "any" => Wanted::Any,
            "read-write" => Wanted::ReadWrite,
            "read-only" => Wanted::ReadOnly,
            "primary" => Wanted::Primary,
            "standby" => Wanted::Standby,
            "prefer-standby" => Wanted::PreferStandby,
            _ => return Err(malformed("invalid value for option `target_session_attrs`")),
        };
        let quoted = parameters
            .iter()
            .map(|(key, value)| format!("{key}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'")));
        let config = quoted.collect::<String>().parse().map_err(|error: tokio_postgres::Error| {
            malformed(&std::error::Error::source(&error).map_or_else(String::new, ToString::to_string))
        })?;
        let (is_shuffled, failures, deserted) = (balance == "random", Mutex::default(), Mutex::default());
        Ok(Self { list: hosts, config, tls, wanted, is_shuffled, failures, deserted })
    }

    /// The hosts share the time until `deadline`, and none gets more than `connect_timeout`.
    pub(super) async fn connect(&self, deadline: Instant) -> Result<(Client, Target), Failure> {
        let (mut second_best, mut last_fault) = (None, None);
        let hosts = self.in_order((0..self.list.len()).map(|host| (host, None)).collect());
        for (tried, &(host, _)) in hosts.iter().enumerate() {
            let left = u32::try_from(hosts.len() - tried).unwrap_or(u32::MAX);
            let share = (deadline.saturating_duration_since(Instant::now()) / left).max(MIN_ANSWER_TIME);
            let limit = self.config.get_connect_timeout().map_or(share, |own| share.min(*own));
            let targets = in_time(limit, self.addresses_of(host)).await.unwrap_or_else(|fault| {
                last_fault = Some(fault);
                Vec::new()
            });
            for target in self.in_order(targets) {
                match in_time(limit, self.try_target(target)).await {
                    Ok((client, true)) => {
                        self.failures.lock().retain(|&failed, _| failed != target && failed != (host, None));
                        return Ok((client, target));
                    }
                    Ok((client, false)) => second_best = second_best.or(Some((client, target))),
                    Err(fault @ (Failure::Lost(_) | Failure::Transient(_))) => last_fault = Some(fault),
                    Err(refusal) => return Err(refusal),
                }
                self.note_failure(target);
            }
            self.note_failure((host, None));
        }
        match (second_best, self.wanted, last_fault) {
            (Some(found), Wanted::PreferStandby, _) | (Some(found), Wanted::ReadWriteUnlessNoneIs, None) => Ok(found),
            (None, _, Some(fault)) => Err(fault),
            _ => Err(Failure::Lost("no host that answers is of the kind that `target_session_attrs` asks for, which for several hosts is one that takes writes".into())),
        }
    }

    pub(super) async fn cancel(&self, (index, address): Target, token: CancelToken) -> io::Result<()> {
        let (Host { name, port, .. }, tls) = (&self.list[index], self.tls.connector());
        if let Some(address) = address {
            cancel::request(token, tokio::net::TcpStream::connect((address, *port)).await?, tls, name).await;
        } else {
            #[cfg(unix)]
            cancel::request(
                token,
                tokio::net::UnixStream::connect(format!("{name}/.s.PGSQL.{port}")).await?,
                tls,
                name,
            )
            .await;
        }
        Ok(())
    }

    /// For a server that has gone silent or takes no writes. No connection that is open now is to be used again.
    pub(super) fn desert(&self, target: Target) {
        self.note_failure(target);
        self.note_failure((target.0, None));
        *self.deserted.lock() = Some(Instant::now());
    }

    pub(super) fn has_deserted_since(&self, time: Instant) -> bool {
        *self.deserted.lock() > Some(time)
    }

    fn note_failure(&self, target: Target) {
        self.failures.lock().insert(target, Instant::now());
    }

    fn in_order(&self, mut targets: Vec<Target>) -> Vec<Target> {
        if self.is_shuffled {
            fastrand::shuffle(&mut targets);
        }
        let failures = self.failures.lock();
        targets.sort_by_key(|target| failures.get(target));
        targets
    }

    async fn addresses_of(&self, index: usize) -> Result<Vec<Target>, Failure> {
        let host = &self.list[index];
        if host.address.is_some() || host.is_socket() {
            return Ok(vec![(index, host.address)]);
        }
        let found = tokio::net::lookup_host((host.name.as_str(), host.port)).await;
        let found = found.map_err(|error| Failure::Lost(format!("error connecting to server: {error}")))?;
        Ok(found.map(|address| (index, Some(address.ip()))).collect())
    }

    /// Also tells whether the server is of the kind that is wanted.
    async fn try_target(&self, (index, address): Target) -> Result<(Client, bool), Failure> {
        const KIND: &str = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only') = 'on'";
        let (host, mut config) = (&self.list[index], self.config.clone());
        config.host(&host.name).port(host.port);
        match address {
            Some(address) => config.hostaddr(address),
            None => config.ssl_mode(SslMode::Disable).ssl_negotiation(SslNegotiation::Postgres),
        };
        let (client, socket) = match config.connect(self.tls.connector()).await {
            Err(error) if self.tls.is_optional && address.is_some() && may_be_about_tls(&error) => {
                let plain = config.ssl_mode(SslMode::Disable).connect(self.tls.connector()).await;
                plain.map_err(|second| if may_be_about_tls(&second) { error } else { second })?
            }
            first => first?,
        };
        tokio::spawn(socket);
        if self.wanted == Wanted::Any {
            return Ok((client, true));
        }
        let kind = client.query_typed_one(KIND, &[]).await?;
        let (is_standby, is_read_only): (bool, bool) = (kind.try_get(0)?, kind.try_get(1)?);
        let is_wanted = match self.wanted {
            Wanted::Standby | Wanted::PreferStandby => is_standby,
            Wanted::Primary => !is_standby,
            Wanted::ReadOnly => is_read_only,
            _ => !is_read_only,
        };
        Ok((client, is_wanted))
    }
}

impl Host {
    fn is_socket(&self) -> bool {
        cfg!(unix) && self.name.starts_with('/')
    }
}

fn list(names: &str, addresses: &str, ports: &str) -> Result<Vec<Host>> {
    let [names, addresses, ports] = [names, addresses, ports].map(|list| list.split(',').collect::<Vec<_>>());
    let count = names.len().max(addresses.len());
    if [&names, &addresses, &ports].iter().any(|list| ![1, count].contains(&list.len())) {
        return Err(malformed("`host`, `hostaddr` and `port` must each be one value, or one for every host"));
    }
    let host = |index: usize| {
        let [name, address, port] = [&names, &addresses, &ports]
            .map(|list| Some(list[index % list.len()]).filter(|value| !value.is_empty()));
        let invalid = |option| malformed(&format!("invalid value for option `{option}`"));
        Ok(Host {
            name: name.unwrap_or("localhost").to_owned(),
            address: address.map(str::parse).transpose().map_err(|_| invalid("hostaddr"))?,
            port: port.map_or(Ok(5432), str::parse).map_err(|_| invalid("port"))?,
        })
    };
    (0..count).map(host).collect()
}

/// The handshake has failed, or `pg_hba.conf` has no line for such a connection.
fn may_be_about_tls(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || error.to_string().contains("TLS handshake")
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(Failure::silence()))
}
