"""The search's starts, moves and judge for a record that has controls."""
