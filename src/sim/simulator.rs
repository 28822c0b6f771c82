use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::cluster::{Cluster, ENTRY, access, unix_time};
use super::endpoint::Certificates;
use super::engine::Engine;
use super::http::Server;
use super::lab::accounts;
use super::refusal::Result;
use super::tls::Authority;
use super::{Fault, Options, Request, endpoint, lab};

/// A running simulated cluster. It stops when dropped.
///
/// Methods that plant or change state are for tests, and panic when they name something that does not exist.
pub struct Simulator {
    server: Arc<Server>,
    port: u16,
    certificates: Certificates,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, problem.into())
}

impl Simulator {
    /// Serves pve1 on 127.0.0.1, and the first five nodes at their own addresses, from a thread of its own.
    pub fn start(options: Options) -> io::Result<Self> {
        options.check().map_err(invalid)?;
        let authority = Authority::new().map_err(io::Error::other)?;
        let mut cluster =
            lab::build(&options, authority.certificate.clone()).map_err(|refusal| invalid(refusal.message))?;
        let log = options.request_log.map(|path| File::options().create(true).append(true).open(path)).transpose()?;
        let (port, endpoints, certificates) = endpoint::bind(&mut cluster, authority, options.port)?;
        let server = Arc::new(Server {
            engine: Engine::new(cluster, options.speed),
            requests: Mutex::default(),
            write_hook: Mutex::default(),
            log,
            latency: options.latency,
        });

        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel();
        let shared = server.clone();
        let serve = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                endpoints.into_iter().try_for_each(|endpoint| endpoint.spawn(shared.clone()))?;
                shared.engine.with(|cluster| cluster.runtime = Some(runtime.handle().clone()));
                tokio::spawn(async move { shared.engine.drive().await });
                io::Result::Ok(())
            })?;
            Ok(runtime)
        };
        let thread = std::thread::Builder::new().name("simulator".into()).spawn(move || match serve() {
            Ok(runtime) => {
                drop(report);
                let _ = runtime.block_on(stopped);
            }
            Err(error) => drop(report.send(error)),
        })?;
        match started.recv() {
            Ok(error) => Err(error),
            Err(_) => Ok(Self { server, port, certificates, thread: Some((stop, thread)) }),
        }
    }

    /// `https://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The SHA-256 of the served certificate, in upper case with colons.
    pub fn fingerprint(&self) -> String {
        self.with(|cluster| cluster.nodes[ENTRY].certificate.fingerprint.clone())
    }

    /// `https://127.0.2.12:PORT`
    pub fn node_url(&self, node: &str) -> String {
        self.plant(|cluster| Ok(format!("https://{}:{}", cluster.nodes[cluster.node(node)?].address, self.port)))
    }

    /// Gives a node a new certificate from the cluster's CA.
    pub fn renew_certificate(&self, node: &str) {
        self.plant(|cluster| {
            let node = cluster.node(node)?;
            Ok(self.certificates.renew(cluster, node).map_err(|why| why.to_string())?)
        });
    }

    /// The cluster CA, which signed the certificate for 127.0.0.1 and localhost.
    pub fn ca_pem(&self) -> String {
        self.with(|cluster| cluster.ca.pem.clone())
    }

    /// Every privilege, but not root. Like all tokens here, it is the whole `user@realm!name=secret`.
    pub fn admin_token(&self) -> String {
        self.token(accounts::ADMIN)
    }

    /// PVEAuditor on `/`.
    pub fn auditor_token(&self) -> String {
        self.token(accounts::AUDITOR)
    }

    /// Authenticates, and has no ACL.
    pub fn no_acl_token(&self) -> String {
        self.token(accounts::NO_ACL)
    }

    /// PVEVMAdmin, PVEDatastoreUser and PVESDNUser, without Sys.Audit.
    pub fn restricted_token(&self) -> String {
        self.token(accounts::RESTRICTED)
    }

    /// A token of root@pam without privilege separation, which still fails the checks for root.
    pub fn root_token(&self) -> String {
        self.token(accounts::ROOT_TOKEN)
    }

    pub fn root_password(&self) -> String {
        self.login(access::ROOT).password
    }

    /// An administrator who logs in with a password.
    pub fn password_user(&self) -> Login {
        self.login(accounts::OPERATOR)
    }

    /// An administrator who also needs [`Self::totp_code`] or one of [`Self::recovery_codes`].
    pub fn totp_user(&self) -> Login {
        self.login(accounts::SECOND_FACTOR_USER)
    }

    /// The code that is valid now.
    pub fn totp_code(&self) -> String {
        access::totp(&self.totp_user().password, unix_time())
    }

    /// The recovery codes not yet used.
    pub fn recovery_codes(&self) -> Vec<String> {
        self.with(|cluster| cluster.access.users[accounts::SECOND_FACTOR_USER].recovery_codes.clone())
    }

    /// Adds the token `id` (`user@realm!name`, or a bare name for ops@pve) and returns it whole.
    /// Each grant is a path and a list of privileges or built-in roles: `("/pool/dev", "PVEVMAdmin, Pool.Audit")`.
    pub fn add_token(&self, id: &str, grants: &[(&str, &str)]) -> String {
        let id = if id.contains('!') { id.to_owned() } else { format!("{}!{id}", accounts::OPERATOR) };
        self.plant(|cluster| cluster.add_token(&id, grants));
        self.token(&id)
    }

    /// Adds a user with a password; `grants` are as for [`Self::add_token`].
    pub fn add_user(&self, user: &str, grants: &[(&str, &str)]) -> Login {
        self.plant(|cluster| cluster.add_user(user, grants));
        self.login(user)
    }

    /// Gives a user or a token id more rights; `grants` are as for [`Self::add_token`].
    pub fn grant(&self, who: &str, grants: &[(&str, &str)]) {
        self.plant(|cluster| cluster.grant(who, grants));
    }

    /// Makes a token, whole or by id, expire this many seconds from now; a negative number is in the past.
    pub fn expire_token(&self, token: &str, seconds: i64) {
        let id = token.split('=').next().unwrap_or_default();
        self.plant(|cluster| {
            cluster.access.tokens.get_mut(id).ok_or(format!("no token {id}"))?.expires = unix_time() + seconds;
            Ok(())
        });
    }

    pub fn inject(&self, fault: Fault) {
        self.plant(|cluster| cluster.inject(fault));
    }

    /// Calls `hook` as each request but a GET arrives. It may give a fault for one request or task, to strike it.
    pub fn before_each_write(&self, hook: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *self.server.write_hook.lock() = Some(Box::new(hook));
    }

    pub fn heal(&self, fault: Fault) {
        self.plant(|cluster| cluster.heal(&fault));
    }

    /// The faults in force, including those for one request or task that have not struck yet.
    pub fn faults(&self) -> Vec<Fault> {
        self.with(|cluster| cluster.faults.clone())
    }

    /// Jumps the simulated clock. What was due in that time has happened when this returns.
    pub fn advance(&self, by: Duration) {
        self.server.engine.advance(by);
    }

    /// Jumps the clock a second if a request is being held. With a very low speed, this gives a test a clock that
    /// moves only when something waits for it.
    pub fn hurry(&self) {
        if self.with(|cluster| cluster.held_requests > 0) {
            self.advance(Duration::from_secs(1));
        }
    }

    /// The latest 50,000 requests, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests.lock().iter().cloned().collect()
    }

    fn token(&self, id: &str) -> String {
        self.with(|cluster| format!("{id}={}", cluster.access.tokens[id].secret))
    }

    fn login(&self, user: &str) -> Login {
        Login { user: user.into(), password: self.with(|cluster| cluster.access.users[user].password.clone()) }
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Cluster) -> T) -> T {
        self.server.engine.with(work)
    }

    /// Makes a change that shows everywhere at once, without waiting for the next sample.
    #[track_caller]
    pub(super) fn plant<T>(&self, work: impl FnOnce(&mut Cluster) -> Result<T>) -> T {
        match self.with(|cluster| work(cluster).inspect(|_| cluster.sample_guests())) {
            Ok(result) => result,
            Err(refusal) => panic!("cannot plant this in the simulator: {}", refusal.message),
        }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
