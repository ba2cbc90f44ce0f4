//! The gate's routes over HTTPS. Each request is sent once, and no redirect is followed.

use std::io::Read;
use std::time::{Duration, Instant};

use lane_guard_table::Gate;
use rustls::pki_types::ServerName;
use ureq::config::IpFamily;
use ureq::http::{Response, Uri, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, SocksConnector, TcpConnector};
use ureq::{Agent, Body, ProxyProtocol, RequestBuilder};

use crate::blocked::excerpt;
use crate::proxy::Proxy;
use crate::tls::Tls;
use crate::token::Token;
use crate::wire::{HEALTH_ROUTE, RECEIPT_ROUTE, RUN_ROUTE};
use crate::{Blocked, Judgement, Keys, Object, Reason, ReceiptId, Request, judge, parse_object};

/// Twice what a gate sends for a job that fills all 64 artifacts with text.
pub const MAX_ANSWER_LENGTH: u64 = 8 << 20;
const MAX_ERROR_PAGE_LENGTH: u64 = 64 << 10;
/// Two TLS records. ureq fills four buffers with zeros, and its own size would be a tenth of a run's time in the client.
const BUFFER_LENGTH: usize = 32 << 10;

/// A conversation with one gate, all of which must fit into the gate's `timeout`.
pub struct Client<'a> {
    gate: &'a Gate,
    agent: Agent,
    tls: Tls,
    token: Option<Token>,
    proxy: Option<Proxy>,
    start: Instant,
}

/// What a gate that is up says of itself. None of it is signed.
#[derive(Debug)]
pub struct Health {
    pub receipts: Option<u64>,
    pub chain_head: Option<ReceiptId>,
}

