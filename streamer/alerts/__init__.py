"""Rules that turn windows into alerts, their thresholds and budgets, and counting how they do."""
