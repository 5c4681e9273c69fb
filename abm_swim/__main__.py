"""`python -m abm_swim` is `abm-swim`."""

from abm_swim.cli import main

if __name__ == "__main__":
    main()
