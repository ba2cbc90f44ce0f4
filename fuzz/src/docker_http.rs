//! What the relay passes on reads as the same messages again, however the bytes arrive.

use std::io::{self, BufRead, BufReader};

use lane_guard_relay::docker::http::{Framing, Request, Response};
use lane_guard_relay::docker::requests::RequestKind;

use crate::seeds_of;

/// A message's head and framing.
type Read = fn(&mut BufReader<&[u8]>) -> io::Result<(Vec<u8>, Framing)>;

/// Each whole message as it is passed on.
fn passed(input: &[u8], piece: usize, read: Read) -> Vec<Vec<u8>> {
    let mut input = BufReader::with_capacity(piece, input);
    let next = || {
        let (mut message, framing) = read(&mut input).ok()?;
        framing.pass(&mut input, &mut message).ok().map(|()| message)
    };
    std::iter::from_fn(next).collect()
}

fn contents(mut message: &[u8]) -> (Request, Vec<u8>) {
    let request = Request::read(&mut message).unwrap();
    let body = request.framing.contents(&mut message, u64::MAX).unwrap();
    assert!(message.fill_buf().unwrap().is_empty(), "the daemon would take the rest for a request");
    (request, body)
}

pub fn run(input: &[u8]) -> bool {
    let readers: [Read; 2] = [
        |input| Request::read(input).map(|request| (request.head, request.framing)),
        |input| Response::read(input, "GET").map(|response| (response.head, response.framing)),
    ];
    let [requests, responses] = readers.map(|read| {
        let messages = passed(input, 4096, read);
        assert_eq!(passed(input, 1, read), messages, "the size of the pieces matters");
        assert_eq!(passed(&messages.concat(), 7, read), messages, "passing twice differs from once");
        messages
    });
    for message in &requests {
        let (mut request, body) = contents(message);
        let (rewritten, new_body) = contents(&request.with_body(&body));
        assert_eq!((&rewritten.method, &rewritten.target, new_body), (&request.method, &request.target, body));
        let concern = RequestKind::of(&request);
        if request.target.starts_with("/containers/") {
            request.target = request.target.replacen("/c", "http://docker/v1.43//%63", 1);
            assert!(RequestKind::of(&request) == concern, "{} is taken for another request", request.target);
        }
    }
    !requests.is_empty() || !responses.is_empty()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "POST /containers/create?name=a HTTP/1.1\r\nHost: d\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n{}\r\nGET /_ping HTTP/1.0\n\n",
        "PUT /v1.41/containers/a/archive HTTP/1.1\r\nTransfer-Encoding: chunked\r\nTrailer: a\r\n\r\n3;b=c\r\nabc\r\n01\nd\n0\r\na: b\r\n\r\n",
        "POST /containers/a/attach?stdin=1&stream=1 HTTP/1.1\r\nConnection: Upgrade, close\r\nUpgrade: tcp\r\n\r\nls\n",
        "DELETE http://d/volumes/%61 HTTP/1.1\r\n\r\nPOST /exec/a/start HTTP/1.1\r\ncontent-length: 0\r\n\r\n",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\nHTTP/1.1 101 UPGRADED\r\n\r\nab",
    ])
}
