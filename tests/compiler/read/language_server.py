"""A small client that drives yaml-language-server as an editor does."""

import json
import subprocess


class LanguageServer:
    def __init__(self, program, folder):
        self.process = subprocess.Popen(
            [program, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.folder = folder
        self.count = 0
        capabilities = {"workspace": {"configuration": True}}
        self.ask("initialize", rootUri=folder.as_uri(), capabilities=capabilities)
        self.send(method="initialized", params={})

    def close(self):
        self.process.kill()
        self.process.communicate()

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for(self, is_wanted):
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            self.process.stdout.readline()
            message = json.loads(self.process.stdout.read(length))
            if "method" in message and "id" in message:
                self.answer(message)
            elif is_wanted(message):
                return message

    def answer(self, request):
        # No catalog of schemas is fetched: the file's first line names ours.
        yaml = {
            "validate": True,
            "hover": True,
            "completion": True,
            "schemaStore": {"enable": False},
            "kubernetesCRDStore": {"enable": False},
        }
        items = (request.get("params") or {}).get("items", [])
        settings = [yaml if item["section"] == "yaml" else {} for item in items]
        self.send(id=request["id"], result=settings or None)

    def ask(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        return self.wait_for(lambda message: message.get("id") == self.count)["result"]

    def open(self, text):
        self.count += 1
        uri = (self.folder / f"spec{self.count}.yaml").as_uri()
        text = f"# yaml-language-server: $schema=fcgen.schema.json\n{text}"
        document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text}
        self.send(method="textDocument/didOpen", params={"textDocument": document})
        return uri

    def errors(self, text):
        uri = self.open(text)
        found = self.wait_for(lambda m: m.get("params", {}).get("uri") == uri)
        return [each["message"] for each in found["params"]["diagnostics"]]

    def at_cursor(self, method, text):
        """The cursor is where `text` has a |."""
        before = text[: text.index("|")].split("\n")
        uri = self.open(text.replace("|", ""))
        position = {"line": len(before), "character": len(before[-1])}
        result = self.ask(method, textDocument={"uri": uri}, position=position)
        self.send(method="textDocument/didClose", params={"textDocument": {"uri": uri}})
        return result

    def completions(self, text):
        result = self.at_cursor("textDocument/completion", text)
        return {item["label"] for item in result["items"]}

    def hover(self, text):
        result = self.at_cursor("textDocument/hover", text)
        return result["contents"]["value"].replace("\\", "") if result else ""
