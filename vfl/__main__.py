"""`python -m vfl`."""

from vfl.cli import main

raise SystemExit(main())
