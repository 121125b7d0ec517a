//! A running `vulnlake serve`, and a small client that speaks to it as GitHub does.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use hmac::{Hmac, KeyInit, Mac};

use crate::support::Sandbox;

pub const SECRET: &str = "a test secret";

pub struct Server {
    pub process: Child,
    pub address: String,
    pub postgres: Option<String>,
    log: Option<JoinHandle<String>>,
}

pub fn signature(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("X-Hub-Signature-256: sha256={}", hex::encode(mac.finalize().into_bytes()))
}

/// The status and body of one request.
pub fn request(address: &str, line: &str, headers: &[&str], body: &[u8]) -> io::Result<(u16, String)> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!(
        "{line} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat())?;
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.into()))
}

/// The status of one signed delivery.
pub fn deliver(address: &str, event: &str, id: &str, body: &[u8], more: &[&str]) -> io::Result<u16> {
    let own =
        [signature(SECRET, body), format!("X-GitHub-Event: {event}"), format!("X-GitHub-Delivery: {id}")];
    let headers: Vec<&str> =
        own.iter().map(String::as_str).chain(["X-GitHub-Hook-ID: 91"]).chain(more.iter().copied()).collect();
    request(address, "POST /webhook", &headers, body).map(|(status, _)| status)
}

impl Server {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(&["serve", "--listen", "127.0.0.1:0"]);
        Self::of(command.env("VULNLAKE_WEBHOOK_SECRET", SECRET), "http")
    }

    /// Waits for its listener of this scheme, whose address it then has.
    pub fn of(command: &mut Command, scheme: &str) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut addresses = HashMap::new();
        while !addresses.contains_key(scheme) {
            let line = lines.next().expect("serve should start");
            let url = line.split_once("listening on ").and_then(|(_, url)| url.split_once("://"));
            addresses.extend(url.map(|(scheme, address)| (scheme.to_owned(), address.to_owned())));
        }
        Self {
            process,
            address: addresses[scheme].clone(),
            postgres: addresses.remove("postgres"),
            log: Some(std::thread::spawn(move || lines.map(|line| line + "\n").collect())),
        }
    }

    pub fn deliver(&self, id: &str, payload: &serde_json::Value) -> u16 {
        deliver(&self.address, "dependabot_alert", id, payload.to_string().as_bytes(), &[]).unwrap()
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        request(&self.address, &format!("GET {path}"), &[], b"").unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.process.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Stops it as a service manager would, and returns its log.
    pub fn stop(mut self) -> String {
        self.signal("TERM");
        assert!(self.process.wait().unwrap().success());
        self.log.take().unwrap().join().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
