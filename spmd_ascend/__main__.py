import sys

from spmd_ascend.cli import main

sys.exit(main())
