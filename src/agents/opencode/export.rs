//! The document that `opencode export` prints, which holds one session.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::message::{Message, title};
use crate::agents::scan;
use crate::agents::transcript::{Head, ReadOptions, Transcript, TranscriptSource};
use crate::json::Json;
use crate::rule::event::Actor;

pub fn recognise(document: Json<'_>, _path: &Path) -> Option<Head> {
    let info = document.get("info");
    let is_session = info.get("id").word().starts_with(b"ses") && document.get("messages").exists();
    let actor = Actor { id: info.get("id").string()?, parent: info.get("parentID").string() };
    is_session.then(|| Head { actor, started_at: info.get("time").get("created").time() })
}

pub fn read(
    out: &mut Transcript,
    source: &TranscriptSource,
    options: ReadOptions<'_>,
) -> io::Result<()> {
    out.damage = scan(&source.path, None, |document| {
        let Some(head) = recognise(document, &source.path) else {
            return ControlFlow::Continue(());
        };
        if head.actor != source.head.actor {
            out.gap = Some("the file holds several exported sessions. Give each a file of its own");
            return ControlFlow::Break(());
        }
        out.folder = document.get("info").get("directory").string();
        out.title = title(document.get("info").get("title").string());
        for exported in document.get("messages").items() {
            let info = exported.get("info");
            let created_at = info.get("time").get("created").time();
            let mut message = Message::new(info, created_at.unwrap_or(source.changed_at));
            exported.get("parts").items().for_each(|part| message.part(out, part, options));
            message.finish(out);
        }
        ControlFlow::Continue(())
    })?;
    Ok(())
}