impl<'a> Client<'a> {
    pub fn new(gate: &'a Gate) -> Result<Self, Blocked> {
        let host = https_host(&gate.url);
        let host = host.ok_or_else(|| Reason::Settings.because(format!("`{}` is not an https origin", gate.url)))?;
        let (token, proxy) = (Token::of(gate)?, Proxy::for_host(&host, |name| std::env::var_os(name))?);
        let settings = proxy.as_ref().map(|proxy| proxy.settings.clone());
        let is_socks4 = settings.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Socks4);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0)
            .input_buffer_size(BUFFER_LENGTH)
            .output_buffer_size(BUFFER_LENGTH)
            .max_response_header_size(BUFFER_LENGTH - 1)
            .proxy(settings)
            .ip_family(if is_socks4 { IpFamily::Ipv4Only } else { IpFamily::Any })
            .user_agent(concat!("lane-guard/", env!("CARGO_PKG_VERSION")))
            .accept("application/json")
            .build();
        let mut tls = Tls::new(host, gate.ca_file.as_deref())?;
        if let Some(name) = proxy.as_ref().and_then(Proxy::tls_name) {
            tls.trust_proxy(
                server_name(name).ok_or_else(|| Reason::Settings.because("the proxy's host is not a name"))?,
            )?;
        }
        let proxies = ().chain(SocksConnector::default()).chain(ConnectProxyConnector::default());
        let connector = proxies.chain(TcpConnector::default()).chain(tls.clone());
        let agent = Agent::with_parts(config, connector, DefaultResolver::default());
        Ok(Client { gate, agent, tls, token, proxy, start: Instant::now() })
    }

    /// Sends the job and judges the answer. Without `keys` nothing is verified.
    pub fn run(&self, request: &Request, keys: Option<&Keys>) -> Judgement {
        let post = self.prepare(self.agent.post(self.url(RUN_ROUTE))).content_type("application/json");
        let answer = post.send(request.body.as_bytes()).map_err(|error| self.transport_failure(error));
        let mut judgement = match answer.and_then(|response| self.body(response)) {
            Ok(body) => judge(request, &body, keys, |id| self.receipt(id)),
            Err(blocked) => blocked.into(),
        };
        judgement.result =
            judgement.result.map_err(|blocked| Blocked { message: self.redact(&blocked.message), ..blocked });
        judgement
    }

    /// A receipt as the gate serves it, not yet checked.
    pub fn receipt(&self, id: &ReceiptId) -> Result<Object, Blocked> {
        let response = self.get(&format!("{RECEIPT_ROUTE}{id}"))?;
        Reason::NoReceipt.unless(response.status() != 404, &format!("the gate has no receipt {id}"))?;
        parse_object(&self.body(response)?)
    }

    pub fn health(&self) -> Result<Health, Blocked> {
        let answer = parse_object(&self.body(self.get(HEALTH_ROUTE)?)?);
        let answer = serde_json::Value::from(answer.map_err(|blocked| Reason::Http.because(blocked.message))?);
        Reason::Http.unless(answer["ok"] == true, "the gate does not say that it is well")?;
        Ok(Health { receipts: answer["receipts"].as_u64(), chain_head: ReceiptId::of(&answer["chain_head"]) })
    }

    fn url(&self, route: &str) -> String {
        format!("{}{route}", self.gate.url)
    }

    fn get(&self, route: &str) -> Result<Response<Body>, Blocked> {
        self.prepare(self.agent.get(self.url(route))).call().map_err(|error| self.transport_failure(error))
    }

    fn prepare<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let left = Duration::from_secs(self.gate.timeout_seconds).saturating_sub(self.start.elapsed());
        let request = request.config().timeout_global(Some(left)).build();
        match &self.token {
            Some(token) => request.header(header::AUTHORIZATION, token.header()),
            None => request,
        }
    }

    fn body(&self, response: Response<Body>) -> Result<Vec<u8>, Blocked> {
        if response.status() != 200 {
            return Err(self.refusal(response));
        }
        let mut body = Vec::new();
        let read = response.into_body().into_reader().take(MAX_ANSWER_LENGTH + 1).read_to_end(&mut body);
        let length = read.map_err(|error| self.transport_failure(error.into()))?;
        Reason::Json.unless(length as u64 <= MAX_ANSWER_LENGTH, "the answer is larger than 8 MiB")?;
        Ok(body)
    }

    fn refusal(&self, mut response: Response<Body>) -> Blocked {
        let status = response.status().as_u16();
        let page = response.body_mut().with_config().limit(MAX_ERROR_PAGE_LENGTH).read_to_vec().unwrap_or_default();
        let page = serde_json::Value::from(parse_object(&page).unwrap_or_default());
        let is_busy = status == 503 && page["error"] == "busy";
        let meaning = match status {
            300..400 => "redirected the request, and redirects are never followed",
            401 | 403 if self.token.is_some() => "refused the token",
            401 | 403 => "refused the request, and the policy names no token-env or token-file",
            429 => "is limiting the rate of requests",
            _ if is_busy => "has no free sandbox",
            400..500 => "refused the request",
            _ => "failed to answer",
        };
        let mut message = format!("the gate {meaning} (HTTP {status}");
        if let Some(detail) = page["detail"].as_str() {
            message += &format!(": {}", excerpt(&self.redact(detail)));
        }
        message.push(')');
        let wait = response.headers().get(header::RETRY_AFTER).and_then(|wait| wait.to_str().ok());
        let retry_after = wait.and_then(|seconds| seconds.parse().ok());
        match (retry_after, wait) {
            (Some(seconds), _) => message += &format!("; retry after {seconds} seconds"),
            (None, Some(date)) => message += &format!("; retry after {}", excerpt(&self.redact(date))),
            (None, None) => {}
        }
        // Any other status can come from a proxy that passed the request on.
        let ran = (is_busy || matches!(status, 401 | 403 | 404 | 405 | 411 | 413 | 422 | 429)).then_some(false);
        Blocked { reason: Reason::Http, message, ran, retry_after }
    }

    fn transport_failure(&self, error: ureq::Error) -> Blocked {
        let cause = match error {
            ureq::Error::Timeout(_) => format!("timed out after {} s", self.gate.timeout_seconds),
            ureq::Error::Io(error) => error.to_string(),
            error => excerpt(&self.redact(&error.to_string())),
        };
        let through = self.proxy.as_ref().map(|proxy| format!(" through {}", proxy.description));
        let url = self.gate.url.clone() + &through.unwrap_or_default();
        match self.tls.has_connected() {
            true => Reason::Http.because(format!("no complete answer came from {url}: {cause}")),
            false => Blocked { ran: Some(false), ..Reason::Http.because(format!("cannot reach {url}: {cause}")) },
        }
    }

    fn redact(&self, text: &str) -> String {
        self.token.as_ref().map_or_else(|| text.to_owned(), |token| token.redact(text))
    }
}

fn https_host(url: &str) -> Option<ServerName<'static>> {
    server_name(url.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("https"))?.host()?)
}

fn server_name(host: &str) -> Option<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()
}
