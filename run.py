"""`python run.py` is the `streamer` command, for a checkout."""

from streamer.cli import main

if __name__ == "__main__":
    main()
