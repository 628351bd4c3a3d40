"""Batches of runs that lose nothing, on one machine or a Dask cluster."""
