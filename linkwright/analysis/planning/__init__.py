"""Families of gaits that steer, and routes made of them."""
