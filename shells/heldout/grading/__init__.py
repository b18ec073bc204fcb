"""What gives a verdict: judges of the reply, hidden tests, and Harbor's verifier."""
