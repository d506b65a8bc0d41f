"""What people look at: the web app, the metrics, and the evaluation report."""
