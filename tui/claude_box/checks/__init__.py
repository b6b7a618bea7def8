"""What is measured before a launch: the secret scan, the probes and the doctor."""
