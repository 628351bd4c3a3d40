"""The programs that turn what is to be drawn into pixels."""
