"""Reads the host's settings for Amazon Bedrock, and for its Mantle endpoint."""

import configparser
import contextlib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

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
from claude_box.agents.claude.model_variables import BEDROCK, MANTLE, is_on
from claude_box.gateway.logins.cloud_login import AWS, Login
from claude_box.gateway.providers.bedrock import Bedrock

_BASE_URLS = {BEDROCK: Bedrock.base_url_variable, MANTLE: "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"}
_BEARER = "AWS_BEARER_TOKEN_BEDROCK"
_SECRETS = (_BEARER, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SMALL_REGION = "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"
_CONFIG, _KEYS = "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"
_TOKEN_FILES = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
_PASSED_ON = ("ANTHROPIC_BEDROCK_REGION_PREFIX", "ANTHROPIC_BEDROCK_SERVICE_TIER")


def route(environ: Mapping[str, str], host: HostConfig) -> Route:
    used = {switch: name for switch, name in _BASE_URLS.items() if is_on(environ, switch)}
    urls = {switch: base_url(environ, name) for switch, name in used.items()}
    paths = {_CONFIG: "~/.aws/config", _KEYS: "~/.aws/credentials", **environ}
    config, keys = named_files(paths, host.home, _CONFIG, _KEYS)
    profile = _read_profile(environ.get("AWS_PROFILE", "default"), config, keys)
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or profile.get("region")
    small_region = environ.get(_SMALL_REGION)
    provider = Bedrock(
        label(region or "us-east-1", "the AWS region"),
        serves_runtime=BEDROCK in used,
        serves_mantle=MANTLE in used,
        runtime_url=urls.get(BEDROCK),
        mantle_url=urls.get(MANTLE),
        small_model=environ.get("ANTHROPIC_SMALL_FAST_MODEL")
        or environ.get("ANTHROPIC_DEFAULT_HAIKU_MODEL", ""),
        small_model_region=label(small_region, _SMALL_REGION) if small_region else "",
    )
    credential: Keys | Login
    if _BEARER in environ:
        credential = Keys(environ, _BEARER)
    elif all(is_on(environ, skip_variable(switch)) for switch in used):
        api_key = (Variable.API_KEY,) if BEDROCK in used else ()
        credential = Keys(environ, Variable.AUTH_TOKEN, *api_key)
    else:
        export = host.command("awsCredentialExport")
        name, remedy = _describe(environ, profile, export)
        if refresh := host.command("awsAuthRefresh"):
            remedy = _run(refresh)
        files = (
            host.home / ".aws/sso",
            config,
            keys,
            *named_files(environ, host.home, *_TOKEN_FILES),
        )
        settings = {"region": provider.region, "export": export}
        commands = (export or profile.get("credential_process", ""),)
        credential = Login(AWS, name, remedy, files, settings, provider.scope, commands)
    return Route(
        "Amazon Bedrock",
        provider,
        provider.main_url,
        credential,
        {key: value for pair in used.items() for key, value in to_broker(*pair).items()},
        {"AWS_REGION": provider.region, **{k: environ[k] for k in _PASSED_ON if k in environ}},
        _SECRETS,
    )


def _describe(
    environ: Mapping[str, str], profile: Mapping[str, str], export: str
) -> tuple[str, str]:
    """Name the login, and say how to renew it."""
    chosen = environ.get("AWS_PROFILE")
    if export:
        return "the AWS login of awsCredentialExport", "Run that command on the host to see why."
    if not chosen and "AWS_ACCESS_KEY_ID" in environ:
        return "the AWS key in AWS_ACCESS_KEY_ID", "Export new keys on the host, and start again."
    option = f" --profile {shlex.quote(chosen)}" if chosen else ""
    name = f"the AWS profile {chosen}" if chosen else "the default AWS login"
    if profile.keys() & {"sso_session", "sso_start_url"}:
        return name, _run(f"aws sso login{option}")
    if "login_session" in profile:
        return name, _run(f"aws login{option}")
    if profile.keys() & {"credential_process", "role_arn"}:
        return (
            name,
            f"Renew its source until this works on the host: aws sts get-caller-identity{option}",
        )
    return name, _run(f"aws configure{option}")


def _run(command: str) -> str:
    return f"Run on the host: {command}"


def _read_profile(name: str, config: Path, keys: Path) -> dict[str, str]:
    """Read one profile, with the way of logging in of those from which it assumes a role.

    The box needs the region at once, and botocore may not be installed.
    """
    profiles: dict[str, dict[str, str]] = {}
    for path, prefix in ((config, "profile "), (keys, "")):
        parser = configparser.RawConfigParser(strict=False)
        with contextlib.suppress(configparser.Error, ValueError):  # botocore says what is wrong.
            parser.read([path] if os.path.isfile(path) else [], encoding="utf-8-sig")
            for title in parser.sections():
                if title == "default" or title.startswith(prefix):
                    profiles.setdefault(title.removeprefix(prefix).strip(), {}).update(
                        parser[title]
                    )
    found = source = profiles.pop(name, {})
    while source := profiles.pop(source.get("source_profile", ""), {}):
        source.pop("region", None)
        found = source | found
    if "region" in found:
        found["region"] = re.sub(r"\s[#;].*", "", found["region"]).strip()
    return found
