"""The monitor's keys, in the order of the key bar."""

from textual.binding import Binding, BindingType

KEYS: list[BindingType] = [
    Binding("enter", "attach", "attach", tooltip="Attach to the session; ctrl+\\ d detaches"),
    Binding("n", "new", "new", tooltip="Start a new session"),
    Binding("s", "stop", "stop", tooltip="Stop the session"),
    Binding("d", "remove", "remove", tooltip="Remove an ended session and its log"),
    Binding("c", "go('changes')", "changes", tooltip="Show what the session changed"),
    Binding("y", "choose('once')", show=False, tooltip="Allow the held or selected host once"),
    Binding("a", "choose('session')", show=False, tooltip="Allow the host for this session"),
    Binding(
        "A", "choose('profile')", show=False, tooltip="Allow the host and save it to the profile"
    ),
    Binding("x", "choose('deny')", show=False, tooltip="Deny the host and cut its connections"),
    Binding("slash", "filter", "filter", tooltip="Filter the egress or activity rows"),
    Binding("f", "follow(False)", "pause", tooltip="Pause the rows"),
    Binding("f", "follow(True)", "follow", tooltip="Follow the newest rows again"),
    Binding("right_square_bracket", "turn(1)", "next tab", tooltip="Show the next tab"),
    Binding("left_square_bracket", "turn(-1)", show=False, tooltip="Show the previous tab"),
    Binding("plus", "zoom", "zoom", tooltip="Give the pane the whole screen, or undo that"),
    Binding("1", "pane(1)", show=False, tooltip="Go to the sessions"),
    Binding("2", "pane(2)", show=False, tooltip="Go to the screen, activity, changes and mounts"),
    Binding("3", "pane(3)", show=False, tooltip="Go to the egress"),
    Binding("tab", "next_pane(1)", show=False, tooltip="Go to the next pane"),
    Binding("shift+tab", "next_pane(-1)", show=False),
    Binding("escape", "back", show=False, tooltip="Undo the pause, the filter or the zoom"),
    Binding("q", "app.quit", "quit", tooltip="Quit; sessions keep running"),
]
