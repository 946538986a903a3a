"""The bundle's entry point."""

import multiprocessing

from eyeline_app.cli.main import main

if __name__ == "__main__":
    multiprocessing.freeze_support()  # child processes start as this same program
    main()
