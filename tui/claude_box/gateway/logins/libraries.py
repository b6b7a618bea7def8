"""The program in which a cloud's own library authorises requests: `libraries.py CLOUD`.

Each line of its input is JSON. The first has settings, and each later one describes a request. It
answers that with the headers to add, or else with an error, and then it ends.

It imports nothing of claude-box, which would slow its start.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_RENEW_AHEAD = 300


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body_sha256: str
    service: str = ""
    region: str = ""


Authorise = Callable[[Request], dict[str, str]]


def aws(settings: dict[str, str]) -> Authorise:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    if settings.get("export"):
        credentials = _exported(settings["export"])
    else:
        # Named here, a profile wins over keys in the environment, as it does in Claude Code.
        session = Session(profile=os.environ.get("AWS_PROFILE") or None)
        session.set_config_variable("region", settings["region"])
        credentials = session.get_credentials()
    if credentials is None:
        raise NoCredentialsError

    def authorise(request: Request) -> dict[str, str]:
        headers = {**request.headers, "X-Amz-Content-SHA256": request.body_sha256}
        signed = AWSRequest(request.method, request.url, headers)
        keys = credentials.get_frozen_credentials()
        SigV4Auth(keys, request.service, request.region).add_auth(signed)
        return {name: text for name, text in signed.headers.items() if name not in request.headers}

    return authorise


def _exported(command: str) -> Any:
    """Return credentials that come from Claude Code's `awsCredentialExport` command."""
    from botocore.credentials import DeferredRefreshableCredentials

    def fetch() -> dict[str, str | None]:
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE)
        if done.returncode:
            raise ValueError(f"awsCredentialExport exited with status {done.returncode}")
        try:
            printed = json.loads(done.stdout)
            keys = printed.get("Credentials", printed)
            in_an_hour = time.strftime("%FT%TZ", time.gmtime(time.time() + 3600))
            return {
                "access_key": keys["AccessKeyId"],
                "secret_key": keys["SecretAccessKey"],
                "token": keys.get("SessionToken"),
                "expiry_time": keys.get("Expiration") or in_an_hour,
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError("awsCredentialExport did not print credentials as JSON") from None

    return DeferredRefreshableCredentials(fetch, "awsCredentialExport")


def google(settings: dict[str, str]) -> Authorise:
    from google.auth import default
    from google.auth.transport.requests import Request as Transport

    # The project is known. Given gcloud's file under its usual name, the library would still run
    # gcloud to ask for one, which takes seconds.
    if os.path.isfile(settings["file"]):
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = "/." + settings["file"]
    os.environ.setdefault("GOOGLE_CLOUD_PROJECT", settings["project"])
    credentials: Any = default(["https://www.googleapis.com/auth/cloud-platform"])[0]
    transport = Transport()

    def authorise(request: Request) -> dict[str, str]:
        headers: dict[str, str] = {}
        if not credentials.valid:
            credentials.refresh(transport)
        credentials.apply(headers)
        return headers

    return authorise


def azure(settings: dict[str, str]) -> Authorise:
    from azure.identity import DefaultAzureCredential

    credential, token = DefaultAzureCredential(), None

    def authorise(request: Request) -> dict[str, str]:
        nonlocal token  # The library would run `az` for each request.
        if token is None or token.expires_on - time.time() < _RENEW_AHEAD:
            token = credential.get_token("https://cognitiveservices.azure.com/.default")
        return {"Authorization": f"Bearer {token.token}"}

    return authorise


def _trust(bundle: str) -> None:
    """Have the libraries, and what they run, trust these authorities unless told otherwise."""
    descriptor = os.memfd_create("authorities")
    os.write(descriptor, bundle.encode())
    if not os.environ.get("CURL_CA_BUNDLE"):
        os.environ.setdefault("REQUESTS_CA_BUNDLE", f"/proc/{os.getpid()}/fd/{descriptor}")


def main(cloud: str) -> None:
    # A library or a credential process may prompt or print, which must not touch these pipes.
    questions, answers = open(os.dup(0)), open(os.dup(1), "w")  # noqa: SIM115
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    try:
        settings = json.loads(questions.readline())
        if settings["authorities"]:
            _trust(settings["authorities"])
        authorise = {"aws": aws, "google": google, "azure": azure}[cloud](settings)
        for line in questions:
            headers = authorise(Request(**json.loads(line)))
            print(json.dumps({"headers": headers}), file=answers, flush=True)
    except Exception as error:
        reason = " ".join(str(error).split())[:600] or type(error).__name__
        print(json.dumps({"error": reason}), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
