"""The monitor's keys, in the order of the key bar."""

from textual.binding import Binding, BindingType

from claude_box.store.record import Record, State

KEYS: list[BindingType] = [
    Binding(
        "enter", "row('attach')", "attach", tooltip="Attach to the session; ctrl+\\ d detaches"
    ),
    Binding("enter", "row('resume')", "resume", tooltip="Resume an ended session's conversation"),
    Binding("n", "new", "new", tooltip="Start a new session"),
    Binding("p", "row('send')", "prompt", tooltip="Send a prompt without attaching"),
    Binding("s", "row('stop')", "stop", tooltip="Stop the session"),
    Binding("d", "row('remove')", "remove", tooltip="Remove an ended session and its log"),
    Binding("c", "go('changes')", "changes", tooltip="Show what the session changed"),
    Binding("m", "model(True)", "model requests", tooltip="Show model requests in the activity"),
    Binding("m", "model(False)", "fold them", tooltip="Fold the model requests away"),
    Binding("slash", "filter", "filter", tooltip="Filter the pane that has the focus"),
    Binding("q", "app.quit", "quit", tooltip="Quit; sessions keep running"),
    Binding("o", "row('shell')", "shell", tooltip="Open a shell in the session's box"),
    Binding("R", "row('rename')", "rename", tooltip="Rename the session"),
    Binding("C", "copy", "copy", tooltip="Copy the selected id, host, command or path"),
    Binding("D", "remove_ended", "clear ended", tooltip="Remove every ended session in the list"),
    Binding("y", "choose('y')", show=False, tooltip="Allow the held or selected host once"),
    Binding("a", "choose('a')", show=False, tooltip="Allow the host for this session"),
    Binding(
        "A", "choose('A')", show=False, tooltip="Allow it and save it for the project or profile"
    ),
    Binding("r", "choose('r')", show=False, tooltip="Allow the held host for reading only"),
    Binding("x", "choose('x')", show=False, tooltip="Deny the host and cut its connections"),
    Binding("e", "scope", show=False, tooltip="Show the egress of every session, or of this one"),
    Binding("f", "follow(False)", "pause", tooltip="Pause the rows"),
    Binding("f", "follow(True)", "follow", tooltip="Follow the newest rows again"),
    Binding("right_square_bracket", "turn(1)", "next tab", tooltip="Show the next tab"),
    Binding("left_square_bracket", "turn(-1)", show=False, tooltip="Show the previous tab"),
    Binding("plus", "zoom", "zoom", tooltip="Give the pane the whole screen, or undo that"),
    Binding("1", "pane(1)", show=False, tooltip="Go to the sessions"),
    Binding("2", "pane(2)", show=False, tooltip="Go to the screen, activity, changes and access"),
    Binding("3", "pane(3)", show=False, tooltip="Go to the egress"),
    Binding("tab", "next_pane(1)", show=False, tooltip="Go to the next pane"),
    Binding("shift+tab", "next_pane(-1)", show=False),
    Binding("escape", "back", show=False, tooltip="Undo the pause, the filter or the zoom"),
]


def applies_to(action: str, record: Record) -> bool:
    """Whether the session is one that this action of a row can be done to."""
    is_running = record.state is State.RUNNING
    return {
        "attach": is_running and record.terminal,
        "resume": not is_running and record.runs_agent,
        "send": is_running and record.terminal and record.runs_agent,
        "shell": is_running,
        "rename": not record.problem,
        "stop": is_running,
        "remove": not is_running,
    }[action]
