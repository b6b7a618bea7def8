from dataclasses import replace

import pytest

from claude_box.policy.verdict import Answer, Question
from claude_box.session.console.keys import Keys
from claude_box.session.console.menu import Menu


@pytest.mark.parametrize(("can_read", "answer"), [(True, (1, Answer.READ)), (False, None)])
def test_r_answers_only_where_the_menu_offers_it(can_read, answer):
    menu, (prefix, letter) = Menu(), Keys().feed(b"\x1cr")
    menu.questions = (replace(Question(1, "a.test", 443, "", 0), can_read=can_read),)
    menu.press(prefix, now=1)
    assert ("r for reading" in menu.text()[1]) == can_read
    assert menu.press(letter, now=2).answer == answer
