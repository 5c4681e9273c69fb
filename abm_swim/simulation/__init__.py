"""The model, the `Swimmer` base class, populations, and the scheduler that advances them."""
