"""Reads the host's settings for Google's Vertex AI."""

import re
from collections.abc import Mapping

from claude_box.agents.claude.clouds.route import (
    Keys,
    Route,
    base_url,
    label,
    named_files,
    skip_variable,
    to_broker,
)
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.credentials import Variable
from claude_box.agents.claude.model_variables import VERTEX, is_on
from claude_box.errors import BoxError
from claude_box.gateway.logins.cloud_login import GOOGLE, Login
from claude_box.gateway.providers.vertex import Vertex

_PROJECT, _REGION = "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION"
_PROJECTS = (_PROJECT, "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT")
_KEY_FILE, _FOLDER = "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"


def route(environ: Mapping[str, str], host: HostConfig) -> Route:
    project = next((environ[name] for name in _PROJECTS if name in environ), "")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:-]*", project):
        raise BoxError(
            "Vertex AI needs the id of a Google Cloud project",
            f"Set {_PROJECT} to it. The broker serves that project alone.",
        )
    given = {_REGION: environ.get(_REGION, "us-east5")}
    given |= {name: value for name, value in environ.items() if name.startswith("VERTEX_REGION_")}
    regions = {name: label(value, name) for name, value in given.items()}
    provider = Vertex(project, tuple(regions.values()), base_url(environ, Vertex.base_url_variable))
    credential: Keys | Login
    if is_on(environ, skip_variable(VERTEX)):
        credential = Keys(environ, Variable.AUTH_TOKEN, Variable.API_KEY)
    else:
        credential = _login(environ, host, project)
    return Route(
        "Vertex AI",
        provider,
        provider.main_url,
        credential,
        {**to_broker(VERTEX, Vertex.base_url_variable), _PROJECT: project, **regions},
        {},
        ("CLOUDSDK_AUTH_ACCESS_TOKEN",),
    )


def _login(environ: Mapping[str, str], host: HostConfig, project: str) -> Login:
    if _KEY_FILE in environ:
        name, remedy = f"the Google login in {_KEY_FILE}", "Check that file, or replace it."
        files = named_files(environ, host.home, _KEY_FILE)
    else:
        name, remedy = "the Google login", "Run on the host: gcloud auth application-default login"
        (folder,) = named_files({_FOLDER: "~/.config/gcloud", **environ}, host.home, _FOLDER)
        files = (folder / "application_default_credentials.json",)
    if refresh := host.command("gcpAuthRefresh"):
        remedy = f"Run on the host: {refresh}"
    return Login(GOOGLE, name, remedy, files, {"project": project, "file": str(files[0])})
