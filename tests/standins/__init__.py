"""Strict stand-ins for the GPU libraries, so that GPU code can be tested without a GPU."""
