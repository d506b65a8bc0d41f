"""What is the same for every task: planning, cross-validation and the report."""
