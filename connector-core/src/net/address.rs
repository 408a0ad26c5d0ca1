//! Which addresses may be called.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ipnet::IpNet;
use reqwest::dns::{Name, Resolve, Resolving};
use tokio::net::lookup_host;
use url::{Host, Url};

use crate::{Error, Result};

/// Reads the address in the setting `key`. An error never quotes it, since it may hold a credential.
pub(crate) fn parse_url(key: &str, text: &str) -> Result<Url> {
    let wrong = |cause: &str| Error::setting(key, format!("{cause}; write it like https://host.example/path"));
    let url = Url::parse(text).map_err(|error| wrong(&format!("this is not a web address ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(wrong("the address must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        let hint = "a user name or password in an address would be stored and shown in the clear; take it out, \
                    and give it as `authentication: { kind: basic, username: ..., password: ... }`";
        return Err(Error::setting(key, hint));
    }
    Ok(url)
}

/// Sets a query parameter, in place of any that has its name. The rest of the query stays as it was written.
pub(crate) fn set_parameter(url: &mut Url, name: &str, value: &str) {
    set_parameters(url, name, &[value]);
}

/// The same, with the name once for each value.
pub(super) fn set_parameters(url: &mut Url, name: &str, values: &[impl AsRef<str>]) {
    // Some servers do not take `+` for a space.
    let encode =
        |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
    let pair = |value: &str| format!("{}={}", encode(name).replace("%24", "$"), encode(value));
    let ours = Vec::from_iter(values.iter().map(|value| pair(value.as_ref()))).join("&");
    let other = |pair: &&str| url::form_urlencoded::parse(pair.as_bytes()).any(|(key, _)| key != name);
    let pairs: Vec<&str> = url.query().unwrap_or_default().split('&').filter(other).chain([ours.as_str()]).collect();
    url.set_query(Some(&pairs.join("&")));
}

/// The scheme, host and port: all of an address that is sure to hold no credential.
pub(super) fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Why an address is not called.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refused {
    #[error(
        "its address is link-local, where cloud machines keep their own credentials; \
         use another address, or have the deployment allow link-local addresses"
    )]
    LinkLocal,
    #[error(
        "a tenant chose its address, and that or its proxy's is loopback or private; use a public address, \
         or have the deployment's administrator save the pipeline or add the range to CONNECTOR_TENANT_NETWORKS"
    )]
    Private,
    #[error(
        "credentials would go over plain HTTP to an address or a proxy that is not known to be private; \
         use https://, or set `allow_plain_http: true`"
    )]
    PlainHttp,
}

/// The addresses that one request may go to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Reach {
    pub(super) allow_link_local: bool,
    /// If a tenant chose the address: the private ranges that tenants may call.
    pub(super) tenant_networks: Option<Arc<[IpNet]>>,
    /// The request has credentials, and is not encrypted.
    pub(super) only_private: bool,
}

impl Reach {
    fn check(&self, ip: IpAddr) -> Result<(), Refused> {
        let ip = unwrapped(ip);
        let is_barred = |allowed: &Arc<[IpNet]>| !allowed.iter().any(|range| range.contains(&ip));
        match is_among(&PRIVATE, ip) {
            _ if !self.allow_link_local && is_among(&LINK_LOCAL, ip) => Err(Refused::LinkLocal),
            true if self.tenant_networks.as_ref().is_some_and(is_barred) => Err(Refused::Private),
            false if self.only_private => Err(Refused::PlainHttp),
            _ => Ok(()),
        }
    }

    /// Judges an address that is written as a number. Names are judged as they are resolved.
    pub(super) fn check_literal(&self, url: &Url) -> Result<(), Refused> {
        match url.host() {
            Some(Host::Ipv4(ip)) => self.check(ip.into()),
            Some(Host::Ipv6(ip)) => self.check(ip.into()),
            _ => Ok(()),
        }
    }

    /// Judges a name that a proxy will resolve, by what it resolves to here. The proxy may pick any of those.
    pub(super) async fn check_behind_proxy(&self, url: &Url, timeout: Duration) -> Result<(), Refused> {
        let Some(name) = url.domain().filter(|_| self.only_private || self.tenant_networks.is_some()) else {
            return Ok(());
        };
        match tokio::time::timeout(timeout, lookup_host((name, 0))).await {
            Ok(Ok(mut resolved)) => resolved.try_for_each(|address| self.check(address.ip())),
            _ if self.only_private => Err(Refused::PlainHttp),
            _ => Ok(()),
        }
    }

    /// Keeps the addresses that may be called. Local names often have a link-local address beside their real one.
    fn permitted(&self, resolved: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, Refused> {
        let (kept, refused): (Vec<_>, Vec<_>) = resolved.partition(|address| self.check(address.ip()).is_ok());
        match refused.first().filter(|_| kept.is_empty()) {
            Some(address) => self.check(address.ip()).map(|()| kept),
            None => Ok(kept),
        }
    }
}

/// Judges the very addresses that will be connected to, so a name cannot change its answer after the check.
impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.clone();
        Box::pin(async move { Ok(Box::new(reach.permitted(lookup_host((name.as_str(), 0)).await?)?.into_iter()) as _) })
    }
}

