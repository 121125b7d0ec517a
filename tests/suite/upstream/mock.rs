//! A loopback HTTP server that answers from a closure or a script, and remembers what it was asked.
//! It runs on its own thread, so plain and async tests can both use it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderMap, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use url::Url;
use vulnlake::digest::sha256_hex;
use vulnlake::upstream::http::HttpConfig;

/// An `[http]` section under which retries and pauses take no time to speak of.
pub const QUICK_HTTP: &str =
    "[http]\nattempts = 3\nretry_delay = \"1ms\"\nthrottle_delay = \"1ms\"\npacing = false\n";

/// [`QUICK_HTTP`], for tests of the library.
pub fn quick_http() -> HttpConfig {
    toml::from_str(QUICK_HTTP.trim_start_matches("[http]")).unwrap()
}

/// A request as the server saw it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The whole address, with the server's own origin.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub at: Instant,
}

impl Seen {
    /// Still percent-encoded.
    pub fn path(&self) -> &str {
        self.url.path()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    delay: Duration,
    is_cut: bool,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self::status(200).body(body)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::status(status).header("content-type", "application/json").body(body.to_string())
    }

    /// An error as GitHub words it.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"message": message}))
    }

    /// 200 with an ETag of the body alone, or 304 if the request has that.
    pub fn tagged(seen: &Seen, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        let etag = format!("W/\"{}\"", sha256_hex(&body));
        let is_known = seen.header("if-none-match") == Some(&etag);
        if is_known { Self::status(304) } else { Self::ok(body) }.header("etag", etag)
    }

    /// Links to the same address with another value of one parameter. A 304 repeats no link.
    pub fn with_next(self, seen: &Seen, name: &str, value: Option<impl ToString>) -> Self {
        let Some(value) = value.filter(|_| self.status != 304) else { return self };
        let mut next = seen.url.clone();
        let kept = seen.url.query_pairs().filter(|(other, _)| other != name);
        next.query_pairs_mut().clear().extend_pairs(kept).append_pair(name, &value.to_string());
        self.header("link", format!("<{next}>; rel=\"next\""))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Waits before answering. The handler has run by then, as a slow service has acted.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Drops the connection half way through the body.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    async fn into_response(self) -> Response<Body> {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        let mut response = Response::builder().status(self.status);
        for (name, value) in &self.headers {
            response = response.header(name, value);
        }
        if !self.is_cut {
            return response.body(self.body.into()).unwrap();
        }
        let half = stream::iter([Ok(self.body.slice(..self.body.len() / 2))]);
        let end = stream::once(async {
            tokio::task::yield_now().await;
            Err(std::io::Error::other("cut"))
        });
        response.body(Body::from_stream(half.chain(end))).unwrap()
    }
}

/// Stops when dropped.
pub struct MockServer {
    url: Url,
    seen: Arc<Mutex<Vec<Seen>>>,
    _stop: oneshot::Sender<()>,
}

impl MockServer {
    /// Requests reach `handler` one at a time.
    pub fn start(handler: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let shared = (url.clone(), seen.clone(), Arc::new(Mutex::new(handler)));
        let app = axum::Router::new().fallback(move |request: axum::extract::Request| {
            let (origin, log, handler) = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let seen = Seen {
                    method: head.method.to_string(),
                    url: origin.join(&head.uri.to_string()).unwrap(),
                    headers: head.headers,
                    body: axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default(),
                    at: Instant::now(),
                };
                log.lock().unwrap().push(seen.clone());
                let answer = handler.lock().unwrap()(&seen);
                answer.into_response().await
            }
        });
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, app).into_future());
                stopped.await.ok();
            });
        });
        Self { url, seen, _stop: stop }
    }

    /// Gives these answers in order, and the last one from then on.
    pub fn scripted(answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers: VecDeque<_> = answers.into_iter().collect();
        Self::start(
            move |_| if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() },
        )
    }

    pub fn url(&self, path: &str) -> Url {
        self.url.join(path).unwrap()
    }

    /// The requests since the last call.
    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

/// Runs before each request. It can change the world, and can answer in its place.
type Hook<W> = Box<dyn FnMut(&mut W, &Seen) -> Option<Answer> + Send>;

/// A server that answers from a world which tests can change.
pub struct Stateful<W> {
    pub server: MockServer,
    pub shared: Arc<Mutex<W>>,
    hook: Arc<Mutex<Option<Hook<W>>>>,
}

impl<W: Send + 'static> Stateful<W> {
    pub fn of(world: W, answer: fn(&mut W, &Seen) -> Answer) -> Self {
        let (world, hook) = (Arc::new(Mutex::new(world)), Arc::<Mutex<Option<Hook<W>>>>::default());
        let shared = (world.clone(), hook.clone());
        let server = MockServer::start(move |seen| {
            let world = &mut *shared.0.lock().unwrap();
            let hooked = shared.1.lock().unwrap().as_mut().and_then(|hook| hook(world, seen));
            hooked.unwrap_or_else(|| answer(world, seen))
        });
        Self { server, shared: world, hook }
    }

    pub fn world(&self) -> MutexGuard<'_, W> {
        self.shared.lock().unwrap()
    }

    pub fn hook(&self, hook: impl FnMut(&mut W, &Seen) -> Option<Answer> + Send + 'static) {
        *self.hook.lock().unwrap() = Some(Box::new(hook));
    }

    pub fn heal(&self) {
        *self.hook.lock().unwrap() = None;
    }
}
