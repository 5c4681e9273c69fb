"""What chooses a swimmer's actions."""
