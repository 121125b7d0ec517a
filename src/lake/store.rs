//! From a lake's location to the object store that holds it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig};

use super::folder::Folder;
use super::{Error, Result};

pub type Store = Arc<dyn ObjectStore>;

/// Opens a folder, or `s3://BUCKET/PREFIX` with the `AWS_*` settings of the environment.
pub fn open(location: &str) -> Result<Store> {
    let unusable = |cause: String| Error::Location { location: location.into(), cause };
    match location.split_once("://") {
        None => Ok(Arc::new(Folder::new(location.as_ref()).map_err(|error| unusable(error.to_string()))?)),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => {
            s3(AmazonS3Builder::from_env(), rest).map_err(|error| unusable(error.to_string()))
        }
        Some(_) => Err(unusable("give a folder, or s3://BUCKET/PREFIX".into())),
    }
}

pub(super) fn is_folder(location: &str) -> bool {
    !location.contains("://")
}

/// The store at `BUCKET/PREFIX` of the service that `builder` describes.
pub fn s3(builder: AmazonS3Builder, bucket_and_prefix: &str) -> object_store::Result<Store> {
    let (bucket, prefix) = bucket_and_prefix.split_once('/').unwrap_or((bucket_and_prefix, ""));
    let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    let is_plain = endpoints
        .iter()
        .filter_map(|key| builder.get_config_value(key))
        .any(|url| url.starts_with("http://"));
    let mut builder = builder.with_bucket_name(bucket).with_retry(RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(60),
        ..Default::default()
    });
    if is_plain {
        builder = builder.with_allow_http(true);
    }
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        // The client's own 30 s covers the body too, which a data file on a slow link exceeds.
        builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "5m");
    }
    Ok(Arc::new(PrefixStore::new(builder.build()?, Path::parse(prefix)?)))
}

/// An object's bytes, or `None` if it is absent.
pub async fn read(store: &Store, path: &Path) -> object_store::Result<Option<Bytes>> {
    match store.get(path).await {
        Ok(found) => found.bytes().await.map(Some),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether the store refuses to create a key twice. The commit log is unsafe without that.
pub async fn honours_create(store: &Store) -> Result<bool> {
    let probe = Path::from("_log/probe");
    for _ in 0..2 {
        match store.put_opts(&probe, PutPayload::from_static(b"vulnlake\n"), PutMode::Create.into()).await {
            Ok(_) => {}
            Err(object_store::Error::AlreadyExists { .. }) => return Ok(true),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(false)
}
