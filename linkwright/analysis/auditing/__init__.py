"""The parts of `audit`: tests of one run against the laws of mechanics, and runs that vary what should not matter."""
