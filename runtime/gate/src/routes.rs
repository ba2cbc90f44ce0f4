//! Airlock's routes and errors.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ed25519_dalek::pkcs8::EncodePublicKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode};
use lane_guard_airlock::wire::{
    DENIED_PROGRAM_RULE, HEALTH_ROUTE, MAX_BODY_LENGTH, MAX_CODE_LENGTH, MAX_INPUT_LENGTH, RECEIPT_ROUTE, RUN_ROUTE,
    Submission,
};
use lane_guard_airlock::{ReceiptId, Token, digest};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::rate::Rate;
use crate::step::RUNTIME;
use crate::{Gate, parse_submission};

/// How long a job waits for a sandbox before it is told that the gate is busy.
const PATIENCE: Duration = Duration::from_secs(1);

type Response = hyper::Response<String>;

pub struct Routes {
    pub gate: Gate,
    token: Token,
    free_sandboxes: Arc<Semaphore>,
    rate: Mutex<Rate>,
    /// Tells the operator of a fault.
    report: fn(&str),
}

impl Routes {
    pub fn new(gate: Gate, report: fn(&str)) -> anyhow::Result<Routes> {
        let free_sandboxes = Semaphore::new(gate.settings.limits.jobs as usize).into();
        Ok(Routes { token: gate.directory.token()?, gate, free_sandboxes, rate: Mutex::default(), report })
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        if !authorization.is_some_and(|value| self.token.is_in(value)) {
            let refusal = error(StatusCode::UNAUTHORIZED, "unauthorized", "the bearer token is missing or wrong");
            return with(refusal, header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        let path = request.uri().path().to_owned();
        let read: fn(&Routes, &str) -> Response = match path.as_str() {
            RUN_ROUTE if request.method() == Method::POST => return self.run(request).await,
            RUN_ROUTE => return wrong_method("POST"),
            HEALTH_ROUTE => |routes, _| routes.health(),
            "/api/pubkey" => |routes, _| routes.public_key(),
            "/api/policy" => |routes, _| routes.policy(),
            _ if path.starts_with(RECEIPT_ROUTE) => |routes, path| routes.receipt(&path[RECEIPT_ROUTE.len()..]),
            _ => return response(StatusCode::NOT_FOUND, json!({"detail": "Not Found"})),
        };
        if request.method() != Method::GET {
            return wrong_method("GET");
        }
        // The chain is locked while the disk takes a receipt.
        spawn_blocking(move || read(&self, &path)).await.unwrap_or_else(|fault| failure(&fault.to_string()))
    }

    async fn run(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (submission, sandbox) = match self.admit(request).await {
            Ok(admitted) => admitted,
            Err(refusal) => {
                self.gate.count_rejection();
                return *refusal;
            }
        };
        let (sender, receiver) = oneshot::channel();
        // If the client leaves, the job keeps its sandbox to the end, and still gets a receipt.
        spawn_blocking(move || {
            self.gate.run(&submission, |answer| {
                let answer = answer.map_err(|fault| format!("{fault:#}"));
                let fault = answer.as_ref().map_or_else(|fault| Some(&**fault), |answer| answer["error"].as_str());
                fault.into_iter().for_each(self.report);
                drop(sandbox);
                drop(
                    sender.send(answer.map_or_else(|fault| failure(&fault), |answer| response(StatusCode::OK, answer))),
                );
            });
        });
        receiver.await.unwrap_or_else(|fault| failure(&fault.to_string()))
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<(Submission, OwnedSemaphorePermit), Box<Response>> {
        let limits = self.gate.settings.limits;
        if let Some(per_minute) = limits.jobs_per_minute {
            self.rate.lock().unwrap_or_else(PoisonError::into_inner).admit(Instant::now(), per_minute).map_err(
                |wait| {
                    let detail = format!("the limit is {per_minute} a minute");
                    with(
                        error(StatusCode::TOO_MANY_REQUESTS, "rate_limited", &detail),
                        header::RETRY_AFTER,
                        wait.into(),
                    )
                },
            )?;
        }
        let length =
            request.body().size_hint().exact().filter(|_| request.headers().contains_key(header::CONTENT_LENGTH));
        let length =
            length.ok_or_else(|| error(StatusCode::LENGTH_REQUIRED, "length_required", "send Content-Length"))?;
        if length > MAX_BODY_LENGTH as u64 {
            let detail = format!("a request can have at most {MAX_BODY_LENGTH} bytes");
            return Err(error(StatusCode::PAYLOAD_TOO_LARGE, "too_large", &detail).into());
        }
        let body = request.into_body().collect().await.map_err(|cause| cause.to_string());
        let submission = body.and_then(|body| parse_submission(&body.to_bytes()));
        let submission =
            submission.map_err(|detail| error(StatusCode::UNPROCESSABLE_ENTITY, "bad_request", &detail))?;
        let Ok(Ok(sandbox)) = timeout(PATIENCE, Arc::clone(&self.free_sandboxes).acquire_owned()).await else {
            let detail = format!("busy, with a limit of {} at a time", limits.jobs);
            return Err(error(StatusCode::SERVICE_UNAVAILABLE, "busy", &detail).into());
        };
        Ok((submission, sandbox))
    }

    fn health(&self) -> Response {
        let chain = self.gate.chain();
        let (count, head) = (chain.count(), chain.head());
        let health =
            json!({"ok": true, "receipts": count, "chain_head": head, "runtime_env": RUNTIME, "llm_configured": false});
        response(StatusCode::OK, health)
    }

    fn receipt(&self, hash: &str) -> Response {
        match ReceiptId::parse(hash).map_or(Ok(None), |id| self.gate.chain().get(&id)) {
            Ok(Some(receipt)) => response(StatusCode::OK, format_args!("{:#}", receipt.as_json())),
            Ok(None) => error(StatusCode::NOT_FOUND, "not_found", "there is no such receipt"),
            Err(fault) => {
                let detail = format!("the stored receipt {hash} is damaged: {fault:#}");
                (self.report)(&detail);
                error(StatusCode::INTERNAL_SERVER_ERROR, "corrupt", &detail)
            }
        }
    }

    fn public_key(&self) -> Response {
        let (hex, key) = (self.gate.public_key(), self.gate.key);
        let describe = |pem| json!({"alg": "Ed25519", "public_key_hex": hex, "public_key_pem": pem, "fingerprint_sha256": digest(key)});
        match key.to_public_key_pem(LineEnding::LF) {
            Ok(pem) => response(StatusCode::OK, describe(pem)),
            Err(fault) => failure(&fault.to_string()),
        }
    }

    fn policy(&self) -> Response {
        let settings = &self.gate.settings;
        let policy: Value = json!({
            "policy_sha256": self.gate.policy_digest,
            "policy": settings.policy(),
            "arena_caps": settings.caps(),
            "size_limits": {"code": MAX_CODE_LENGTH, "input_text": MAX_INPUT_LENGTH, "body": MAX_BODY_LENGTH},
            "rate_limits": {"per_minute": settings.limits.jobs_per_minute, "concurrent": settings.limits.jobs},
            "rule_codes": [DENIED_PROGRAM_RULE],
        });
        response(StatusCode::OK, policy)
    }
}

fn response(status: StatusCode, json: impl ToString) -> Response {
    let mut response = Response::new(json.to_string());
    *response.status_mut() = status;
    with(response, header::CONTENT_TYPE, HeaderValue::from_static("application/json"))
}

fn with(mut response: Response, name: HeaderName, value: HeaderValue) -> Response {
    response.headers_mut().insert(name, value);
    response
}

fn error(status: StatusCode, code: &str, detail: &str) -> Response {
    response(status, json!({"error": code, "detail": detail}))
}

fn failure(detail: &str) -> Response {
    error(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail)
}

fn wrong_method(allowed: &'static str) -> Response {
    let refusal = response(StatusCode::METHOD_NOT_ALLOWED, json!({"detail": "Method Not Allowed"}));
    with(refusal, header::ALLOW, HeaderValue::from_static(allowed))
}
