"""The launcher's keys, in the order of the key bar."""

from textual.binding import Binding, BindingType

from claude_box.ui.launcher.settings import SETTINGS

KEYS: list[BindingType] = [
    Binding("enter", "launch", "launch", tooltip="Launch the session and attach to it"),
    # With priority, and a push that is awaited, keys typed ahead reach the dialog.
    Binding("w", "workspace", show=False, priority=True, tooltip="Pick the workspace"),
    Binding("a", "add", show=False, priority=True, tooltip="Add a mount; it starts read-only"),
    *(
        Binding(
            each.key,
            each.action or f"set({index})",
            show=False,
            priority=True,
            tooltip=each.meaning,
        )
        for index, each in enumerate(SETTINGS)
    ),
    Binding("C", "use_copy(True)", "on a copy", tooltip="Give the box a copy of the workspace"),
    Binding("C", "use_copy(False)", "in place", tooltip="Let the box work in your folder"),
    Binding("f", "find", "find", priority=True, tooltip="Find a project or a profile"),
    Binding("S", "save_project", "save here", tooltip="Save the settings for this project"),
    Binding("s", "save", "as profile", priority=True, tooltip="Save it all as a profile"),
    Binding("N", "start_afresh", show=False, tooltip="Drop every flag but the workspace"),
    Binding("T", "trust", show=False, tooltip="Review the project's .claude-box.yaml"),
    Binding("U", "setup", show=False, tooltip="Choose what boxes get of your own set-up"),
    Binding("i", "fold", show=False, tooltip="Show or fold the summary's details"),
    Binding("c", "copy", "clipboard", tooltip="Copy the command line"),
    Binding("R", "recheck", show=False, tooltip="Scan and probe again now"),
    Binding("1", "go('mounts')", show=False, tooltip="Go to the mounts"),
    Binding("2", "go('secrets')", show=False, tooltip="Go to the secret-shaped files"),
    Binding("3", "go('settings')", show=False, tooltip="Go to the settings"),
    Binding("4", "go('summary')", show=False, tooltip="Go to the summary"),
    Binding("tab,right_square_bracket", "turn(1)", show=False, tooltip="Go to the next pane"),
    Binding("shift+tab,left_square_bracket", "turn(-1)", show=False),
    Binding("plus", "zoom", "zoom", tooltip="Give the pane the whole screen, or undo that"),
    Binding("escape", "back", show=False, tooltip="Go to the sessions"),
    Binding("q", "app.quit", "quit", tooltip="Quit; sessions keep running"),
]
