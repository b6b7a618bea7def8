"""A refused request to GitHub, in the form that its client shows to people."""

import json

from claude_box.policy.request_policy import Reply
from claude_box.policy.verdict import Decision, Verdict

RULE = "github"


class Forbidden(Exception):
    """The message is logged, so it quotes nothing but names from a request's body."""

    @property
    def decision(self) -> Decision:
        return Decision(Verdict.DENY, RULE, str(self))

    def as_text(self) -> Reply:
        """git prints a plain-text error after `remote:`."""
        return Reply(self.decision, body=f"claude-box: {self}\n".encode())

    def as_json(self) -> Reply:
        """gh and git-lfs print `message`."""
        body = json.dumps({"message": f"claude-box: {self}"}).encode()
        return Reply(self.decision, 403, "application/json", body)
