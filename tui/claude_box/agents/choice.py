"""Picks the workload that a plan asks for."""

from collections.abc import Mapping

from claude_box.agents.command import CommandWorkload
from claude_box.agents.interface import Workload
from claude_box.agents.login_box import LoginBox
from claude_box.agents.table import load_agent
from claude_box.folders import Folders
from claude_box.policy.plan import Plan, Runs


def choose_workload(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Workload:
    agent, words = load_agent(plan.agent), plan.command or ()
    match plan.runs:
        case Runs.AGENT:
            return agent.workload(plan, folders, environ)
        case Runs.EXEC | Runs.SHELL:
            return CommandWorkload(plan.runs.value, words, agent.workload(plan, folders, environ))
        case Runs.LOGIN | Runs.REFRESH:
            return LoginBox(agent, words, plan, folders)
