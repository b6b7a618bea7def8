"""Values and rules, with no side effects: profile, plan, hosts, paths, verdicts, taint."""
