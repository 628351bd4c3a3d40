"""Compiling CasADi's functions, and loops over them, to machine code that gives the interpreter's results."""
