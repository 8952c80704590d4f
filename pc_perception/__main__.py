"""`python -m pc_perception` is the command line, as `torchrun -m` needs it."""

from pc_perception.cli.main import main

raise SystemExit(main())
