"""The system around a build is the same on the host and in a box."""

import pytest


def test_everyday_shell_commands_give_the_same_results(twins):
    said = twins.compare(
        who="whoami; echo ~",
        files="mkdir -p a/b; echo 1 > a/b/c; ln a/b/c hard; ln -s a/b/c soft; cat hard soft",
        modes="umask; stat -c '%a %U' a hard",
        archive="tar -czf /var/tmp/$$.tgz a; tar -tzf /var/tmp/$$.tgz; rm /var/tmp/$$.tgz",
        missing="cat nothing 2>&1",
        failing=["missing"],
    )
    assert said["files"] == "1\n1"
    twins.afterwards(left="find . -printf '%p %y %m %u\\n' | sort")


def test_a_difference_fails_the_comparison(twins):
    with pytest.raises(AssertionError, match="boxed"):
        twins.compare(boxed="echo $CLAUDE_BOX")
