"""The `streamer` command. Each command imports what it needs when it runs, so `--help` is quick."""


def main() -> None:
    # Imported here, because every child process imports this module again.
    from streamer.cli.app import run

    run()
