"""Films of swimmers, as GIF or MP4 files."""
