//! The `[http]` section of the config.

use std::time::Duration;

use serde::Deserialize;

use crate::time;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpConfig {
    #[serde(deserialize_with = "time::duration")]
    pub connect_timeout: Duration,
    /// The longest silence from a server. NVD can take two minutes to start a page.
    #[serde(deserialize_with = "time::duration")]
    pub timeout: Duration,
    /// The longest that one attempt may take, body included.
    #[serde(deserialize_with = "time::duration")]
    pub deadline: Duration,
    /// Attempts for each request, the first included.
    pub attempts: usize,
    /// The first pause after a fault. It doubles each time, with jitter.
    #[serde(deserialize_with = "time::duration")]
    pub retry_delay: Duration,
    /// Replaces a service's own pause after a throttling reply that names no time.
    #[serde(deserialize_with = "time::duration")]
    pub throttle_delay: Option<Duration>,
    /// The longest rate limit to wait out. A longer one fails the request.
    #[serde(deserialize_with = "time::duration")]
    pub max_wait: Duration,
    /// Whether to keep the pauses between requests that services ask for.
    pub pacing: bool,
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(15),
            timeout: Duration::from_secs(150),
            deadline: Duration::from_secs(2 * 3600),
            attempts: 4,
            retry_delay: Duration::from_secs(1),
            throttle_delay: None,
            max_wait: Duration::from_secs(65 * 60),
            pacing: true,
        }
    }
}
