//! `lane-guard lsp`: the Language Server Protocol, over standard input and output.

mod completion;
mod document;
mod hover;

use std::collections::BTreeMap;

use clap::Args;
use lane_guard_compiler::Context;
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use crate::common::Outcome;
use document::Document;

/// The protocol's `TextDocumentSyncKind.Full`.
const WHOLE_TEXT: u8 = 1;

#[derive(Args)]
#[command(after_help = "Example, for Neovim:\n  vim.lsp.start({ name = 'lane-guard', cmd = { 'lane-guard', 'lsp' } })")]
pub struct Arguments {
    /// Changes nothing; some clients always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn run() -> anyhow::Result<Outcome> {
    let (connection, threads) = Connection::stdio();
    let (id, _) = connection.initialize_start()?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT, "save": true},
        "hoverProvider": true,
        "documentFormattingProvider": true,
        "completionProvider": {"triggerCharacters": ["/"]},
    });
    let about = json!({"name": "lane-guard", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities, "serverInfo": about}))?;
    let outcome = Server { connection, context: Context::here(), documents: BTreeMap::new() }.serve()?;
    threads.join()?;
    Ok(outcome)
}

struct Server {
    connection: Connection,
    context: Context,
    /// By URI.
    documents: BTreeMap<String, Document>,
}

impl Server {
    fn serve(mut self) -> anyhow::Result<Outcome> {
        while let Ok(message) = self.connection.receiver.recv() {
            // All that was typed during the last check is taken in before the next.
            let mut next = Some(message);
            while let Some(message) = next {
                match message {
                    Message::Request(request) if self.connection.handle_shutdown(&request)? => {
                        return Ok(Outcome::Success);
                    }
                    Message::Request(request) => self.connection.sender.send(self.answer(request).into())?,
                    // The protocol asks for status 1 when no shutdown came first.
                    Message::Notification(notification) if notification.method == "exit" => {
                        return Ok(Outcome::Refused);
                    }
                    Message::Notification(notification) => self.handle_notification(notification)?,
                    Message::Response(_) => {}
                }
                next = self.connection.receiver.try_recv().ok();
            }
            for (uri, document) in &mut self.documents {
                if !std::mem::replace(&mut document.is_published, true) {
                    let parameters =
                        json!({"uri": uri, "version": document.version, "diagnostics": document.diagnostics(uri)});
                    publish(&self.connection, parameters)?;
                }
            }
        }
        Ok(Outcome::Success)
    }

    fn handle_notification(&mut self, Notification { method, params }: Notification) -> anyhow::Result<()> {
        let about = &params["textDocument"];
        let Some(uri) = about["uri"].as_str() else { return Ok(()) };
        let text = match &*method {
            "textDocument/didOpen" => about["text"].as_str(),
            "textDocument/didChange" => {
                params["contentChanges"].as_array().and_then(|all| all.last()?["text"].as_str())
            }
            // The file may be one that another includes.
            "textDocument/didSave" => {
                self.documents.values_mut().for_each(Document::check_again);
                None
            }
            "textDocument/didClose" => {
                self.documents.remove(uri);
                return publish(&self.connection, json!({"uri": uri, "diagnostics": []}));
            }
            _ => None,
        };
        if let Some(text) = text {
            self.documents.insert(uri.into(), Document::new(uri, text, about["version"].as_i64(), &self.context));
        }
        Ok(())
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let document = params["textDocument"]["uri"].as_str().and_then(|uri| self.documents.get(uri));
        let cursor = || Some((document?, document?.offset(&params["position"])?));
        let result = match &*method {
            "textDocument/formatting" => document.and_then(Document::formatting),
            "textDocument/hover" => cursor().and_then(|(document, offset)| hover::at(document, offset)),
            "textDocument/completion" => cursor().map(|(document, offset)| completion::at(document, offset)),
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("{method} is not supported")),
        };
        Response::new_ok(id, result)
    }
}

fn publish(connection: &Connection, parameters: Value) -> anyhow::Result<()> {
    Ok(connection.sender.send(Notification::new("textDocument/publishDiagnostics".into(), parameters).into())?)
}
