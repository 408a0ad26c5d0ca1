//! Which addresses may be called.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Name, Resolve, Resolving};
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
        let mend = "a user name or password in an address would be stored and shown in the clear; take it out, \
                    and give it as `authentication: { kind: basic, username: ..., password: ... }`";
        return Err(Error::setting(key, mend));
    }
    Ok(url)
}

/// The scheme, host and port: all of an address that is sure to hold no credential.
pub(super) fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[derive(Debug, thiserror::Error)]
#[error(
    "its address is link-local, where cloud machines keep their own credentials; \
     use another address, or have the deployment allow link-local addresses"
)]
pub(super) struct LinkLocal;

/// Refuses an address written as a link-local number. Names are judged by [`Resolver`].
pub(super) fn check_literal(url: &Url) -> Result<(), LinkLocal> {
    match url.host() {
        Some(Host::Ipv4(ip)) if is_link_local(ip.into()) => Err(LinkLocal),
        Some(Host::Ipv6(ip)) if is_link_local(ip.into()) => Err(LinkLocal),
        _ => Ok(()),
    }
}

fn is_link_local(ip: IpAddr) -> bool {
    /// AWS serves its link-local metadata at this unique-local address as well.
    const METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => {
            let nat64 = matches!(ip.segments(), [0x64, 0xff9b, ..]).then(|| Ipv4Addr::from_bits(ip.to_bits() as u32));
            ip.is_unicast_link_local() || ip == METADATA || ip.to_ipv4().or(nat64).is_some_and(|ip| ip.is_link_local())
        }
    }
}

/// Keeps the addresses that may be called. Local names often have a link-local address beside their real one.
fn permitted(resolved: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, LinkLocal> {
    let (refused, kept): (Vec<_>, Vec<_>) = resolved.partition(|address| is_link_local(address.ip()));
    if kept.is_empty() && !refused.is_empty() { Err(LinkLocal) } else { Ok(kept) }
}

/// Judges the very addresses that will be connected to, so a name cannot change its answer after the check.
pub(super) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = permitted(tokio::net::lookup_host((name.as_str(), 0)).await?)?;
            Ok(Box::new(addresses.into_iter()) as _)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(host: &str) -> bool {
        check_literal(&Url::parse(&format!("http://{host}/")).unwrap()).is_err()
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
        assert_eq!(permitted([link, real].into_iter()).unwrap(), [real]);
        assert!(permitted([link].into_iter()).is_err());
    }

    #[test]
    fn a_password_in_an_address_is_refused_without_being_quoted() {
        for text in ["https://amina:CANARY@a.example", "ftp://amina:CANARY@a.example", "amina:CANARY@a.example"] {
            let message = parse_url("url", text).unwrap_err().to_string();
            assert!(message.starts_with("`url`: ") && !message.contains("CANARY"), "{message}");
        }
    }
}
