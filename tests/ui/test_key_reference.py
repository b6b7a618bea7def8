from tests.ui.key_reference import MANUAL, MARK, reference, widget_classes


def test_the_manual_lists_the_keys_that_are_bound():
    assert "| `w` | Pick the workspace |" in reference()
    assert MANUAL.read_text().partition(MARK)[2] == reference()


def test_no_explained_key_is_left_out_of_help():
    for each in widget_classes():
        if any(binding.tooltip for binding in vars(each).get("BINDINGS", ())):
            assert vars(each).get("BINDING_GROUP_TITLE"), each
