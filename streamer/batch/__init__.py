"""Scoring files and folders, with results that an interrupted run can carry on."""
