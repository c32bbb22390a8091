"""A small editor, which drives `fcgen lsp` over stdio."""

import json
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import unquote, urlparse

PATIENCE = 60  # seconds, after which the server is taken to hang
EVERYWHERE = {
    "start": {"line": 0, "character": 0},
    "end": {"line": 10**6, "character": 0},
}


class Refused(Exception):
    pass


def position(text, offset):
    *before, last = re.split(r"\r\n|[\r\n]", text[:offset])
    return {"line": len(before), "character": len(last.encode("utf-16-le")) // 2}


def offset_of(text, at):
    starts = [0, *(each.end() for each in re.finditer(r"\r\n|[\r\n]", text))]
    start = starts[at["line"]]
    units = text[start:].encode("utf-16-le")[: 2 * at["character"]]
    return start + len(units.decode("utf-16-le"))


def extent(text, place):
    return offset_of(text, place["start"]), offset_of(text, place["end"])


def path_of(uri):
    return Path(unquote(urlparse(uri).path))


class Editor:
    def __init__(self, stderr=None, **capabilities):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "fcgen", "lsp"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
        self.inbox = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.count = 0
        self.texts, self.diagnostics, self.messages = {}, {}, []
        self.capabilities = self.ask(
            "initialize", processId=None, rootUri=None, capabilities=capabilities
        )["capabilities"]
        self.tell("initialized")

    def _listen(self):
        while header := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            self.inbox.put(json.loads(self.process.stdout.read(int(header.split()[1]))))

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self):
        message = self.inbox.get(timeout=PATIENCE)
        params = message.get("params")
        if message.get("method") == "textDocument/publishDiagnostics":
            self.diagnostics[path_of(params["uri"])] = params["diagnostics"]
        elif message.get("method") == "window/showMessage":
            assert params["type"] != 1, params["message"]  # an error in the server
            self.messages.append(params["message"])
        return message

    def tell(self, method, **params):
        self._send(method=method, params=params)

    def ask(self, method, **params):
        self.count += 1
        self._send(id=self.count, method=method, params=params or None)
        while (reply := self.receive()).get("id") != self.count:
            pass
        if error := reply.get("error"):
            assert error["code"] == -32803, error  # RequestFailed
            raise Refused(error["message"])
        return reply["result"]

    def quit(self):
        self.ask("shutdown")
        return self.exit()

    def exit(self):
        self._send(method="exit")
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def write(self, path, text):
        """Open a file with this text, or change it. Nothing is saved."""
        self.count += 1
        document = {"uri": path.as_uri(), "version": self.count}
        if path in self.texts:
            changes = [{"text": text}]
            self.tell(
                "textDocument/didChange", textDocument=document, contentChanges=changes
            )
        else:
            document |= {"languageId": "yaml", "text": text}
            self.tell("textDocument/didOpen", textDocument=document)
        self.texts[path] = text

    def check(self, path, text):
        """Write, and wait for the diagnostics of just that text."""
        self.write(path, text)
        while self.receive().get("params", {}).get("version") != self.count:
            pass
        return self.diagnostics[path]

    def close(self, path):
        del self.texts[path]
        self.tell("textDocument/didClose", textDocument={"uri": path.as_uri()})

    def about(self, path, feature, **params):
        document = {"uri": path.as_uri()}
        return self.ask(f"textDocument/{feature}", textDocument=document, **params)

    def at(self, path, offset, feature, **params):
        at = position(self.texts[path], offset)
        return self.about(path, feature, position=at, **params)

    def hints(self, path):
        return self.about(path, "inlayHint", range=EVERYWHERE)

    def text_of(self, path):
        return self.texts[path] if path in self.texts else path.read_text("utf-8-sig")

    def edited(self, edit):
        """The text of each file that a workspace edit changes."""
        texts = {}
        for uri, changes in edit["changes"].items():
            text = self.text_of(path_of(uri))
            placed = [(*extent(text, c["range"]), c["newText"]) for c in changes]
            for start, end, new in sorted(placed, reverse=True):
                text = text[:start] + new + text[end:]
            texts[path_of(uri)] = text
        return texts
