//! A proxy that is set is used or refused, unless `NO_PROXY` covers the gate. No message shows its credentials.

use lane_guard_airlock::Proxy;
use rustls::pki_types::ServerName;

use crate::seeds_of;

/// Stands in for `@` in the URL, so that it is there wherever credentials could end.
const SECRET: &str = "s3cr3t@";

/// The input is three lines: the gate's host, `NO_PROXY` and `HTTPS_PROXY`.
pub fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let [host, exceptions, url] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return false };
    let Ok(name) = ServerName::try_from(host) else { return false };
    let marked = url.replace('@', SECRET);
    let choose = |exceptions: &str, url: &str| {
        Proxy::for_host(&name, |variable| match variable {
            "NO_PROXY" => Some(exceptions.into()),
            "HTTPS_PROXY" => Some(url.into()),
            _ => None,
        })
    };
    let is_exempt = choose(exceptions, "proxy").unwrap().is_none();
    let is_hidden = |message: &str| url.contains("s3cr3t") || !message.contains("s3cr3t");
    match choose(exceptions, &marked) {
        Ok(None) => assert!(is_exempt || url.is_empty(), "the proxy was skipped"),
        Err(blocked) => assert!(!is_exempt && is_hidden(&blocked.message), "{blocked:?}"),
        Ok(Some(Proxy { settings, description })) => {
            assert!(!is_exempt && is_hidden(&description) && is_hidden(settings.host()), "{description}");
            let place = format!("://{}:{} ", settings.host(), settings.port());
            assert!(description.contains(&place), "{description} is reached at {place}");
            return true;
        }
    }
    false
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "gate.example.com\n.example.org, com.\nhttp://user:p%40ss@proxy.example.com:3128/",
        "10.1.2.3\n10.2.0.0/16 10.1.2.2/32\nsocks5h://[::1]",
        "fd00::1\nfe00::/7,*\nHTTPS://u@proxy:",
        "localhost\n\nproxy",
    ])
}
