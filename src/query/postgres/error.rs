//! Errors with the SQLSTATE by which a driver tells them apart.

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion_postgres::pgwire::error::{ErrorInfo, PgWireError};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Code {
    #[error("08P01")]
    ProtocolViolation,
    #[error("0A000")]
    NotSupported,
    #[error("22023")]
    InvalidValue,
    #[error("25006")]
    ReadOnly,
    #[error("26000")]
    UnknownStatement,
    #[error("28000")]
    LoginRefused,
    #[error("34000")]
    UnknownCursor,
    #[error("42704")]
    UnknownSetting,
    #[error("53300")]
    TooManyConnections,
    #[error("54000")]
    PastLimit,
    #[error("57014")]
    Cancelled,
}

impl Code {
    pub fn error(self, message: impl ToString) -> anyhow::Error {
        anyhow::Error::new(self).context(message.to_string())
    }
}

fn code(error: &anyhow::Error) -> String {
    if let Some(code) = error.downcast_ref::<Code>() {
        return code.to_string();
    }
    let code = match error.downcast_ref().map(DataFusionError::find_root) {
        Some(DataFusionError::ResourcesExhausted(_)) => "53200",
        Some(DataFusionError::NotImplemented(_)) => "0A000",
        Some(DataFusionError::Plan(_) | DataFusionError::SchemaError(..) | DataFusionError::SQL(..)) => {
            "42000"
        }
        Some(DataFusionError::ArrowError(..) | DataFusionError::Execution(_)) => "22000",
        _ if error.is::<ParserError>() => "42601",
        _ if matches!(error.downcast_ref(), Some(PgWireError::InvalidPassword(_))) => "28P01",
        _ => "XX000",
    };
    code.into()
}

/// `severity` is `FATAL` if the connection ends, and otherwise `ERROR`.
pub fn response(severity: &str, error: &anyhow::Error) -> PgWireBackendMessage {
    let message = crate::text::printable(&error.to_string()).into_owned();
    PgWireBackendMessage::ErrorResponse(ErrorInfo::new(severity.into(), code(error), message).into())
}
