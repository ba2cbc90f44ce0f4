//! The proxy that the environment names, chosen as curl chooses it. ureq's own choice differs, and skips a bad one.

use std::ffi::OsString;
use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::ServerName;
use ureq::ProxyProtocol;
use ureq::http::Uri;

use crate::{Blocked, Reason};

const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const EXCEPTION_VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// It only tunnels: TLS still ends at the gate.
pub struct Proxy {
    pub settings: ureq::Proxy,
    /// For messages. It has no user name or password.
    pub description: String,
}

impl Proxy {
    /// `None` means a direct connection.
    pub fn for_host(
        host: &ServerName,
        environment: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Option<Proxy>, Blocked> {
        let value = |name| environment(name).filter(|text| !text.is_empty());
        let first_set = |variables: &[&'static str]| {
            variables.iter().find_map(|name| Some((*name, value(name)?.to_string_lossy().into_owned())))
        };
        let is_loopback = match host {
            ServerName::IpAddress(address) => IpAddr::from(*address).is_loopback(),
            name => name.to_str().eq_ignore_ascii_case("localhost"),
        };
        let is_exception = first_set(&EXCEPTION_VARIABLES).is_some_and(|(_, list)| is_listed(host, &list));
        let Some((variable, url)) = first_set(&PROXY_VARIABLES).filter(|_| !is_loopback && !is_exception) else {
            return Ok(None);
        };
        let unusable = |why| Reason::Settings.because(format!("cannot use the proxy in {variable}: {why}"));
        let (settings, address) = parse(&url).map_err(unusable)?;
        Ok(Some(Proxy { settings, description: format!("the proxy {address} (from {variable})") }))
    }

    /// The name that its own certificate must have, if it is reached over TLS.
    pub fn tls_name(&self) -> Option<&str> {
        (self.settings.protocol() == ProxyProtocol::Https).then(|| self.settings.host())
    }
}

/// Also gives the URL without its credentials. No error quotes any of it, since a mistake can hide where those end.
fn parse(url: &str) -> Result<(ureq::Proxy, String), &'static str> {
    const MALFORMED: &str =
        "it must be [scheme://][user:password@]host[:port], with a password in UTF-8 and its / ? # as %XX";
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let scheme = match &*scheme.to_ascii_lowercase() {
        "socks" => "socks4".to_owned(),
        known @ ("http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h") => known.to_owned(),
        _ => return Err("its scheme must be http, https, socks4, socks4a, socks5 or socks5h"),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if path.contains('@') {
        return Err(MALFORMED);
    }
    if scheme.starts_with("socks") && path.len() > 1 && authority.ends_with("localhost") {
        return Err("a SOCKS proxy on a Unix socket is not supported");
    }
    let (credentials, place) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let place = place.strip_suffix(':').unwrap_or(place);
    let uri: Uri = format!("{scheme}://{place}").parse().map_err(|_| MALFORMED)?;
    let host = uri.host().filter(|host| !host.is_empty()).ok_or(MALFORMED)?;
    let port = match uri.port_u16() {
        None if host == place => {
            if scheme == "https" {
                443
            } else {
                1080
            }
        }
        port => port.ok_or(MALFORMED)?,
    };
    // curl takes these as they are typed.
    const UNUSUAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%').remove(b':');
    let credentials = credentials.strip_suffix('@').map(|typed| format!("{}@", utf8_percent_encode(typed, UNUSUAL)));
    let credentials = credentials.unwrap_or_default();
    let settings = ureq::Proxy::new(&format!("{scheme}://{credentials}{host}:{port}")).map_err(|_| MALFORMED)?;
    Ok((settings, format!("{scheme}://{host}:{port}")))
}

fn is_listed(host: &ServerName, list: &str) -> bool {
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    match host {
        _ if list == "*" => true,
        ServerName::IpAddress(address) => entries.any(|entry| is_in_network((*address).into(), entry)),
        name => entries.any(|entry| is_in_domain(&name.to_str(), entry)),
    }
}

fn is_in_domain(name: &str, entry: &str) -> bool {
    let plain = |name: &str| name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
    let (name, domain) = (plain(name), plain(entry.strip_prefix('.').unwrap_or(entry)));
    name.strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// As in curl, `/0` is the same as no length: only that address.
fn is_in_network(address: IpAddr, entry: &str) -> bool {
    let (network, length) = entry.split_once('/').unwrap_or((entry, "0"));
    let (difference, width) = match (address, network.parse()) {
        (IpAddr::V4(ours), Ok(IpAddr::V4(theirs))) => (u128::from(ours.to_bits() ^ theirs.to_bits()), 32),
        (IpAddr::V6(ours), Ok(IpAddr::V6(theirs))) => (ours.to_bits() ^ theirs.to_bits(), 128),
        _ => return false,
    };
    match length.parse::<u32>() {
        Ok(0) => difference == 0,
        Ok(length) if length <= width => difference >> (width - length) == 0,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_cover_domains_and_networks() {
        for (host, covering, other) in [
            (
                "gate.example.com",
                "example.com .example.com EXAMPLE.com. com gate.example.com",
                "ample.com gate *.com .",
            ),
            ("10.1.2.3", "10.1.2.3 10.0.0.0/8 10.1.2.2/31", "2.3 10.1.2.2/32 0.0.0.0/0 10.0.0.0/x"),
            ("fd00::1", "fd00:0::1 fc00::/7", "[fd00::1] fd00::2 fe00::/7 10.0.0.0/8"),
        ] {
            let host = ServerName::try_from(host).unwrap();
            assert!(covering.split(' ').all(|entry| is_listed(&host, &format!("a, {entry},b"))), "{covering}");
            assert!(!is_listed(&host, other), "{other}");
        }
    }

    #[test]
    fn credentials_are_taken_as_typed() {
        let (proxy, _) = parse("http://DOM\\u@x:p\u{e4}^{|}%40@a").unwrap();
        assert_eq!((proxy.username(), proxy.password()), (Some("DOM\\u@x"), Some("p\u{e4}^{|}@")));
    }

    #[test]
    fn default_ports_are_curls() {
        let urls = ["a", "http://u:p@a:", "https://a/", "socks5h://[::1]"].map(|url| parse(url).unwrap().1);
        assert_eq!(urls, ["http://a:1080", "http://a:1080", "https://a:443", "socks5h://[::1]:1080"]);
    }
}
