//! A client's socket: its next message, and whether it has gone.

use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use datafusion_postgres::pgwire::messages::{Message, PgWireFrontendMessage as Request};
use datafusion_postgres::pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec};
use futures::StreamExt;
use tokio::io::Interest;
use tokio_util::codec::Framed;

use super::error::Code;

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

pub type Socket = Framed<MaybeTls, PgWireMessageServerCodec<()>>;

/// The next message, unless it is over `max_bytes`. Such a one is not waited for to its end.
pub async fn receive(socket: &mut Socket, max_bytes: usize) -> Result<Option<Request>> {
    std::future::poll_fn(|context| {
        let poll = socket.poll_next_unpin(context);
        let length = match &poll {
            Poll::Pending => socket.read_buffer().len(),
            // A quick client never lets the socket run dry.
            Poll::Ready(Some(Ok(Request::Query(query)))) => query.message_length(),
            Poll::Ready(Some(Ok(Request::Parse(parse)))) => parse.message_length(),
            Poll::Ready(Some(Ok(Request::Bind(bind)))) => bind.message_length(),
            Poll::Ready(_) => 0,
        };
        if length > max_bytes {
            let message = format!("a message is longer than {max_bytes} bytes");
            return Poll::Ready(Err(Code::PastLimit.error(message)));
        }
        poll.map(|message| Ok(message.transpose()?))
    })
    .await
}

/// Does `work`, unless the client closes its connection first.
pub async fn while_open<T>(socket: &mut Socket, work: impl Future<Output = T>) -> Result<T> {
    let stream = match socket.get_ref() {
        MaybeTls::Plain(stream) => stream,
        MaybeTls::Tls(stream) => stream.get_ref().0,
        _ => return Ok(work.await),
    };
    // Messages that wait their turn keep the socket readable, so this looks now and then, and reads nothing.
    let closed = async {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            if !stream.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
                break;
            }
        }
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = closed => Err(Code::Cancelled.error("canceling statement because the client has gone")),
    }
}