/// AWS serves its link-local metadata at that unique-local address as well.
static LINK_LOCAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| ranges("169.254.0.0/16 fe80::/10 fd00:ec2::254/128"));

/// What the internet does not route, less the ranges that are kept for documentation.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges(
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 \
         198.18.0.0/15 224.0.0.0/3 ::/127 fc00::/7 fe80::/9 ff00::/8",
    )
});

fn ranges(list: &str) -> Vec<IpNet> {
    list.split_whitespace().map(|range| range.parse().expect("our own ranges are valid")).collect()
}

fn is_among(ranges: &[IpNet], ip: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&ip))
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn unwrapped(ip: IpAddr) -> IpAddr {
    let IpAddr::V6(wide) = ip else { return ip };
    match wide.segments() {
        _ if wide.is_loopback() => ip,
        [0x64, 0xff9b, ..] => Ipv4Addr::from_bits(wide.to_bits() as u32).into(),
        [0x2002, ..] => Ipv4Addr::from_bits((wide.to_bits() >> 80) as u32).into(),
        _ => wide.to_ipv4().map_or(ip, IpAddr::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIVATE: &str = "127.0.0.1 2130706433 0.0.0.0 10.1.2.3 100.64.0.1 172.31.0.1 192.168.0.1 [::1] [::] \
                           [fd12::1] [fec0::1] [::ffff:10.0.0.1] [64:ff9b::7f00:1] [2002:a00:1::]";
    const PUBLIC: &str = "192.0.2.1 172.32.0.1 100.128.0.1 [2001:db8::1] [::ffff:192.0.2.1] [64:ff9b::c000:201]";

    fn judged(reach: &Reach, host: &str) -> Result<(), Refused> {
        reach.check_literal(&Url::parse(&format!("http://{host}/")).unwrap())
    }

    fn refused(host: &str) -> bool {
        judged(&Reach::default(), host).is_err()
    }

    #[test]
    fn a_tenant_reaches_public_addresses_and_the_allowed_ranges() {
        let reach = Reach { tenant_networks: Some(ranges("10.20.0.0/16").into()), ..Reach::default() };
        for host in PRIVATE.split_whitespace() {
            assert_eq!(judged(&reach, host), Err(Refused::Private), "{host}");
        }
        for host in PUBLIC.split_whitespace().chain(["10.20.3.4", "[::ffff:10.20.3.4]"]) {
            assert_eq!(judged(&reach, host), Ok(()), "{host}");
        }
    }

    #[test]
    fn credentials_in_the_clear_reach_only_private_addresses() {
        let reach = Reach { only_private: true, ..Reach::default() };
        for (hosts, outcome) in [(PRIVATE, Ok(())), (PUBLIC, Err(Refused::PlainHttp))] {
            hosts.split_whitespace().for_each(|host| assert_eq!(judged(&reach, host), outcome, "{host}"));
        }
        let [public, private] = ["192.0.2.1:0", "10.0.0.1:0"].map(|text| text.parse::<SocketAddr>().unwrap());
        assert_eq!(reach.permitted([public, private].into_iter()), Ok(vec![private]));
        assert_eq!(reach.permitted([public].into_iter()), Err(Refused::PlainHttp));
    }

    #[test]
    fn a_link_local_number_is_refused_however_it_is_written() {
        let v4 = ["169.254.0.1", "169.254.255.255", "2851995649", "0xa9fe0001", "0251.0376.0.1", "169.254.1"];
        let v6 = ["[fe80::1]", "[febf::1]", "[::ffff:169.254.0.1]", "[64:ff9b::a9fe:1]", "[fd00:ec2::254]"];
        for host in v4.into_iter().chain(v6) {
            assert!(refused(host), "{host}");
        }
        for host in ["127.0.0.1", "10.0.0.1", "169.253.255.255", "169.255.0.0", "[::1]", "[fec0::1]", "a.example"] {
            assert!(!refused(host), "{host}");
        }
    }

    #[test]
    fn a_name_is_never_connected_to_at_its_link_local_addresses() {
        let [link, real] = ["[fe80::1]:0", "192.0.2.1:0"].map(|text| text.parse::<SocketAddr>().unwrap());
        assert_eq!(Reach::default().permitted([link, real].into_iter()).unwrap(), [real]);
        assert!(Reach::default().permitted([link].into_iter()).is_err());
    }

    #[test]
    fn a_password_in_an_address_is_refused_without_being_quoted() {
        for text in ["https://amina:CANARY@a.example", "ftp://amina:CANARY@a.example", "amina:CANARY@a.example"] {
            let message = parse_url("url", text).unwrap_err().to_string();
            assert!(message.starts_with("`url`: ") && !message.contains("CANARY"), "{message}");
        }
    }
}
