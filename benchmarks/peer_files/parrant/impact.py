"""Runs Parrant's own command."""

from parrant.cli.main import main  # type: ignore[import-not-found]

main()
