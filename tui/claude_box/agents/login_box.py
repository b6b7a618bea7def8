"""The workload that logs in or refreshes a token: an agent with its login, and no project."""

from claude_box.agents.interface import REFRESH_TIMEOUT, Agent, Workload
from claude_box.agents.table import load_agent
from claude_box.folders import Folders
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Network, Plan, Runs


def login_plan(like: Plan, runs: Runs, folders: Folders) -> Plan:
    """Plan a login box with another plan's agent, engine and network route, but not its access."""
    refresh = runs is Runs.REFRESH
    recipe = load_agent(like.agent).login(folders).recipe(refresh=refresh)
    allow = tuple(HostRule(host, 443, origin="login") for host in recipe.hosts)
    return Plan(
        home=like.home,
        mounts=(),
        profile=like.profile,
        network=Network(allow=allow, hosts=like.network.hosts, ca_file=like.network.ca_file),
        limits=like.limits._replace(timeout=REFRESH_TIMEOUT if refresh else None),
        engine=like.engine,
        image=like.image,
        selinux_label=like.selinux_label,
        find_toolchains=False,
        env=recipe.env,
        agent=like.agent,
        runs=runs,
        command=recipe.command,
    )


class LoginBox(Workload):
    kind = "exec"
    has_project = False

    def __init__(self, agent: Agent, words: tuple[str, ...], plan: Plan, folders: Folders) -> None:
        self.agent = agent
        self._words, self._plan = words, plan
        self._grants = agent.login(folders).grants(plan)

    def require(self) -> None:
        """It needs only the agent's program, without which it could not have been made."""

    def grants(self) -> tuple[Grant, ...]:
        return self._grants

    def command(self, briefing: str) -> tuple[str, ...]:
        return self._words

    @property
    def direct(self) -> tuple[HostRule, ...]:
        return self._plan.network.allow
