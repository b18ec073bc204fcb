"""Running the processes of agents, setups, checks and judges.

Starting processes takes some thirty milliseconds of imports, which an evaluation of Python functions is spared:
other packages import only `resources` from here until they meet a program.
"""
