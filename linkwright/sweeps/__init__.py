"""Parameter sweeps: resumable batches of runs, on one machine or on a Dask cluster."""
