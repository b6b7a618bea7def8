"""What users do after a `--copy` session, other than the plain apply."""

from tests.support.copies import Project
from tests.support.model import bash


def test_continuing_warns_of_work_that_is_only_in_an_earlier_copy(one_machine, model):
    shop, warning = Project(one_machine), "only in the copy of work"

    def launch(*options):
        done = one_machine.run("--copy", *options, shop.top, "-p", "go", env=model.env)
        assert done.returncode == 0, done.stderr
        return done.stderr

    model.script(bash("touch made"))
    launch("--label", "work")
    assert warning in launch("-c")
    shop.apply()
    assert warning not in launch("-c")


def test_apply_says_how_to_get_a_change_that_the_user_has_reverted(one_machine):
    shop = Project(one_machine)
    shop.agent("echo ten >>a")
    assert "nothing to apply at typo" in shop.apply("typo")
    shop.apply()
    shop.host("git checkout -q .")
    assert "first run: claude-box undo" in shop.apply()
    assert "counts as unapplied" in shop.box("undo", "work").stderr
    shop.apply()
    assert shop.host("tail -n1 a") == "ten\n"


def test_a_running_copy_reads_as_applied_once_all_of_it_is(one_machine):
    shop = Project(one_machine)
    shop.start_agent()
    shop.more("echo ten >>a; touch b")
    shop.apply("a")
    assert shop.states() == {"work": "unapplied"}
    shop.apply()
    assert shop.states() == {"work": "applied"}
