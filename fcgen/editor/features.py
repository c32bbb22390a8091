"""What the server does for each message of the editor's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from fcgen.editor import completion, hover, renaming, shapes
from fcgen.editor.drafts import Draft, Mention
from fcgen.editor.server import Server, as_lsp, path_of
from fcgen.errors import Refusal

server = Server()
_pygls_log = logging.getLogger("pygls.protocol.json_rpc")
# It would warn of each request that is cancelled after its answer, as LSP allows,
_pygls_log.setLevel(logging.ERROR)
# and log each refused rename with a traceback, as if it were a bug.
_pygls_log.addFilter(
    lambda record: not (record.exc_info and record.exc_info[0] is JsonRpcException)
)

_ICONS = {
    "name": lsp.CompletionItemKind.Variable,
    "word": lsp.CompletionItemKind.EnumMember,
    "key": lsp.CompletionItemKind.Property,
    "kind": lsp.CompletionItemKind.Class,
    "function": lsp.CompletionItemKind.Function,
}


@server.feature(lsp.INITIALIZED)
def watch_files(_: lsp.InitializedParams) -> None:
    """An included file may change while it is not open."""
    if server.can("workspace.did_change_watched_files.dynamic_registration"):
        method = lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES
        options = {"watchers": [{"globPattern": "**/*.{yaml,yml,json}"}]}
        watching = lsp.Registration("specs", method, options)
        server.client_register_capability(lsp.RegistrationParams([watching]))


@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def files_changed(params: lsp.DidChangeWatchedFilesParams) -> None:
    for path in (path_of(change.uri) for change in params.changes):
        if path not in server.files.texts and server.files.is_included(path):
            server.files.forget(path)
            server.check_soon()


@server.feature(lsp.SHUTDOWN)
def shut_down(_: None) -> None:
    server.cancel_check()


def _draft(document: lsp.TextDocumentIdentifier, in_full: bool = False) -> Draft | None:
    return server.files.draft(path_of(document.uri), in_full)


def _mention(document: lsp.TextDocumentIdentifier, at: lsp.Position) -> Mention | None:
    if not (draft := _draft(document)):
        return None
    return draft.mention_at(server.positions(draft.path).offset(at))


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, text)


@server.feature(lsp.TEXT_DOCUMENT_INLAY_HINT)
def inlay_hints(params: lsp.InlayHintParams) -> list[lsp.InlayHint] | None:
    if not (draft := _draft(params.text_document)):
        return None
    at = server.positions(draft.path)
    first, last = at.offset(params.range.start), at.offset(params.range.end)
    return [
        lsp.InlayHint(
            at.position(offset), label, lsp.InlayHintKind.Type, padding_left=True
        )
        for offset, label in sorted(shapes.hints(draft, server.files.drafts()))
        if first <= offset <= last
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hovered(params: lsp.HoverParams) -> lsp.Hover | None:
    if not (draft := _draft(params.text_document, in_full=True)):
        return None
    offset = server.positions(draft.path).offset(params.position)
    text = hover.hover(draft, server.files.drafts(in_full=True), offset)
    return lsp.Hover(_markdown(text)) if text else None


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(["."]))
def completions(params: lsp.CompletionParams) -> list[lsp.CompletionItem] | None:
    if not (draft := _draft(params.text_document)):
        return None
    offset = server.positions(draft.path).offset(params.position)
    return [
        lsp.CompletionItem(
            offer.label,
            kind=_ICONS[offer.sort],
            documentation=_markdown(offer.doc) if offer.doc else None,
            insert_text=offer.label + offer.suffix,
        )
        for offer in completion.complete(draft, offset)
    ]


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    if not (mention := _mention(params.text_document, params.position)):
        return None
    span = mention.name.span
    place = server.positions(span.path).range_of(span)
    return lsp.Location(server.uri_of(span.path), place)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise JsonRpcException(
            refusal.message, lsp.LSPErrorCodes.RequestFailed
        ) from None


@server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(params: lsp.PrepareRenameParams) -> lsp.Range | None:
    if not (mention := _mention(params.text_document, params.position)):
        return None
    with _refusing():
        renaming.check_renamable(mention.name, server.files)
    at = server.positions(path_of(params.text_document.uri))
    return at.range(mention.start, mention.end)


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    if not (mention := _mention(params.text_document, params.position)):
        return None
    root = server.workspace.root_path
    with _refusing():
        edits, warning = renaming.rename(
            mention.name, params.new_name, server.files, Path(root) if root else None
        )
    if warning:
        server.window_show_message(
            lsp.ShowMessageParams(lsp.MessageType.Warning, warning)
        )
    return lsp.WorkspaceEdit(
        {server.uri_of(k): server.text_edits(k, v) for k, v in edits.items() if v}
    )


@server.feature(
    lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
)
def quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction] | None:
    if not (draft := _draft(params.text_document)):
        return None
    at, actions = server.positions(draft.path), []
    first, last = params.range.start.line, params.range.end.line
    for found in draft.diagnostics:
        if not found.cure or found.path != draft.path:
            continue
        shown = as_lsp(found, at)
        is_near = shown.range.start.line <= last and shown.range.end.line >= first
        if is_near and (edits := draft.cure(found)):
            start, end, new = edits[0]
            changes = {params.text_document.uri: server.text_edits(draft.path, edits)}
            actions.append(
                lsp.CodeAction(
                    f"Change {draft.source.text[start:end]} to {new}",
                    lsp.CodeActionKind.QuickFix,
                    [shown],
                    is_preferred=True,
                    edit=lsp.WorkspaceEdit(changes),
                )
            )
    return actions
