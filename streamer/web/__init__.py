"""What people look at: the live dashboard, with its metrics, and the evaluation report."""
