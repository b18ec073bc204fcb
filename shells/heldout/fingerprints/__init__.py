"""What an agent, a judge, a setup or a check is made of: its files, variables and settings, as digests."""
