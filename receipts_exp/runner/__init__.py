"""Scheduling, retries and the cap."""
