//! A bare HTTP caller, so that these tests do not depend on the product's client.

use std::time::Duration;

use pvedeck::sim::{Options, Simulator, Version};
use reqwest::{Method, RequestBuilder};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

pub struct Api {
    pub sim: Simulator,
    /// The headers that authenticate each call.
    pub auth: Vec<(&'static str, String)>,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub reason: String,
    /// A body that is not JSON is a string.
    pub body: Value,
}

impl Answer {
    #[track_caller]
    pub fn data(self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.body["data"].clone()
    }
}

impl Api {
    pub fn start(options: Options) -> Self {
        let sim = Simulator::start(options).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(sim.ca_pem().as_bytes()).unwrap()).unwrap();
        #[expect(deprecated, reason = "the crate is built with ring, which lacks post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let tls =
            rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build().unwrap();
        let mut api = Self { sim, auth: Vec::new(), http };
        api.use_token(&api.sim.admin_token());
        api
    }

    /// The lab, on a clock that only moves when a test or a waiting call moves it.
    pub fn lab(version: Version) -> Self {
        Self::start(Options { version, speed: 0.001, ..Options::default() })
    }

    pub fn use_token(&mut self, token: &str) {
        self.auth = vec![("authorization", format!("PVEAPIToken={token}"))];
    }

    pub fn use_ticket(&mut self, login: &Value) {
        let field = |name: &str| login[name].as_str().unwrap().to_owned();
        self.auth = vec![
            ("cookie", format!("PVEAuthCookie={}", field("ticket"))),
            ("csrfpreventiontoken", field("CSRFPreventionToken")),
        ];
    }

    pub async fn log_in(&mut self, user: &str, password: &str) -> Value {
        self.auth.clear();
        let login = self.post("/access/ticket", &[("username", user), ("password", password)]).await.data();
        self.use_ticket(&login);
        login
    }

    pub fn pass(&self, seconds: u64) {
        self.sim.advance(Duration::from_secs(seconds));
    }

    pub fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}/api2/json{path}", self.sim.url()))
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.auth.iter().fold(self.anonymous(method, path), |request, (name, value)| request.header(*name, value))
    }

    /// Sends a request, moving the clock on for as long as the simulator holds it.
    pub async fn send(&self, request: RequestBuilder) -> reqwest::Result<Answer> {
        let mut reply = std::pin::pin!(request.send());
        let response = loop {
            match tokio::time::timeout(Duration::from_millis(2), &mut reply).await {
                Ok(response) => break response?,
                Err(_) => self.sim.hurry(),
            }
        };
        let phrase = response.extensions().get::<hyper::ext::ReasonPhrase>().map(|phrase| phrase.as_bytes().to_vec());
        let status = response.status();
        let reason =
            phrase.map_or(status.canonical_reason().unwrap_or("").into(), |bytes| String::from_utf8(bytes).unwrap());
        let text = response.text().await?;
        Ok(Answer { status: status.as_u16(), reason, body: serde_json::from_str(&text).unwrap_or(text.into()) })
    }

    pub async fn call(&self, method: &str, path: &str, params: &[(&str, &str)]) -> Answer {
        let request = self.request(method, path);
        self.send(if method.starts_with('P') { request.form(params) } else { request.query(params) }).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call("GET", path, &[]).await.data()
    }

    pub async fn post(&self, path: &str, params: &[(&str, &str)]) -> Answer {
        self.call("POST", path, params).await
    }

    /// Waits for a task, and returns its exit status.
    pub async fn finish(&self, upid: &Value) -> String {
        loop {
            match self.sim.tasks().into_iter().find(|task| task.upid == *upid).unwrap().exit {
                Some(exit) => return exit,
                None => self.pass(1),
            }
            tokio::task::yield_now().await;
        }
    }

    pub async fn task(&self, method: &str, path: &str, params: &[(&str, &str)]) -> String {
        self.finish(&self.call(method, path, params).await.data()).await
    }

    /// Backs up a guest on pve1, and returns the archive's volume id.
    pub async fn back_up(&self, vmid: u32) -> String {
        assert_eq!(self.task("POST", "/nodes/pve1/vzdump", &[("vmid", &vmid.to_string())]).await, "OK");
        let archives = self.get(&format!("/nodes/pve1/storage/local/content?content=backup&vmid={vmid}")).await;
        archives.as_array().unwrap().last().unwrap()["volid"].as_str().unwrap().into()
    }

    pub async fn resource(&self, id: &str) -> Value {
        let rows = self.get("/cluster/resources").await;
        rows.as_array().unwrap().iter().find(|row| row["id"] == id).cloned().unwrap_or_default()
    }
}
