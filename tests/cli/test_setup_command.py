"""`claude-box setup` on files as users save them."""


def test_setup_names_a_settings_file_that_it_cannot_read(one_machine):
    one_machine.write(".claude/settings.json", '{"statusLine": {"command": "date"},\n}')
    assert "settings.json is used: it is not valid JSON" in one_machine.run("setup").stderr
    one_machine.write(".claude/settings.json", '\ufeff{"statusLine": {"command": "date"}\r\n}')
    done = one_machine.run("setup")
    assert "status line" in done.stdout and "JSON" not in done.stderr
