//! Listens, and carries one request over each connection.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{copy, sink};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::Gate;
use crate::certificates::tls_for;
use crate::routes::Routes;

/// Later ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 2048;
/// For the handshake, and again for the headers.
const GREETING_TIME: Duration = Duration::from_secs(10);
/// For a whole exchange, besides the job's own time.
const EXCHANGE_TIME: Duration = Duration::from_secs(60);
const LINGERING_TIME: Duration = Duration::from_secs(2);

pub struct Server {
    listener: TcpListener,
    tls: TlsAcceptor,
    routes: Arc<Routes>,
}

impl Server {
    /// The certificate is for loopback, the address, this machine's name and `names`. `report` gets each fault.
    pub fn bind(gate: Gate, address: SocketAddr, names: &[String], report: fn(&str)) -> anyhow::Result<Server> {
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
        lane_guard_disk::survive_file_size_limit()?;
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        // The standard library's queue is too short for a burst of clients.
        rustix::net::listen(&listener, MAX_CONNECTIONS as i32)?;
        listener.set_nonblocking(true)?;
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let own = ["localhost".into(), "127.0.0.1".into(), "::1".into(), address.ip().to_string(), machine];
        let names =
            own.into_iter().filter(|name: &String| name.is_ascii() && !name.is_empty()).chain(names.iter().cloned());
        let tls = tls_for(&gate.directory, names.collect())?.into();
        Ok(Server { listener, tls, routes: Routes::new(gate, report)?.into() })
    }

    pub fn gate(&self) -> &Gate {
        &self.routes.gate
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn serve(self) -> anyhow::Result<Infallible> {
        let threads = self.gate().settings.limits.jobs as usize + 64;
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(threads).enable_all().build()?.block_on(
            async {
                let listener = tokio::net::TcpListener::from_std(self.listener)?;
                let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
                loop {
                    let place = Arc::clone(&room).acquire_owned().await?;
                    // A client that has left, or a lack of descriptors, which ends as connections do.
                    let Ok((socket, _)) = listener.accept().await else {
                        sleep(Duration::from_millis(10)).await;
                        continue;
                    };
                    let time = EXCHANGE_TIME + self.routes.gate.settings.limits.time;
                    let exchange = timeout(time, exchange(socket, self.tls.clone(), Arc::clone(&self.routes)));
                    // Only its client needs to know of a connection that fails.
                    tokio::spawn(async move { drop((exchange.await, place)) });
                }
            },
        )
    }
}

async fn exchange(socket: TcpStream, tls: TlsAcceptor, routes: Arc<Routes>) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = timeout(GREETING_TIME, tls.accept(socket)).await??;
    let service = service_fn(|request| async { Ok::<_, Infallible>(Arc::clone(&routes).answer(request).await) });
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).timer(TokioTimer::new()).header_read_timeout(GREETING_TIME);
    http.max_buf_size(64 << 10).serve_connection(TokioIo::new(&mut stream), service).await?;
    // Closing with a refused body unread would reset the connection, and the client could miss the refusal.
    timeout(LINGERING_TIME, copy(stream.get_mut().0, &mut sink())).await??;
    Ok(())
}
