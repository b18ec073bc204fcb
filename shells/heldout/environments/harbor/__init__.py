"""Runs of Harbor's tasks."""
