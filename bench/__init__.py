"""Workloads, peers and the commands that measure gpudpc beside them."""
