"""The theory, and above it cross-checks, validation and reports."""
