"""What every other package uses: errors, files, limits, configuration tables, rotations, CSV and child processes."""
