//! Where a node takes connections: its own loopback address, under its own certificate.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::Fault;
use super::cluster::{Cluster, ENTRY};
use super::http::Server;
use super::tls::Authority;

/// Each costs a socket and a key, so the nodes after these are reached only through them.
const NODES_SERVED: usize = 5;
const PAUSE: Duration = Duration::from_millis(50);

pub struct Endpoint {
    node: usize,
    listener: TcpListener,
    tls: watch::Receiver<Arc<ServerConfig>>,
}

/// The certificates that the nodes present.
pub struct Certificates {
    authority: Authority,
    served: Vec<watch::Sender<Arc<ServerConfig>>>,
}

fn issue(authority: &Authority, cluster: &mut Cluster, node: usize) -> io::Result<Arc<ServerConfig>> {
    let node = &mut cluster.nodes[node];
    let identity = authority.issue(&node.name, &node.address).map_err(io::Error::other)?;
    node.certificate = identity.certificate;
    Ok(identity.config)
}

/// Binds 127.0.0.1 for the entry node, and each node's own address at the same port, which it returns.
pub fn bind(cluster: &mut Cluster, authority: Authority, port: u16) -> io::Result<(u16, Vec<Endpoint>, Certificates)> {
    let nodes = 0..cluster.nodes.len().min(NODES_SERVED);
    let served = nodes.map(|node| issue(&authority, cluster, node).map(watch::Sender::new));
    let served = served.collect::<io::Result<Vec<_>>>()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let port = listener.local_addr()?.port();
    let mut endpoints = vec![Endpoint { node: ENTRY, listener, tls: served[ENTRY].subscribe() }];
    for (node, tls) in served.iter().enumerate() {
        // Some systems have no loopback address but 127.0.0.1.
        if let Ok(listener) = TcpListener::bind((cluster.nodes[node].address.as_str(), port)) {
            endpoints.push(Endpoint { node, listener, tls: tls.subscribe() });
        }
    }
    Ok((port, endpoints, Certificates { authority, served }))
}

impl Certificates {
    /// As the restart of a real node's proxy does, this ends the node's connections.
    pub fn renew(&self, cluster: &mut Cluster, node: usize) -> io::Result<()> {
        let config = issue(&self.authority, cluster, node)?;
        self.served.get(node).into_iter().for_each(|served| drop(served.send_replace(config.clone())));
        Ok(())
    }
}

impl Endpoint {
    /// Serves on the current runtime.
    pub fn spawn(self, server: Arc<Server>) -> io::Result<()> {
        let Self { node, listener, tls } = self;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => drop(tokio::spawn(connect(server.clone(), node, socket, tls.clone()))),
                    Err(_) => tokio::time::sleep(PAUSE).await,
                }
            }
        });
        Ok(())
    }
}

async fn connect(
    server: Arc<Server>,
    node: usize,
    socket: tokio::net::TcpStream,
    mut tls: watch::Receiver<Arc<ServerConfig>>,
) {
    while server.engine.with(|cluster| cluster.suffers(node, Fault::FrozenProxy)) {
        tokio::time::sleep(PAUSE).await;
    }
    if server.engine.with(|cluster| cluster.nodes[node].died.is_some()) {
        return;
    }
    let _ = socket.set_nodelay(true);
    let acceptor = TlsAcceptor::from(tls.borrow_and_update().clone());
    let Ok(stream) = acceptor.accept(socket).await else { return };
    tokio::select! {
        () = server.serve_connection(node, stream) => {}
        _ = tls.changed() => {}
    }
}
