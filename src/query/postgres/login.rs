//! Who gets in: a client that proves the password by SCRAM, over TLS if there is a certificate.
//!
//! Any error here ends the connection. pgwire's own loop would go on reading statements after one.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use bytes::BytesMut;
use datafusion_postgres::pgwire::api::auth::sasl::SASLAuthStartupHandler;
use datafusion_postgres::pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password};
use datafusion_postgres::pgwire::api::auth::{AuthSource, LoginInfo, Password, StartupHandler};
use datafusion_postgres::pgwire::api::{ClientInfo, ConnectionManager, METADATA_USER, PgWireConnectionState};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireFrontendMessage as Request;
use datafusion_postgres::pgwire::tokio::TlsAcceptor;
use datafusion_postgres::pgwire::tokio::server::negotiate_tls;
use datafusion_postgres::pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use futures::SinkExt;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;

use super::error::{self, Code};
use super::settings::Announced;
use super::socket::{Socket, receive};

const PASSWORD: &str = "VULNLAKE_SQL_PASSWORD";
const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_LOGIN_BYTES: usize = 64 << 10;

pub struct Login {
    password: Arc<Salted>,
    /// With the certificate's PEM, to which SCRAM binds its proof.
    tls: Option<(TlsAcceptor, Vec<u8>)>,
    connections: Arc<ConnectionManager>,
}

struct Salted(Password);

impl std::fmt::Debug for Salted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(PASSWORD)
    }
}

#[async_trait]
impl AuthSource for Salted {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(self.0.clone())
    }
}

impl Login {
    pub fn from_env() -> Result<Self> {
        let password = std::env::var(PASSWORD).unwrap_or_default();
        // A secret read from a file often ends in a line break, which no client would send.
        let password = password.trim_end_matches(['\r', '\n']);
        if password.is_empty() {
            bail!("set {PASSWORD} to the password that Postgres clients must give");
        }
        let salt = rand::random::<[u8; 16]>().to_vec();
        let salted = gen_salted_password(password, &salt, SCRAM_ITERATIONS);
        let password = Arc::new(Salted(Password::new(Some(salt), salted)));
        Ok(Self { password, tls: None, connections: Arc::new(ConnectionManager::new()) })
    }

    /// Every client must then use TLS. Both files are PEM.
    pub fn with_tls(self, certificate: &Path, key: &Path) -> Result<Self> {
        let unreadable =
            |what: &str, path: &Path| format!("cannot read a PEM {what} from {}", path.display());
        let pem = std::fs::read(certificate).with_context(|| unreadable("certificate", certificate))?;
        let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.with_context(|| unreadable("certificate", certificate))?;
        let secret = PrivateKeyDer::from_pem_file(key).with_context(|| unreadable("private key", key))?;
        #[allow(
            deprecated,
            reason = "rustls prefers a provider with post-quantum key exchange; the build has ring"
        )]
        let mut config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .with_context(|| format!("cannot use {} with {}", certificate.display(), key.display()))?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { tls: Some((Arc::new(config).into(), pem)), ..self })
    }

    /// The socket of a client that has logged in; `None` if it left, or came only to cancel a query.
    pub(super) async fn admit(&self, stream: TcpStream) -> Result<Option<Socket>> {
        let admit = async {
            let tls = self.tls.as_ref().map(|(acceptor, _)| acceptor.clone());
            let Some(mut socket) = negotiate_tls(stream, tls).await? else { return Ok(None) };
            match self.authenticate(&mut socket).await {
                Ok(is_in) => Ok(is_in.then_some(socket)),
                Err(error) => {
                    let _ = socket.send(error::response("FATAL", &error)).await;
                    Err(error)
                }
            }
        };
        tokio::time::timeout(TIME_LIMIT, admit).await.map_err(|_| anyhow!("it took over {TIME_LIMIT:?}"))?
    }

    async fn authenticate(&self, socket: &mut Socket) -> Result<bool> {
        let mut scram = ScramAuth::new(self.password.clone());
        if let Some((_, pem)) = &self.tls {
            // Channel binding is not defined for every kind of certificate, and is then not offered.
            let _ = scram.configure_certificate(pem);
        }
        let exchange = SASLAuthStartupHandler::new(Arc::new(Announced))
            .with_scram(scram)
            .with_connection_manager(self.connections.clone());
        while !matches!(socket.state(), PgWireConnectionState::ReadyForQuery) {
            match receive(socket, MAX_LOGIN_BYTES).await? {
                None | Some(Request::Terminate(_)) => return Ok(false),
                // psql sends this without TLS. The key that it holds was given out after a login.
                Some(Request::CancelRequest(cancel)) => {
                    self.connections.cancel(cancel.pid, &cancel.secret_key).await;
                    return Ok(false);
                }
                Some(_) if self.tls.is_some() && !socket.is_secure() => {
                    return Err(
                        Code::LoginRefused.error("this server needs TLS; connect with sslmode=verify-full")
                    );
                }
                Some(step @ (Request::Startup(_) | Request::PasswordMessageFamily(_))) => {
                    // SCRAM's own messages carry no name, so the library's error names nobody.
                    exchange.on_startup(socket, step).await.map_err(|error| {
                        match (error, socket.metadata().get(METADATA_USER)) {
                            (PgWireError::InvalidPassword(_), Some(user)) => {
                                PgWireError::InvalidPassword(user.clone())
                            }
                            (error, _) => error,
                        }
                    })?;
                }
                Some(_) => return Err(Code::ProtocolViolation.error("log in first")),
            }
        }
        Ok(true)
    }
}

/// Says that the server is full, without waiting for the client.
pub fn turn_away(stream: TcpStream) {
    let error = Code::TooManyConnections.error("too many connections; make the client's pool smaller");
    tracing::warn!("{error}");
    let mut bytes = BytesMut::new();
    if let (Ok(()), Ok(mut stream)) = (error::response("FATAL", &error).encode(&mut bytes), stream.into_std())
    {
        let _ = stream.write_all(&bytes);
    }
}
