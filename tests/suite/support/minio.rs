//! A real S3 server on loopback. Tests that use it are `#[ignore]`d, as they need `minio` on PATH.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use tempfile::TempDir;
use vulnlake::lake::store::{self, Store};

const BUCKET: &str = "lakes";
const KEY: &str = "test-key";
const SECRET: &str = "test-secret";

pub struct Minio {
    process: Child,
    address: String,
    _data: TempDir,
}

impl Minio {
    pub fn start() -> Self {
        let data = TempDir::new().unwrap();
        std::fs::create_dir(data.path().join(BUCKET)).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let process = Command::new("minio")
            .args(["server", "--quiet", "--address", &address])
            .arg(data.path())
            .envs([("MINIO_ROOT_USER", KEY), ("MINIO_ROOT_PASSWORD", SECRET)])
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")])
            .stdout(Stdio::null())
            .spawn()
            .expect("`minio` should be on PATH");
        let server = Self { process, address, _data: data };
        let is_ready = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            server.health().is_ok_and(|reply| reply.contains(" 200 "))
        });
        assert!(is_ready, "MinIO did not start");
        server
    }

    fn health(&self) -> std::io::Result<String> {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address)?, String::new());
        stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        stream.read_to_string(&mut reply)?;
        Ok(reply)
    }

    /// `BUCKET/PREFIX`, not used before.
    pub fn new_prefix(&self) -> String {
        format!("{BUCKET}/{}", uuid::Uuid::new_v4())
    }

    /// A store under a new prefix.
    pub fn new_store(&self) -> Store {
        self.store_at(&self.new_prefix())
    }

    pub fn store_at(&self, prefix: &str) -> Store {
        let builder = self.env().into_iter().fold(AmazonS3Builder::new(), |builder, (name, value)| {
            builder.with_config(name.to_lowercase().parse().unwrap(), value)
        });
        store::s3(builder, prefix).unwrap()
    }

    pub fn env(&self) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT_URL", format!("http://{}", self.address)),
            ("AWS_ACCESS_KEY_ID", KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
            ("AWS_REGION", "us-east-1".into()),
        ]
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
