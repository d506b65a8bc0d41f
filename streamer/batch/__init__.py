"""Jobs over many files: training, evaluating and scoring."""
