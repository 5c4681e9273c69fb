"""What swimmers sense and are carried by."""
