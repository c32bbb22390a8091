"""The protocol's side: keeping track of the editor's files, and publishing diagnostics."""

import asyncio
import os
from collections.abc import Callable, Iterable

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method
from pygls.uris import from_fs_path, to_fs_path

from fcgen import __version__
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.read.lines import Edit
from fcgen.editor.positions import Positions
from fcgen.editor.workspace import Workspace

# In seconds. Edits that queued up during a slow check are then checked as one.
_GATHERING = 0.002
# Checking in full, with each variant and each pass, waits for a pause in the typing.
_PAUSE = 0.4
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
}


def path_of(uri: str) -> str:
    """Empty for what is not a file, such as an old version from git."""
    path = to_fs_path(uri)
    return os.path.realpath(path) if path else ""


class _Protocol(LanguageServerProtocol):
    """In place of pygls's own handlers, which keep a future for each edit for ever."""

    _server: "Server"

    @lsp_method(lsp.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(
        self, params: lsp.DidOpenTextDocumentParams
    ) -> None:
        document = params.text_document
        self._server.take_text(document.uri, document.version, document.text)

    @lsp_method(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(
        self, params: lsp.DidChangeTextDocumentParams
    ) -> None:
        document = params.text_document
        for change in params.content_changes:
            self._server.take_text(document.uri, document.version, change.text)

    @lsp_method(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(
        self, params: lsp.DidCloseTextDocumentParams
    ) -> None:
        self._server.drop_text(params.text_document.uri)


class Server(LanguageServer):
    def __init__(self) -> None:
        whole_texts = lsp.TextDocumentSyncKind.Full
        super().__init__("fcgen", __version__, whole_texts, protocol_cls=_Protocol)
        self.files = Workspace()
        self._uris: dict[str, str] = {}  # of open files, as the editor spells them
        self._versions: dict[str, int] = {}  # by URI
        self._published: set[str] = set()  # the URIs that show any diagnostic
        self._shown: list[list[Diagnostic]] = []  # for each spec
        self._had_includes = False
        self._timer: asyncio.TimerHandle | None = None

    def uri_of(self, path: str) -> str:
        return self._uris.get(path) or from_fs_path(path) or path

    def positions(self, path: str) -> Positions:
        codec = self.workspace.position_codec
        return Positions(self.files.source(path), codec, path in self.files.texts)

    def text_edits(self, path: str, edits: Iterable[Edit]) -> list[lsp.TextEdit]:
        at = self.positions(path)
        return [lsp.TextEdit(at.range(*place), new) for *place, new in sorted(edits)]

    def can(self, capability: str) -> bool:
        found: object = self.client_capabilities
        for part in capability.split("."):
            found = getattr(found, part, None)
        return bool(found)

    def take_text(self, uri: str, version: int, text: str) -> None:
        if opened_as := to_fs_path(uri):
            # Half of a surrogate pair is no character, and takes one unit all the same.
            self.files.update(opened_as, text.encode(errors="replace"))
            self._uris[path_of(uri)], self._versions[uri] = uri, version
            self.check_soon()

    def drop_text(self, uri: str) -> None:
        self.files.close(path_of(uri))
        self._uris.pop(path_of(uri), None)
        self._versions.pop(uri, None)
        self.check_soon()

    def check_soon(self) -> None:
        self._later(_GATHERING, self._check)

    def cancel_check(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _later(self, delay: float, work: Callable[[], None]) -> None:
        self.cancel_check()
        self._timer = asyncio.get_running_loop().call_later(delay, work)

    def _check(self) -> None:
        self._publish()
        self._later(_PAUSE, self._check_in_full)

    def _check_in_full(self) -> None:
        drafts = self.files.drafts(in_full=True)
        has_news = [draft.diagnostics for draft in drafts] != self._shown
        if has_news:
            self._publish()
        # An editor asks again by itself for the hints of the file that changed. A refresh
        # has it ask every server about every file, so LSP wants that to be rare.
        has_includes = any(draft.files.wanted for draft in drafts)
        may_be_stale = has_news or has_includes or self._had_includes
        self._had_includes = has_includes
        if may_be_stale and self.can("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)

    def _publish(self) -> None:
        drafts = self.files.drafts()
        self._shown = [draft.diagnostics for draft in drafts]
        by_path: dict[str, dict[str, Diagnostic]] = {each.path: {} for each in drafts}
        # Several specs may meet those of one library.
        for each in (found for draft in drafts for found in draft.diagnostics):
            by_path.setdefault(each.path, {}).setdefault(str(each), each)
        by_uri = {uri: list[lsp.Diagnostic]() for uri in self._published}
        for path, diagnostics in by_path.items():
            at = self.positions(path)
            by_uri[self.uri_of(path)] = [as_lsp(d, at) for d in diagnostics.values()]
        for uri, listed in by_uri.items():
            params = lsp.PublishDiagnosticsParams(uri, listed, self._versions.get(uri))
            self.text_document_publish_diagnostics(params)
        self._published = {uri for uri, listed in by_uri.items() if listed}


def as_lsp(found: Diagnostic, at: Positions) -> lsp.Diagnostic:
    notes = [f"note: {note}" for note in found.notes]
    return lsp.Diagnostic(
        range=at.range_of(found.span),
        message="\n".join([found.message, *notes, f"help: {found.help}"]),
        severity=_SEVERITIES[found.severity],
        code=found.code,
        source="fcgen",
    )
