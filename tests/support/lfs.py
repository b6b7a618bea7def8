"""A git server that also speaks Git LFS's batch API and its basic transfers."""

import base64
import json

from tests.support.remotes import LOGIN, Site


class LfsSite(Site):
    def __init__(self, machine, repositories, *names):
        super().__init__(machine, *names, tls=False)
        self.repositories, self.objects = repositories, {}
        self.RequestHandlerClass = type("Handler", (_Lfs, self.RequestHandlerClass), {})


class _Lfs:
    def do_GET(self):
        objects, oid = self.server.objects, self.path.rpartition("/")[2]
        if "/info/lfs/" not in self.path:
            return super().do_GET()
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        login = "Basic " + base64.b64encode(LOGIN.encode()).decode()
        if self.server.needs_login and self.headers["authorization"] != login:
            return self._send(401, b"", {"LFS-Authenticate": 'Basic realm="test"'})
        if oid == "batch":
            request = json.loads(body)
            folder = f"http://{self.headers['host']}{self.path.removesuffix('batch')}"
            for each in request["objects"]:
                each["actions"] = {request["operation"]: {"href": folder + each["oid"]}}
            answer = json.dumps({"objects": request["objects"]}).encode()
            return self._send(200, answer, {"Content-Type": "application/vnd.git-lfs+json"})
        if self.command == "PUT":
            objects[oid] = body
            return self._send(200, b"", {})
        return self._send(200, objects[oid], {}) if oid in objects else self._send(404, b"", {})

    do_POST = do_PUT = do_GET
