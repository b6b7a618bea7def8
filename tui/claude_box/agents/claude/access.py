"""How Claude Code in a box reaches the model: through the broker, or with a credential inside."""

from claude_box.agents.claude.config.settings import config_folder
from claude_box.agents.claude.credentials import Credential, Variable
from claude_box.agents.claude.endpoint import BASE_URL, CUSTOM_HEADERS, Endpoint
from claude_box.agents.claude.login import CREDENTIALS, AccessToken, access_folder
from claude_box.folders import Folders
from claude_box.policy.layout import TOOLS, Bind, Grant, Link
from claude_box.policy.plan import BROKER_PORT, Plan

_GIVES_UP = (
    "--auth inside: any process in the box can read and use {held}. "
    "Requests to {endpoint} are not inspected, so the model API can fetch any URL for the box."
)


def source_of(credential: Credential | AccessToken) -> str:
    return "claude-box login" if isinstance(credential, AccessToken) else credential.variable.value


def brokered(credential: Credential | AccessToken, endpoint: Endpoint) -> Grant:
    env = {BASE_URL: f"http://127.0.0.1:{BROKER_PORT}"}
    if isinstance(credential, AccessToken):
        env |= credential.variables
        variable = Variable.OAUTH_TOKEN
    else:
        variable = credential.variable
    env[variable.value] = variable.placeholder
    summary = f"the model API at {endpoint}; the gateway adds {source_of(credential)}"
    return Grant("model-api", summary, env=env)


def inside(
    plan: Plan,
    credential: Credential | AccessToken,
    endpoint: Endpoint,
    folders: Folders,
    headers: str,
) -> Grant:
    env = {BASE_URL: endpoint.url, **({CUSTOM_HEADERS: headers} if headers else {})}
    summary = f"a tunnel to the model API at {endpoint}; {source_of(credential)} is in the box"
    if isinstance(credential, Credential):
        env[credential.variable.value] = credential.value
        note = _GIVES_UP.format(held=credential.variable, endpoint=endpoint)
        return Grant("model-api", summary, env=env, notes=(note,))
    # The folder is bound and not the file, so that a renewed token can replace it by rename.
    folder, target = access_folder(folders), f"{TOOLS}/login"
    placements = (
        Bind(folder, target),
        Link(f"{config_folder(plan)}/{CREDENTIALS}", f"{target}/{CREDENTIALS}"),
    )
    note = _GIVES_UP.format(held="the login's access token, until it expires", endpoint=endpoint)
    return Grant("model-api", summary, placements, env, folders=(folder,), notes=(note,))
