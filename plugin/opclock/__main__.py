"""``python -m opclock``."""

from opclock.cli.app import main

main()
