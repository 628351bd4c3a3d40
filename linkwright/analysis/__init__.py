"""What is computed from runs and equations: cross-checks, reports, linkages, optimal gaits and fits."""
