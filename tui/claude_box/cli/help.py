"""The text of `--help`."""

from claude_box.cli.commands import COMMANDS
from claude_box.cli.words import SHORT

OVERVIEW = """\
Run Claude Code with permission prompts off, inside a box that makes this safe.

  claude-box                          open the TUI
  claude-box .                        Claude Code, in this directory
  claude-box --profile dev .          ...reaching GitHub and package registries
  claude-box --ro ~/reference ~/notes -p 'Summarise /mnt/reference in out.md'
  claude-box verify .                 measure what that box could do

usage: claude-box [run] [OPTIONS] [WORKSPACE [DIR ...]] [-- CLAUDE_ARGS]
The first directory is /workspace. Each other one is /mnt/NAME, writable.

Files
  --ro, --rw [NAME=]DIR         another mount
  --ro-workspace, --read-only   make the workspace, or every mount, read-only
  --hide, --protect, --write PATTERN     unreadable, read-only, writable
  --show, --watch PATTERN       a secret is readable; --watch labels it secret
  --secrets hide|watch|show     what secret-shaped files get (hide)
Network (by default, the model API and nothing else)
  --allow, --deny RULE          HOST[:PORT], *.DOMAIN, github, pypi or npm
  --ask, --no-ask               hold a connection to another host for an answer
  -n, --unrestricted-network    any public host, still logged
  --host-port, --publish PORT   a host port in the box; a box port on the host
  --add-host NAME:IP   --ca-file FILE   --ssh-agent
Box
  --profile NAME|FILE           default, review, dev, governed, or your own
  --exec COMMAND, --shell       run this in place of Claude Code
  --detach, --label NAME        print the session's id and return; name it
  --dry-run                     print the plan, and start nothing
  --engine auto|bubblewrap|podman|docker   --image IMAGE   --auth broker|inside
  --memory SIZE   --pids N   --timeout DURATION   --env NAME[=VALUE]
Claude Code (put its other flags after --)
  -p, --print [PROMPT]   --prompt TEXT   -c, --continue   -r, --resume [ID]
  --fork-session   --model   --effort   --append-system-prompt   --debug
  --output-format   --json-schema   --cloud   --teleport   --rc

Commands
  before a run   ui, verify, scan, why, profile list|show|save
  sessions       ls, logs, attach, exec, allow, deny, untaint, stop, rm
  set-up         login, doctor, build, demo, completion, --version

claude-box COMMAND --help explains one; claude-box run --help adds rarer options."""

RARER_OPTIONS = """\
Rarer options
  --untrusted PATTERN           opening these files marks the session untrusted
  --after-secret, --after-untrusted allow|ask|deny    the network from then on
  --outside-roots allow|ask|deny         file tools on paths under no mount
  --tool NAME=allow|ask|deny    a tool, or a pattern such as mcp__*
  --network auto|allowlist|ask|unrestricted
  --toolchain DIR               a folder of tools, read-only and on PATH
  --index-credentials           give the box your package index logins
  --no-find-toolchains          leave out tools in your home and /opt
  --no-user-config              leave out your CLAUDE.md, skills and preferences
  --no-selinux-label            containers: never relabel a mount
To undo what a profile says: --rw-workspace, --no-read-only, --no-ssh-agent,
  --no-index-credentials, --find-toolchains, --user-config, --selinux-label"""

_MEANINGS = {
    "--all": "look in dependency folders too",
    "--base": "build on this image in place of Debian",
    "--engine": "the default is the first that works",
    "--follow": "keep printing until the session ends",
    "--format": "squid is Squid's access log",
    "--json": "print JSON, for scripts",
    "--once": "one connection only",
    "--output": "what a detached headless run printed",
    "--reach": "also connect to HOST[:PORT], which must be allowed",
}


def usage(name: str) -> str:
    command = COMMANDS[name]
    words = ["claude-box", name, *command.operands]
    if command.options or command.plans:
        words.append("[OPTIONS]")
    if command.plans:
        words.append("[WORKSPACE [DIR ...]]")
    if command.takes_command:
        words.append("[COMMAND ...]")
    return " ".join(words)


def help_for(name: str | None) -> str:
    if name is None:
        return OVERVIEW
    if name == "run":
        return OVERVIEW.rpartition("\n\nCommands\n")[0] + "\n" + RARER_OPTIONS
    command = COMMANDS[name]
    short = {long: f"{letter}, " for letter, long in SHORT.items()}
    lines = [f"usage: {usage(name)}", "", command.summary[0].upper() + command.summary[1:] + "."]
    lines += [""] * bool(command.options)
    for flag, option in command.options.items():
        spelled = f"{short.get(flag, '')}{flag} {option.value}"
        lines.append(f"  {spelled:24}{_MEANINGS[flag]}")
    if command.plans:
        lines += ["", "It takes the same options and directories as a run: claude-box run --help"]
    if name == "profile list":
        lines += ["", f"Also: {usage('profile show')}", f"      {usage('profile save')}"]
    return "\n".join(lines)
