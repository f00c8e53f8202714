"""`python -m scenetree`."""

from scenetree.cli.main import main

main()
